// Package report is the kind of work that another scheduler runs on leased
// nodes, and tells ostler of. A job that ends becomes a run that has ended, and
// so is classified and weighed as any is.
//
// Anyone can say anything in a report, so it counts only against the nodes
// that its reporter had on lease while reporting it.
package report

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Kind is the name of this kind of work.
const Kind = fleet.ReportedKind

// A Status is how far a job has come.
type Status string

// The statuses, which are teuthology's.
const (
	Queued  Status = "queued"
	Waiting Status = "waiting"
	Running Status = "running"
	Pass    Status = "pass"
	Fail    Status = "fail"
	Dead    Status = "dead"
	Unknown Status = "unknown"
)

// Statuses returns them all.
func Statuses() []Status { return []Status{Queued, Waiting, Running, Pass, Fail, Dead, Unknown} }

// A Report is what is known of one job. Its JSON is a stored format.
type Report struct {
	Seq   int64  `json:"seq"`
	Batch string `json:"batch"` // the jobs that were scheduled together
	Job   string `json:"job"`
	Said
	// Reporter is the user whose nodes it had. Until it has any, every user may report on it.
	Reporter string   `json:"reporter,omitempty"`
	Nodes    []string `json:"nodes,omitempty"`
	Run      string   `json:"run,omitempty"` // the id of the run that it became

	Posted  time.Time `json:"posted"`
	Placed  time.Time `json:"placed,omitzero"` // when it first had nodes
	Started time.Time `json:"started,omitzero"`
	Updated time.Time `json:"updated"`
}

// Said is what a scheduler says of a job. What it leaves empty stays as it was.
type Said struct {
	Status      Status            `json:"status"`
	Reason      string            `json:"reason,omitempty"` // that it failed
	Owner       string            `json:"owner,omitempty"`
	Description string            `json:"description,omitempty"`
	Class       string            `json:"class,omitempty"`
	Archive     string            `json:"archive,omitempty"`
	Targets     map[string]string `json:"targets,omitempty"` // its names for the nodes, with their host keys
}

const (
	maxName    = 512
	maxText    = 4096
	maxTargets = 1000
)

func clip(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxText)], "\x00", ""), "")
}

func (s Said) after(next Said) Said {
	// A supervisor reports every job dead once its process has gone, in case that left no result.
	if next.Status == Dead && (s.Status == Pass || s.Status == Fail) {
		next.Status = ""
	}
	s.Status, s.Reason = cmp.Or(next.Status, s.Status, Unknown), cmp.Or(clip(next.Reason), s.Reason)
	s.Owner, s.Description = cmp.Or(clip(next.Owner), s.Owner), cmp.Or(clip(next.Description), s.Description)
	s.Class, s.Archive = cmp.Or(clip(next.Class), s.Class), cmp.Or(clip(next.Archive), s.Archive)
	if len(next.Targets) > 0 {
		s.Targets = make(map[string]string)
		for name, key := range next.Targets {
			s.Targets[clip(name)] = clip(key)
		}
	}
	return s
}

// Failed reports whether the job ended badly by itself. One that somebody killed tells nothing.
func (s Said) Failed() bool {
	return s.Status == Fail || s.Status == Dead && s.Reason != "" && s.Reason != "killed"
}

func isName(name string) bool {
	return name != "" && len(name) <= maxName && name == clip(name) && !strings.Contains(name, "/") && !strings.ContainsFunc(name, unicode.IsControl)
}

func check(batch, job string, said Said) error {
	for _, name := range []string{batch, job} {
		if !isName(name) {
			return fleet.Refuse(fleet.Invalid, "%.80q cannot name a run or a job", name).Try("give both, in up to %d bytes with no slash", maxName)
		}
	}
	switch {
	case said.Status != "" && !slices.Contains(Statuses(), said.Status):
		return fleet.Refuse(fleet.Invalid, "a job cannot have the status %.40q", said.Status).Try("use one of %v", Statuses())
	case len(said.Targets) > maxTargets:
		return fleet.Refuse(fleet.Invalid, "a job cannot have %d targets", len(said.Targets)).Try("report at most %d", maxTargets)
	}
	return nil
}

// Record takes a user's word on a job, whose targets are the given nodes. A job is weighed once, however often it is reported.
func Record(tx *control.Tx, user fleet.User, batch, job string, said Said, targets []*control.Node) error {
	if err := check(batch, job, said); err != nil {
		return err
	}
	r, found, err := Find(tx.SQL, batch, job)
	switch {
	case err != nil:
		return err
	case r.Reporter != "" && !user.Manages(r.Reporter):
		return fleet.Refuse(fleet.Forbidden, "job %s/%s ran on nodes of %s", batch, job, r.Reporter).Try("report it with their token, or an admin's")
	case !found:
		r = Report{Batch: batch, Job: job, Posted: tx.Now}
	}
	before := r
	r.Said, r.Updated = r.after(said), tx.Now
	if r.Status == Running && r.Started.IsZero() {
		r.Started = tx.Now
	}
	for _, n := range targets {
		r.claim(user, n, tx.Now)
	}
	if r.Status != before.Status || len(r.Nodes) > len(before.Nodes) {
		message := strings.TrimSuffix(batch+"/"+job+": "+string(r.Status)+" on "+strings.Join(r.Nodes, ", "), " on ")
		r.Seq = cmp.Or(r.Seq, tx.Emit(fleet.Event{Kind: "report.received", Actor: user.Name, Message: message}))
	}
	if r.Run == "" && (r.Status == Pass || r.Failed()) {
		if err := r.weigh(tx); err != nil {
			return err
		}
	}
	save(tx.SQL, &r, r.Nodes[len(before.Nodes):])
	return nil
}

// claim counts a node as the job's, if the user can speak for it.
func (r *Report) claim(user fleet.User, n *control.Node, now time.Time) {
	reporter := user.Name
	if t := n.Tenant(); t != nil && user.Manages(t.Owner) {
		reporter = t.Owner // so that an admin's report does not shut the tenant out
	} else if user.Role != fleet.RoleAdmin {
		return
	}
	if r.Reporter == "" {
		r.Reporter, r.Placed = reporter, now
	}
	if !slices.Contains(r.Nodes, n.Name) && len(r.Nodes) < maxTargets {
		r.Nodes = append(r.Nodes, n.Name)
	}
}

func (r *Report) weigh(tx *control.Tx) error {
	nodes := slices.DeleteFunc(slices.Clone(r.Nodes), func(name string) bool {
		n, err := tx.Node(name)
		return err != nil || n.IsCluster()
	})
	if len(nodes) == 0 {
		return nil
	}
	// Like a step of a whole-node job, it is left out of the views that lay each run on one node.
	run := &fleet.Run{Kind: Kind, Work: r.Batch + "/" + r.Job, Step: "job", Targets: nodes, Assigned: r.Placed}
	last, _, err := store.First(tx.SQL, store.Column[int], `SELECT COALESCE(MAX(attempt), 0) FROM runs WHERE work = $1 AND task = 0`, run.Work)
	if err != nil {
		return err
	}
	run.Attempt = last + 1
	o := fleet.Outcome{Started: r.Placed, Ended: tx.Now, Failed: r.Failed()}
	if o.Failed {
		o.Evidence.Message = cmp.Or(r.Reason, "No reason was reported.")
	}
	// The jobs of one batch test one build, so they are what compares.
	tx.ConcludeReported(run, fleet.Workload{Owner: r.Reporter + "/" + r.Owner, Name: r.Batch}, r.Posted, o)
	r.Run = run.ID
	return nil
}
