package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store"
)

// witnessShare is the part of its patience for which a task waits for a witness, rather than any other node.
const witnessShare = 6

// An again is a task that waits for a further attempt. It is a control.Waiter of its own.
type again struct {
	job           *liveJob
	task, attempt int
	plan          retry.Plan
	notBefore     time.Time

	queued  bool
	witness bool // it still holds out for one
}

func (a *again) gone() bool { return a.job.again[a.task] != a }

// schedule has a task run again after its last run.
func (j *liveJob) schedule(tx *control.Tx, last *fleet.Run, plan retry.Plan) {
	a := &again{job: j, task: last.Task, attempt: last.Attempt + 1, plan: plan, notBefore: tx.Now.Add(plan.Delay)}
	j.again[a.task] = a
	j.Tasks.Again++
	tx.SQL.Exec(`INSERT INTO retries (job, task, attempt, plan, not_before) VALUES ($1, $2, $3, $4, $5)`, j.ID, a.task, a.attempt, store.JSON(&plan), a.notBefore)
	tx.Emit(fleet.Event{Kind: "task.retrying", Work: j.ID, Message: fmt.Sprintf("task %d goes again, as %s: %s", a.task, describe(plan.Cause), plan.Reason)}.Labelled(last.Label))
	j.countDecision(tx, last, plan)
	a.await(tx.State)
}

func (b *book) loadAgain(r store.Reader, s *control.State) error {
	type row struct {
		job string
		again
	}
	rows, err := store.Select(r, func(r *row) []any {
		return []any{&r.job, &r.task, &r.attempt, store.JSON(&r.plan), store.Time(&r.notBefore)}
	}, `SELECT job, task, attempt, plan, not_before FROM retries ORDER BY not_before, task`)
	for _, row := range rows {
		a := &row.again
		a.job = b.jobs[row.job]
		// The time was worked out by a clock that may have been ahead.
		if latest := s.Loaded().Add(a.plan.Delay); a.notBefore.After(latest) {
			a.notBefore = latest
		}
		a.job.again[a.task] = a
		if a.await(s); len(a.job.opinions.parked) == 1 {
			s.At(time.Time{}, func(tx *control.Tx) {
				if b.jobs[row.job] != nil {
					a.job.askOpinions(tx)
					a.job.settle(tx)
				}
			})
		}
	}
	return err
}

// await has the task wait for its turn to be queued.
func (a *again) await(s *control.State) {
	if a.plan.Cause == fleet.SecondOpinion {
		a.job.opinions.parked = append(a.job.opinions.parked, a)
	} else {
		s.At(a.notBefore, a.enqueue)
	}
}

// enqueue puts the task in the queue. The longer that it waits there, the less it is particular.
func (a *again) enqueue(tx *control.Tx) {
	if a.gone() {
		return
	}
	if a.queued = true; a.plan.Cause == fleet.SecondOpinion {
		a.job.opinions.asked++
	}
	tx.Enqueue(a.job.Spec.shape(a.plan.Request, true), a.job.Seq, a)
	if patience := tx.Site().Retry.Patience; len(a.plan.Avoid) > 0 {
		a.witness = true
		tx.At(tx.Now.Add(patience/witnessShare), func(tx *control.Tx) { a.witness = false; tx.Replan() })
		tx.At(tx.Now.Add(patience), a.losePatience)
	}
}

// losePatience ends the wait for another node. A retry then takes any node. A
// second opinion is given up, once it is all that its job is waiting for.
func (a *again) losePatience(tx *control.Tx) {
	switch j := a.job; {
	case a.gone():
	case j.held(), a.expectsNode(), a.worthWaiting(tx), a.plan.Cause == fleet.SecondOpinion && (j.Waiting() > 0 || len(j.runs) > 0):
		tx.At(tx.Now.Add(max(tx.Site().Retry.Patience, time.Second)), a.losePatience)
	case a.plan.Cause != fleet.SecondOpinion:
		a.plan.Avoid = nil
		tx.Replan()
	default:
		tx.Emit(fleet.Event{Kind: "job.impatient", Work: j.ID, Message: "no other node came free, so its tasks go without second opinions"})
		j.opinions.abandoned = true
		j.giveUpOpinions(tx)
		j.settle(tx)
	}
}

// worthWaiting reports whether the task is a patient second opinion, for which a node will come free in the end.
func (a *again) worthWaiting(tx *control.Tx) bool {
	d := a.job.Spec.demand(a.plan.Request)
	d.Avoid = a.plan.Avoid
	return a.plan.Patient && tx.Elsewhere(d)
}

// expectsNode reports whether the same work is running on a node that the task
// has not tried. That node will come free, and meanwhile shows that the work can run.
func (a *again) expectsNode() bool {
	for run := range a.job.book.running[a.job.workload] {
		if !slices.Contains(a.plan.Avoid, run.Node) {
			return len(a.plan.Avoid) > 0
		}
	}
	return false
}

// withdraw takes the task out of waiting. The caller counts it as whatever it becomes.
func (a *again) withdraw(tx *control.Tx) {
	j := a.job
	delete(j.again, a.task)
	j.Tasks.Again--
	if a.queued && a.plan.Cause == fleet.SecondOpinion {
		j.opinions.asked--
	}
	tx.SQL.Exec(`DELETE FROM retries WHERE job = $1 AND task = $2`, j.ID, a.task)
}

// Waiting implements control.Waiter.
func (a *again) Waiting() int {
	if a.gone() || a.job.held() {
		return 0
	}
	return 1
}

// Demand implements control.Waiter.
func (a *again) Demand(s *control.State) place.Demand {
	d := a.job.Demand(s)
	d.Claim = fmt.Sprint(d.Claim, "/", a.task)
	d.Request, d.Avoid, d.Witness = a.plan.Request, a.plan.Avoid, a.witness || a.expectsNode()
	d.Solitary = false
	// Only a policy may grant a further run after this one.
	d.Final, d.Ahead = a.plan.Cause != fleet.ByPolicy, false
	d.Unpaced = d.Unpaced || !d.Witness && a.plan.Cause == fleet.SecondOpinion
	return d
}

// Next implements control.Waiter.
func (a *again) Next(tx *control.Tx, _ *control.Node) *fleet.Run {
	tx.CountWait(a.job.Spec.Queue, a.notBefore)
	a.withdraw(tx)
	a.job.settle(tx)
	return a.job.track(&fleet.Run{Kind: Kind, Work: a.job.ID, Task: a.task, Attempt: a.attempt, Cause: a.plan.Cause, Request: a.plan.Request})
}

func describe(cause fleet.Cause) string {
	switch cause {
	case fleet.SecondOpinion:
		return "a second opinion"
	case fleet.AfterLoss:
		return "a rerun of lost work"
	case fleet.GivenBack:
		return "a run given back"
	case fleet.StartupRetry:
		return "a startup retry"
	case afterRestore:
		return "a rerun"
	}
	return "a retry"
}
