package keeper

import (
	"fmt"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/proc"
)

const (
	// lookEvery is how often an agent looks at a keeper that owes it an answer.
	lookEvery = 500 * time.Millisecond
	// silentLooks is how many looks a keeper may take to answer, unless it is seen to be stopped. Looks are
	// counted, and not seconds, so that a pause of the whole machine or of the agent is not taken for the keeper's.
	silentLooks = 30
)

// stallReason says why a keeper that has not answered in so many looks counts as stalled, or nothing if it does not yet.
func stallReason(pid int, stopped bool, looks int) string {
	switch {
	case stopped:
		return fmt.Sprintf("its keeper, process %d, is stopped; continue it with: kill -CONT %d", pid, pid)
	case looks >= silentLooks:
		return fmt.Sprintf("its keeper, process %d, does not answer; look for a hung disk or a frozen cgroup, or kill it, which ends its runs", pid)
	}
	return ""
}

// Await watches a keeper that owes an answer, until answered is called. If the keeper stalls, it tells stalled why, once.
func (f Folder) Await(stalled func(why string)) (answered func()) {
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for looks := 1; ; looks++ {
			select {
			case <-done:
				return
			case <-time.After(lookEvery):
			}
			id, _ := f.identity()
			status, _ := proc.Stat(id.Process.PID)
			if why := stallReason(id.Process.PID, status.Stopped && status.Process == id.Process, looks); why != "" {
				stalled(why)
				return
			}
		}
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}
