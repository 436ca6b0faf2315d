package paddles

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/report"
)

// A job has those of paddles' keys that bear on nodes.
type job struct {
	Name          string            `json:"name"`
	JobID         string            `json:"job_id"`
	Status        report.Status     `json:"status"`
	FailureReason *string           `json:"failure_reason"`
	Owner         *string           `json:"owner"`
	Description   *string           `json:"description"`
	MachineType   *string           `json:"machine_type"`
	ArchivePath   *string           `json:"archive_path"`
	Targets       map[string]string `json:"targets"`
	Posted        *string           `json:"posted"`
	Started       *string           `json:"started"`
	Updated       *string           `json:"updated"`
}

func presentJob(r report.Report) job {
	return job{
		Name: r.Batch, JobID: r.Job, Status: r.Status, FailureReason: orNull(r.Reason), Owner: orNull(r.Owner), Description: orNull(r.Description),
		MachineType: orNull(r.Class), ArchivePath: orNull(r.Archive), Targets: r.Targets, Posted: moment(r.Posted), Started: moment(r.Started), Updated: moment(r.Updated),
	}
}

// A jobReport is what we read of a job's whole configuration, which is what the client sends.
type jobReport struct {
	JobID         field             `json:"job_id"`
	Status        report.Status     `json:"status"`
	Success       *bool             `json:"success"`
	FailureReason field             `json:"failure_reason"`
	Owner         field             `json:"owner"`
	Description   field             `json:"description"`
	MachineType   field             `json:"machine_type"`
	ArchivePath   field             `json:"archive_path"`
	Targets       map[string]string `json:"targets"`
}

func (j jobReport) said() report.Said {
	if j.Status == "" && is(j.Success, true) {
		j.Status = report.Pass
	} else if j.Status == "" && is(j.Success, false) {
		j.Status = report.Fail
	}
	return report.Said{
		Status: j.Status, Reason: j.FailureReason.value, Owner: j.Owner.value, Description: j.Description.value,
		Class: j.MachineType.value, Archive: j.ArchivePath.value, Targets: j.Targets,
	}
}

// reportJob records a report before it is passed on, so the ledger hears of it even while the lab's paddles is away.
func (s *server) reportJob(c call) (any, error) {
	var body jobReport
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	results, err := s.results()
	if err != nil {
		return nil, err
	}
	run, id := c.PathValue("run"), cmp.Or(c.PathValue("job"), body.JobID.value)
	if id == "" && results != "" { // that paddles will number it
		return s.passOn(c, results)
	}
	reply, err := s.write(c, func(tx *control.Tx) (any, error) {
		if _, known, err := report.Find(tx.SQL, run, id); err != nil {
			return nil, err
		} else if known && c.PathValue("job") == "" && results == "" {
			return nil, invalid("job with job_id %s already exists", id) // on which the client sends a PUT
		}
		var targets []*control.Node
		for _, target := range slices.Sorted(maps.Keys(body.Targets)) {
			if n := find(tx.State, target[strings.LastIndex(target, "@")+1:]); n != nil {
				targets = append(targets, n)
			}
		}
		return struct {
			JobID string `json:"job_id"`
		}{id}, report.Record(tx, c.user, run, id, body.said(), targets)
	})
	if err == nil && results != "" {
		return s.passOn(c, results)
	}
	return reply, err
}

func (s *server) getJob(c call) (any, error) {
	if results, err := s.results(); err != nil {
		return nil, err
	} else if results != "" {
		return s.passOn(c, results)
	}
	return read(s, c, func(db store.Reader) (job, error) {
		r, found, err := report.Find(db, c.PathValue("run"), c.PathValue("job"))
		if err == nil && !found {
			err = fleet.Refuse(fleet.NotFound, "job not found")
		}
		return presentJob(r), err
	})
}

// nodeName returns ostler's name for the node that a route names.
func (s *server) nodeName(c call) (string, error) {
	return view(s, func(state *control.State) (string, error) {
		n, err := c.node(state)
		if err != nil {
			return "", err
		}
		return n.Name, nil
	})
}

func (s *server) nodeJobs(c call) (any, error) {
	query := c.URL.Query()
	name, unknown := s.nodeName(c)
	count, badCount := number(query, "count", 0)
	page, badPage := number(query, "page", 1)
	if err := cmp.Or(unknown, badCount, badPage); err != nil {
		return nil, err
	}
	filter := report.Filter{Node: name, Batch: query.Get("name"), Status: report.Status(query.Get("status")), Limit: count, After: count * max(page-1, 0)}
	reports, err := read(s, c, func(db store.Reader) ([]report.Report, error) { return report.List(db, filter) })
	jobs := []job{}
	for _, r := range reports {
		jobs = append(jobs, presentJob(r))
	}
	return jobs, err
}

func (s *server) nodeStats(c call) (any, error) {
	name, err := s.nodeName(c)
	if err != nil {
		return nil, err
	}
	tallies, err := read(s, c, func(db store.Reader) ([]report.Tally, error) { return report.Tallies(db, name, time.Time{}) })
	stats := make(map[report.Status]int)
	for _, status := range report.Statuses() {
		stats[status] = 0
	}
	for _, t := range tallies {
		stats[t.Status] = t.Jobs
	}
	return stats, err
}

// statsDays is how far back the fleet's counts go, unless the caller says.
const statsDays = 14

func (s *server) fleetStats(c call) (any, error) {
	class := c.URL.Query().Get("machine_type")
	days, err := number(c.URL.Query(), "since_days", statsDays)
	if err != nil {
		return nil, err
	}
	since := time.Now().AddDate(0, 0, -min(days, 36500))
	tallies, err := read(s, c, func(db store.Reader) ([]report.Tally, error) { return report.Tallies(db, "", since) })
	if err != nil {
		return nil, err
	}
	return view(s, func(state *control.State) (any, error) {
		stats := make(map[string]map[report.Status]int)
		for _, t := range tallies {
			if n, err := state.Node(t.Node); err == nil && cmp.Or(class, n.ResourceClass) == n.ResourceClass {
				name := fullName(state, n.Name)
				if stats[name] == nil {
					stats[name] = make(map[report.Status]int)
				}
				stats[name][t.Status] = t.Jobs
			}
		}
		return stats, nil
	})
}
