// Package retention removes what runs leave on a node, when its time is up.
//
// A run's folders are not touched until the run is released: acknowledged, or
// lost with its keeper. Age counts from then. The folders themselves record
// their release, so the bounds hold across restarts with no journal to keep.
// Nothing expires until the site's settings are known.
package retention

import (
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A Janitor removes folders on a goroutine of its own, so no caller waits for the disk.
type Janitor struct {
	mu       sync.Mutex
	settings *link.Settings
	released []release
	closing  bool

	wake chan struct{}
	done chan struct{}

	scratch, output shelf // the goroutine's alone
}

type release struct {
	run    string
	action fleet.Action
}

// Start looks after the folders, named by run, under the given roots. It takes
// those already there as released, unless held says that a keeper has the run.
func Start(scratchRoots []string, outputRoot string, held func(run string) bool, log *slog.Logger) *Janitor {
	j := &Janitor{
		wake:    make(chan struct{}, 1),
		done:    make(chan struct{}),
		scratch: shelf{roots: scratchRoots, log: log},
		output:  shelf{roots: []string{outputRoot}, log: log},
	}
	scratch, output := j.scratch.list(held), j.output.list(held)
	go func() {
		defer close(j.done)
		j.scratch.adopt(scratch)
		j.output.adopt(output)
		j.work()
	}()
	return j
}

// Configure sets the bounds.
func (j *Janitor) Configure(s link.Settings) { j.change(func() { j.settings = &s }) }

// Release gives up a run's folders. Its output is kept for a time, and so is
// its scratch folder unless the action is Delete.
func (j *Janitor) Release(run string, action fleet.Action) {
	j.change(func() { j.released = append(j.released, release{run, action}) })
}

// Close finishes with the runs that have been released, and stops.
func (j *Janitor) Close() {
	j.change(func() { j.closing = true })
	<-j.done
}

func (j *Janitor) change(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f()
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

func (j *Janitor) work() {
	for {
		j.mu.Lock()
		settings, released, closing := j.settings, j.released, j.closing
		j.released = nil
		j.mu.Unlock()

		for _, r := range released {
			j.output.keep(r.run)
			if r.action == fleet.Delete {
				j.scratch.discard(r.run)
			} else {
				j.scratch.keep(r.run)
			}
		}
		j.scratch.makeRoom(nearlyFull)
		var due <-chan time.Time
		if settings != nil {
			due = time.After(min(
				j.scratch.expire(settings.KeepScratch, settings.MaxScratch),
				j.output.expire(settings.KeepOutput, math.MaxInt)))
		}
		if closing {
			return
		}
		select {
		case <-j.wake:
		case <-due:
		}
	}
}
