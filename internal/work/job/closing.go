package job

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// settle must follow any change to a job. It ends the job if its tasks have all
// ended, unless a verdict may yet show that a failure was not the task's.
func (j *liveJob) settle(tx *control.Tx) {
	j.book.changed[j] = struct{}{}
	switch done := j.Tasks.Done(); {
	case done && (j.Tasks.Failed == 0 || !j.mayRetry(tx.State)):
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
	b := j.book
	switch was := !j.closingSince.IsZero(); {
	case was && since.IsZero():
		delete(b.closing, j)
		b.count(j, +1)
	case !was && !since.IsZero():
		b.closing[j] = struct{}{}
		b.count(j, -1)
	}
	j.closingSince, j.doubted = since, doubted
}

func (b *book) count(j *liveJob, by int) {
	for _, key := range []fleet.Workload{j.workload, {Owner: j.User}} {
		if b.busy[key] += by; b.busy[key] == 0 {
			delete(b.busy, key)
		}
	}
}

// awaited returns a node whose verdict a closing job waits for, and until when; or "".
func (j *liveJob) awaited(s *control.State, now time.Time) (node string, until time.Time) {
	more := control.Unfinished{SameWork: j.book.busy[j.workload] > 0, SameOwner: j.book.busy[fleet.Workload{Owner: j.User}] > 0}
	for _, node := range j.doubted {
		if until := s.InQuestion(node, j.workload, more, j.closingSince.Add(s.Site().Retry.Patience)); until.After(now) {
			return node, until
		}
	}
	return "", time.Time{}
}

func (j *liveJob) end(tx *control.Tx) {
	j.State, j.Ended, j.Cancelling, j.Tasks.Ahead = j.Tasks.finalState(), tx.Now, false, 0
	// From here on it is only in SQL, even for the rest of this commit.
	update(tx.SQL, &j.Job)
	j.setClosing(tx.Now, nil)
	j.trust(tx)
	delete(j.book.jobs, j.ID)
	delete(j.book.changed, j)
	delete(j.book.closing, j)
	tx.Publish(Topic(j.ID))
	tx.Emit(fleet.Event{Kind: "job." + string(j.State), Work: j.ID, Message: j.Tasks.tally(), Category: j.Category, Subcategory: j.Subcategory})
	j.releaseFollowers(tx)
}
