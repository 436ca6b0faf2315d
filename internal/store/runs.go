package store

import (
	"fmt"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const selectRuns = `SELECT id, kind, work, task, attempt, cause, cpu, memory, agent, node, keeper, state, stopping, reported,
	assigned_at, started_at, ended_at, exit_code, signal, message,
	category, subcategory, hint, action, blame, blamed_by, rule, scratch, output_size, kept,
	whole, operation, step, targets, unsettled, archive, instance, pod, returned, counts, devices, behind FROM runs`

func runFields(r *fleet.Run) []any {
	return []any{
		&r.ID, &r.Kind, &r.Work, &r.Task, &r.Attempt, &r.Cause, &r.Request.CPU, &r.Request.Memory, &r.Agent, &r.Node, &r.Keeper, &r.State, &r.Stopping, &r.Reported,
		Time(&r.Assigned), Time(&r.Started), Time(&r.Ended), &r.ExitCode, &r.Signal, &r.Message,
		&r.Label.Category, &r.Label.Subcategory, &r.Label.Hint, &r.Label.Action, &r.Label.Blame, &r.BlamedBy, &r.Label.Rule, &r.Scratch, &r.OutputSize, JSON(&r.Kept),
		&r.Whole, &r.Operation, &r.Step, JSON(&r.Targets), &r.Unsettled, &r.Archive, JSON(&r.Instance), &r.Pod, &r.Returned, &r.Request.Devices, JSON(&r.Devices), &r.Behind,
	}
}

// OpenRuns returns every run that has not ended.
func OpenRuns(r Reader) ([]fleet.Run, error) {
	return Select(r, runFields, selectRuns+` WHERE state = 'running'`)
}

// UnsettledRuns returns the steps and instances that have been given up, and may still be going.
func UnsettledRuns(r Reader) ([]fleet.Run, error) {
	return Select(r, runFields, selectRuns+` WHERE unsettled = 1`)
}

// Run returns the run with the given id.
func Run(r Reader, id string) (fleet.Run, bool, error) {
	return First(r, runFields, selectRuns+` WHERE id = $1`, id)
}

// A RunFilter picks a page of one work's runs.
type RunFilter struct {
	Work  string
	State fleet.State
	Task  *int
	Again bool // only those that are not a task's first
	// The page begins after this attempt at this task. Attempts count from 1.
	AfterTask, AfterAttempt int
	Limit                   int
	Newest                  bool // first, in place of the usual order
	Backward                bool // the usual order reversed, which unlike Newest needs no sort
}

// Runs returns a page of runs, by task and then attempt. It leaves out those that are ahead, which may yet be recalled.
func Runs(r Reader, f RunFilter) ([]fleet.Run, error) {
	var where Where
	switch f.State { // a partial index serves only if its condition is spelt out
	case fleet.Failed:
		where.And("work = ? AND state = 'failed'", f.Work)
	case fleet.Running: // and this one only if the work's cannot
		where.And("work || '' = ? AND state = 'running'", f.Work)
	default:
		where.And("work = ?", f.Work)
		where.Equal("state", string(f.State))
	}
	where.And("behind = ''")
	if !f.Backward {
		where.And("(task, attempt) > (?, ?)", f.AfterTask, f.AfterAttempt)
	} else if f.AfterAttempt > 0 {
		where.And("(task, attempt) < (?, ?)", f.AfterTask, f.AfterAttempt)
	}
	if f.Again {
		where.And("cause <> ''")
	}
	if f.Task != nil {
		where.And("task = ?", *f.Task)
	}
	order := "task, attempt"
	if f.Newest {
		order = "assigned_at DESC, attempt DESC, task"
	} else if f.Backward {
		order = "task DESC, attempt DESC"
	}
	return Select(r, runFields, fmt.Sprintf("%s%s ORDER BY %s LIMIT %d", selectRuns, &where, order, f.Limit), where.Args...)
}

// AddRun records a run as it is assigned.
func (tx *Tx) AddRun(r *fleet.Run, stamp fleet.Stamp) {
	tx.Exec(`INSERT INTO runs (id, kind, work, task, attempt, cpu, memory, agent, node, keeper, epoch, term, state, assigned_at, cause,
		whole, operation, step, targets, instance, counts, devices, behind)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23)`,
		r.ID, r.Kind, r.Work, r.Task, r.Attempt, r.Request.CPU, r.Request.Memory, r.Agent, r.Node, r.Keeper, stamp.Epoch, stamp.Term, r.State, r.Assigned, r.Cause,
		r.Whole, r.Operation, r.Step, JSON(&r.Targets), JSON(&r.Instance), r.Request.Devices, JSON(&r.Devices), r.Behind)
}

// MoveRun records which run it is behind, if any.
func (tx *Tx) MoveRun(r *fleet.Run) {
	tx.Exec(`UPDATE runs SET behind = $2 WHERE id = $1`, r.ID, r.Behind)
}

// DeleteRun removes a run that has been recalled.
func (tx *Tx) DeleteRun(id string) { tx.Exec(`DELETE FROM runs WHERE id = $1`, id) }

// UpdateRun records all that can change of a run.
func (tx *Tx) UpdateRun(r *fleet.Run) {
	if r.State == fleet.Failed {
		tx.recount(r)
	}
	tx.Exec(`UPDATE runs SET keeper = $2, state = $3, stopping = $4, reported = $5, started_at = $6, ended_at = $7,
		exit_code = $8, signal = $9, message = $10, category = $11, subcategory = $12, hint = $13, action = $14, blame = $15, rule = $16,
		scratch = $17, output_size = $18, blamed_by = $19, behind = $20, returned = $21 WHERE id = $1`,
		r.ID, r.Keeper, r.State, r.Stopping, r.Reported, r.Started, r.Ended,
		r.ExitCode, r.Signal, r.Message, r.Label.Category, r.Label.Subcategory, r.Label.Hint, r.Label.Action, r.Label.Blame, r.Label.Rule,
		r.Scratch, r.OutputSize, r.BlamedBy, r.Behind, r.Returned)
	// To name an indexed column is to rewrite its index, so a job's runs do not.
	if r.Operation != "" || r.Instance != nil {
		tx.Exec(`UPDATE runs SET unsettled = $2, archive = $3 WHERE id = $1`, r.ID, r.Unsettled, r.Archive)
	}
	if r.Kept != nil {
		tx.Exec(`UPDATE runs SET kept = $2 WHERE id = $1`, r.ID, JSON(r.Kept))
	}
	if r.Pod != "" {
		tx.Exec(`UPDATE runs SET node = $2, pod = $3 WHERE id = $1`, r.ID, r.Node, r.Pod)
	}
}

// DeleteRuns removes up to limit of a work's runs, with their evidence, and returns how many.
func (tx *Tx) DeleteRuns(work string, limit int) int {
	return int(tx.Exec(`DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE work = $1 LIMIT $2)`, work, limit))
}

// AddEvidence stores a failed run's evidence.
func (tx *Tx) AddEvidence(run string, e fleet.Evidence) {
	output := e.Output
	e.Output = nil
	tx.Exec(`INSERT INTO evidence (run, status, output) VALUES ($1, $2, $3)`, run, JSON(&e), output)
}

// Evidence returns a failed run's evidence.
func Evidence(r Reader, run string) (fleet.Evidence, bool, error) {
	return First(r, func(e *fleet.Evidence) []any { return []any{JSON(e), &e.Output} }, `SELECT status, output FROM evidence WHERE run = $1`, run)
}
