package control

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
)

// An Observer counts what the writer does. The writer waits for it, so it must be quick.
type Observer interface {
	// Committed is called once for each commit that has reached the disk.
	Committed(t *Tally)
	// CommitFailed is called for each attempt that has not, or may not have.
	CommitFailed()
}

// A Tally is what one commit has done that is worth counting. Its strings are
// ostler's own words and the names that admins give, never text from any work.
type Tally struct {
	Took       time.Duration
	Failures   []Failure
	Rules      []RuleTime
	Waits      []Wait
	Decisions  []RetryDecision
	Recoveries []string // what was made of each interrupted operation
	Removed    []string // nodes
}

// A Failure is a failed run, as it was first labelled.
type Failure struct {
	Category, Subcategory string
	Unlabelled            bool
	Queue                 string      // empty for work that has none
	Nodes                 []Placement // none if its node has gone
}

// A Placement is a node, and where in the fleet it is.
type Placement struct{ Node, Class, Cluster string }

// A RuleTime is how long one rule took over one failure.
type RuleTime struct {
	Category, Subcategory string
	Took                  time.Duration
}

// A Wait is how long a task was in its queue before it got a node.
type Wait struct {
	Queue string
	Took  time.Duration
}

// A RetryDecision is what was to follow a task's failure.
type RetryDecision struct{ Queue, Class, Policy, Decision string }

// A Queuer is a Kind whose work belongs to the site's queues.
type Queuer interface {
	// QueueOf returns the queue of a run that is ending.
	QueueOf(run *fleet.Run) string
}

type nobody struct{}

func (nobody) Committed(*Tally) {}
func (nobody) CommitFailed()    {}

// ReportTo gives the writer its observer. It must come before Run.
func (w *Writer) ReportTo(o Observer) { w.observer = o }

// CountWait notes that a task which has waited since then has its node.
func (tx *Tx) CountWait(queue string, since time.Time) {
	tx.tally.Waits = append(tx.tally.Waits, Wait{queue, max(tx.Now.Sub(since), 0)})
}

// CountDecision notes what is to follow a task's failure.
func (tx *Tx) CountDecision(d RetryDecision) { tx.tally.Decisions = append(tx.tally.Decisions, d) }

// CountRecovery notes that an interrupted operation has been taken up.
func (tx *Tx) CountRecovery(action string) { tx.tally.Recoveries = append(tx.tally.Recoveries, action) }

// countFailure counts a failed run for the targets of which it is evidence, or else for its own node.
func (tx *Tx) countFailure(run *fleet.Run, o fleet.Outcome, targets []string) {
	f := Failure{Category: run.Label.Category, Subcategory: run.Label.Subcategory, Unlabelled: o.Internal == "" && classify.Unlabelled(run.Label)}
	if queuer, ok := tx.kinds[run.Kind].(Queuer); ok {
		f.Queue = queuer.QueueOf(run)
	}
	if len(targets) == 0 || o.Internal != "" { // the runner's trouble is not its targets'
		targets = []string{run.Node}
	}
	for _, name := range targets {
		if n := tx.nodes[name]; n != nil {
			f.Nodes = append(f.Nodes, n.placement())
		}
	}
	tx.tally.Failures = append(tx.tally.Failures, f)
}

func (n *Node) placement() Placement {
	if n.IsCluster() {
		return Placement{n.Name, n.ResourceClass, n.Name}
	}
	return Placement{n.Name, n.ResourceClass, n.Facts.Cluster}
}

// classify labels evidence, and times each rule that is tried.
func (tx *Tx) classify(e fleet.Evidence) fleet.Label {
	began := time.Now()
	return tx.site.Classifier.Trace(e, func(rule fleet.Label) {
		tx.tally.Rules = append(tx.tally.Rules, RuleTime{rule.Category, rule.Subcategory, time.Since(began)})
		began = time.Now()
	})
}
