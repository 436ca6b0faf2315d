package job

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Describe implements control.Adopter.
func (b *book) Describe(run *fleet.Run, origin *fleet.Origin) {
	j := b.jobs[run.Work]
	origin.Owner, origin.Name = j.User, j.Spec.Name
}

// Expects implements control.Adopter.
func (b *book) Expects(_ *control.State, origin fleet.Origin) bool {
	j := b.jobs[origin.Work]
	return j != nil && j.Stint == nil && (j.again[origin.Task] != nil || j.Tasks.Begun < j.Tasks.Total && j.queued.has(origin.Task) || slices.Contains(j.Recalled, origin.Task))
}

// Adopt implements control.Adopter. A run takes its task's place if that waits, and otherwise becomes a job of its own.
func (b *book) Adopt(tx *control.Tx, run *fleet.Run, origin fleet.Origin) error {
	j := b.jobs[origin.Work]
	switch {
	case !b.Expects(tx.State, origin):
		j = b.found(tx, origin)
		j.queued.pop()
		j.begin(tx)
	case j.again[run.Task] != nil:
		a := j.again[run.Task]
		run.Attempt, run.Cause = max(run.Attempt, a.attempt), a.plan.Cause
		a.withdraw(tx)
		j.settle(tx)
	case slices.Contains(j.Recalled, run.Task):
		j.setRecalled(slices.DeleteFunc(slices.Clone(j.Recalled), func(task int) bool { return task == run.Task }))
		j.begin(tx)
	default:
		j.queued = j.queued.Without([]int{run.Task})
		j.Adopted = slices.Sorted(slices.Values(append(slices.Clip(j.Adopted), run.Task)))
		tx.SQL.Exec(`UPDATE jobs SET adopted = $2 WHERE id = $1`, j.ID, store.JSON(&j.Adopted))
		j.begin(tx)
	}
	run.Work = j.ID
	j.track(run)
	return nil
}

// found makes a job of one task. It has the id that its owner knows, unless that is taken.
func (b *book) found(tx *control.Tx, origin fleet.Origin) *liveJob {
	record := Job{ID: origin.Work, User: origin.Owner, State: fleet.Queued, Tasks: Counts{Total: 1}, Submitted: origin.Assigned, Spec: Spec{
		Name: origin.Name, Command: origin.Command, Array: origin.Task + 1, Queue: DefaultQueue, NoRetry: true, Found: true,
		Again: &Again{Tasks: Tasks{}.Add(origin.Task), Attempt: origin.Attempt},
	}}
	_, taken, err := store.First(tx.SQL, store.Column[string], `SELECT id FROM jobs WHERE id = $1`, record.ID)
	if tx.SQL.Fail(err); taken {
		record.ID = store.NewID()
	}
	record.Seq = tx.Emit(fleet.Event{Kind: "job.adopted", Work: record.ID, Message: "made for a run of job " + fleet.ShortID(origin.Work) + " that the records lacked"})
	tx.SQL.AddUser(record.User, tx.Now)
	insert(tx.SQL, &record)
	return b.open(tx.State, record)
}
