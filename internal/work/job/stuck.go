package job

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// A Stuck is a job with a task that will get no node until a person acts.
type Stuck struct {
	*Job
	place.Obstacle
}

// Unfinished returns a job that has not ended, or nil. It is valid until the state changes.
func Unfinished(s *control.State, id string) *Job {
	if j := bookOf(s).jobs[id]; j != nil {
		return &j.Job
	}
	return nil
}

// FindStuck returns the stuck jobs among those that wait for slots. It looks at the
// fleet once for each line of the queue, so its cost does not grow with the jobs that only queue.
func FindStuck(s *control.State, lines []control.Line, outlook *place.Outlook) (stuck []Stuck) {
	listed := make(map[*liveJob]bool)
	for _, line := range lines {
		if jobOf(line.First) == nil {
			continue
		}
		obstacle, found := obstacleOf(s, outlook, line)
		if !found {
			continue
		}
		for waiter := range line.Waiters() {
			j := jobOf(waiter)
			if j != nil && !listed[j] {
				listed[j] = true
				stuck = append(stuck, Stuck{&j.Job, obstacle})
			}
		}
	}
	return stuck
}

// jobOf returns nil for a waiter of another kind of work.
func jobOf(waiter control.Waiter) *liveJob {
	switch w := waiter.(type) {
	case *liveJob:
		return w
	case *again:
		return w.job
	}
	return nil
}

func obstacleOf(s *control.State, outlook *place.Outlook, line control.Line) (place.Obstacle, bool) {
	d := line.First.Demand(s)
	unused := control.Account{Queue: s.Queue(line.Shape.Queue).Queue}
	if unused.Allowance(d.Request) == 0 {
		return place.Obstacle{
			Cause:  "one of its runs needs more than queue " + unused.Name + " may have in all",
			Remedy: "raise the queue's limits; see: ostler queue list",
		}, true
	}
	// A further attempt gives up avoiding nodes by itself, once it has waited long enough for another.
	d.Avoid = nil
	return s.Obstacle(outlook, d)
}
