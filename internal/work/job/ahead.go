package job

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// mayGoAhead reports whether the job's runs may be assigned before they have a slot. Those that
// are lost with their node must be safe to repeat, and none may need anything fetched or set aside.
func (j *liveJob) mayGoAhead(s *control.State) bool {
	return j.mayRetry(s) && j.Spec.Pod == nil && !j.Spec.provisioned() && j.Spec.Request.Devices == ""
}

// Recalled implements control.Recaller.
func (b *book) Recalled(tx *control.Tx, run *fleet.Run) {
	j := b.jobs[run.Work]
	if j.untrack(run); j.Cancelling {
		j.Tasks.Cancelled++
	} else {
		at, _ := slices.BinarySearch(j.Recalled, run.Task)
		j.setRecalled(slices.Insert(slices.Clone(j.Recalled), at, run.Task))
		if j.Tasks.Begun--; j.Waiting() == 1 {
			j.enqueue(tx.State)
		}
	}
	j.settle(tx)
}

// nextTask takes the first task that waits.
func (j *liveJob) nextTask() int {
	if len(j.Recalled) == 0 {
		return j.queued.pop()
	}
	task := j.Recalled[0]
	j.setRecalled(j.Recalled[1:])
	return task
}

func (j *liveJob) setRecalled(tasks []int) { j.Recalled, j.book.recalled[j] = tasks, struct{}{} }

func (b *book) writeRecalled(tx *control.Tx) {
	for j := range b.recalled {
		tx.SQL.Exec(`UPDATE jobs SET recalled = $2 WHERE id = $1`, j.ID, store.JSON(&j.Recalled))
	}
	clear(b.recalled)
}
