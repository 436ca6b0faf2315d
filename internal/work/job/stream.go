package job

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Stream makes a run the last attempt at its job's only task, because the caller is about to pass its
// output on and cannot take that back. It reports false, and changes nothing, if another attempt
// has followed the run or may yet do so. The caller then holds the output back until the job has ended.
func Stream(tx *control.Tx, user fleet.User, runID string) (last bool, err error) {
	run, found, err := store.Run(tx.SQL, runID)
	if err != nil {
		return false, err
	}
	if !found || run.Kind != Kind {
		return false, fleet.Refuse(fleet.NotFound, "no job has a run with the id %.80q", runID).Try("see a job's runs with: ostler job show ID -o json")
	}
	record, err := Get(tx.SQL, run.Work)
	if err != nil {
		return false, err
	}
	if err := record.Authorise(user, "change"); err != nil {
		return false, err
	}
	if record.Tasks.Total > 1 || record.Stint != nil {
		return false, fleet.Refuse(fleet.Invalid, "job %s is an array or takes whole nodes, so it has no one stream of output", fleet.ShortID(record.ID)).
			Try("to forbid second runs, submit it with retry: false")
	}

	j := bookOf(tx.State).jobs[record.ID]
	switch {
	case j == nil:
		runs := taskRuns(tx, record.ID, run.Task)
		return len(runs) > 0 && runs[len(runs)-1].ID == run.ID, nil
	case run.State.Ended():
		return false, nil
	case !j.Streamed:
		j.Streamed = true
		tx.SQL.Exec(`UPDATE jobs SET streamed = $2 WHERE id = $1`, j.ID, true)
		tx.Emit(fleet.Event{Kind: "job.streaming", Actor: user.Name, Work: j.ID, Run: run.ID, Message: "its output is being passed on, so it will not be run again"})
	}
	return true, nil
}
