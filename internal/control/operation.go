package control

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// An Operation is a change of several steps to something outside the database.
//
// Each step is a run on a runner, or a call to a hypervisor. The journal is written in the commits that
// begin and end those, so after a crash it says exactly which steps have
// happened, and no run starts twice. Its JSON is a stored format.
type Operation struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Kind  string `json:"kind"` // the kind of work that it is for, which is an Operator
	Work  string `json:"work"` // by default, its own id
	Owner string `json:"owner"`
	// Nodes are given to nobody else until it has ended.
	Nodes []string `json:"nodes"`
	Steps []Step   `json:"steps"`
	// Attempt is the number of its first step's run. The others count on.
	Attempt int `json:"attempt"`

	// Driven is set if its steps are calls, which its Driver adds one by one. Result then says why it failed.
	Driven bool   `json:"driven,omitempty"`
	Result string `json:"result,omitempty"`

	State    fleet.State `json:"state"`
	Stopping bool        `json:"stopping,omitempty"`
	Began    time.Time   `json:"began"`
	Ended    time.Time   `json:"ended,omitzero"`
}

// A Step is one run or call of an operation.
type Step struct {
	Name string `json:"name"`
	Node string `json:"node,omitempty"` // that a call was made on
	// The steps of one Stage run side by side, once all of the stage before have succeeded.
	Stage   int          `json:"stage"`
	Targets []string     `json:"targets,omitempty"`
	Launch  fleet.Launch `json:"launch,omitzero"` // dropped when the operation ends, since it may hold secrets
	// Subject is the node whose power it reads or switches. To read it is no reason to keep work off the node.
	Subject string `json:"subject,omitempty"`
	// Workload says which steps the ledger compares it with. Without one it is no evidence.
	Workload fleet.Workload `json:"workload,omitzero"`
	// Yields has it fail without a run if a person marks a target down before it starts.
	Yields bool `json:"yields,omitempty"`
	// No more than Limit steps with one Gate run at once, across all operations.
	Gate  string `json:"gate,omitempty"`
	Limit int    `json:"limit,omitempty"`

	State fleet.State `json:"state,omitempty"` // empty until its stage is reached
	Run   string      `json:"run,omitempty"`
	// Result is its termination message.
	Result string `json:"result,omitempty"`
}

// An Operator is a Kind that begins operations.
type Operator interface {
	// Judge may mark nodes down for an ended step, and settle its blame, before
	// the run is recorded. It returns the targets of which the outcome is evidence.
	Judge(tx *Tx, run *fleet.Run, o fleet.Outcome) []string
	// OperationEnded follows in the commit that ends the last step.
	OperationEnded(tx *Tx, op *Operation)
}

// Failure returns the operation's first step that failed, or nil.
func (op *Operation) Failure() *Step {
	if i := slices.IndexFunc(op.Steps, func(s Step) bool { return s.State == fleet.Failed }); i >= 0 {
		return &op.Steps[i]
	}
	return nil
}

func (op *Operation) stepOf(run *fleet.Run) *Step { return &op.Steps[run.Attempt-op.Attempt] }

// next returns the steps that are now due, or else the state in which the operation ends, if it does.
func (op *Operation) next() (due []int, end fleet.State) {
	first := slices.IndexFunc(op.Steps, func(s Step) bool { return s.State == "" })
	switch {
	case slices.ContainsFunc(op.Steps, func(s Step) bool { return s.State == fleet.Queued || s.State == fleet.Running }):
		return nil, ""
	case !slices.ContainsFunc(op.Steps, func(s Step) bool { return s.State != fleet.Succeeded }):
		return nil, fleet.Succeeded
	case op.Failure() != nil && !op.Stopping:
		return nil, fleet.Failed
	case op.Stopping || first < 0:
		return nil, fleet.Cancelled
	}
	for i := first; i < len(op.Steps) && op.Steps[i].Stage == op.Steps[first].Stage; i++ {
		due = append(due, i)
	}
	return due, ""
}

// OperationTopic is published whenever the operation changes.
func OperationTopic(id string) string { return "operation/" + id }

// FindOperation returns an operation, ended or not, or a refusal.
func FindOperation(r store.Reader, id string) (Operation, error) {
	op, found, err := store.First(r, store.JSONColumn[Operation], `SELECT journal FROM operations WHERE id = $1`, id)
	if err == nil && !found {
		err = fleet.Refuse(fleet.NotFound, "no operation has the id %.80q", id).Try("give the whole id that began it")
	}
	return op, err
}

// PruneOperations removes up to limit operations that ended before the cutoff, and reports whether there may be more.
func (tx *Tx) PruneOperations(cutoff time.Time, limit int) bool {
	ids, err := store.Select(tx.SQL, store.Column[string], `SELECT id FROM operations WHERE ended_at > 0 AND ended_at < $1 LIMIT $2`, cutoff, limit)
	tx.SQL.Fail(err)
	for _, id := range ids {
		tx.SQL.DeleteRuns(id, limit) // those of its own; a job's go with the job
		tx.SQL.Exec(`DELETE FROM operations WHERE id = $1`, id)
	}
	return len(ids) == limit
}
