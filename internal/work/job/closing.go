package job

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// settle must follow any change to a job. It ends the job if its tasks have all
// ended, unless a verdict may yet show that a failure was not the task's.
func (j *liveJob) settle(tx *control.Tx) {
	j.book.changed[j] = struct{}{}
	switch done := j.Tasks.Done(); {
	case done && (j.Tasks.Failed == 0 || !j.mayRetry(tx.State) || j.Stint != nil):
		j.end(tx)
	case done && j.closingSince.IsZero():
		nodes, err := doubtedNodes(tx.SQL, j.ID)
		tx.SQL.Fail(err)
		j.setClosing(tx.Now, nodes)
	case !done:
		j.setClosing(time.Time{}, nil)
	}
}

func (j *liveJob) setClosing(since time.Time, doubted []string) {
	if since.IsZero() {
		delete(j.book.closing, j)
	} else {
		j.book.closing[j] = struct{}{}
	}
	j.closingSince = since
	j.doubted = doubted
}

// close ends a closing job, unless it waits for a node's next runs, or those have given it a task back.
func (j *liveJob) close(tx *control.Tx) {
	if node, until := j.awaited(tx.State, tx.Now); node != "" {
		tx.WakeAt(until)
		return
	}
	j.lastLook(tx)
	if j.Tasks.Done() {
		j.end(tx)
	} else {
		tx.WakeAt(tx.Now) // This commit has placed its work already.
	}
}

// noteArrival records that a job has been submitted. It is called before the job is in the book.
func (b *book) noteArrival(j *liveJob) {
	closeBehind := j.Submitted.Sub(b.lastArrival) < blame.NextArrival
	if closeBehind && b.jobs[b.lastJob] != nil {
		b.lastOverlap = j.Submitted
	}
	// A submitter who waits for each job in turn overlaps none, and sends no more until this one has ended.
	j.inStream = closeBehind && (!j.Spec.Attached || j.Submitted.Sub(b.lastOverlap) < blame.NextArrival)
	b.lastJob = j.ID
	b.lastArrival = j.Submitted
}

// solitary reports whether the job's submitter waits for it, and no other job comes with it or runs the same work.
func (j *liveJob) solitary() bool {
	return j.Spec.Attached && !j.inStream && j.book.lastJob == j.ID && len(j.book.running[j.workload]) == 0
}

// awaited returns a node whose next runs a closing job waits for, and until when; or "".
func (j *liveJob) awaited(s *control.State, now time.Time) (node string, until time.Time) {
	outlook := blame.Outlook{Attended: j.Spec.Attached, Since: j.closingSince, Patience: s.Site().Retry.Patience}
	if j.inStream || j.book.lastArrival.After(j.Submitted) {
		outlook.Arrival = j.book.lastArrival
	}
	demand := j.Spec.demand(j.Spec.Request)
	demand.Work = j.workload
	for _, node := range j.doubted {
		if until := s.InQuestion(node, demand, outlook, now); !until.IsZero() {
			return node, until
		}
	}
	return "", time.Time{}
}

func (j *liveJob) end(tx *control.Tx) {
	j.State, j.Ended, j.Cancelling, j.Tasks.Ahead = j.Tasks.finalState(), tx.Now, false, 0
	// From here on it is only in SQL, even for the rest of this commit.
	update(tx.SQL, &j.Job)
	j.setClosing(time.Time{}, nil)
	j.trust(tx)
	delete(j.book.jobs, j.ID)
	delete(j.book.changed, j)
	tx.Publish(Topic(j.ID))
	tx.Emit(fleet.Event{Kind: "job." + string(j.State), Work: j.ID, Message: j.Tasks.tally(), Category: j.Category, Subcategory: j.Subcategory})
	j.releaseFollowers(tx)
}
