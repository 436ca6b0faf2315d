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
	"path/filepath"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/leftovers"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A Janitor removes folders on a goroutine of its own, so no caller waits for the disk.
type Janitor struct {
	mu       sync.Mutex
	settings *link.Settings
	released []link.Ack
	closing  bool

	wake chan struct{}
	done chan struct{}

	// These are the goroutine's alone. The folders of failed runs are on scratch, and those of others on leftovers.
	scratch, leftovers, output shelf
}

// Start looks after the folders, named by run, under the given roots. It takes
// those already there as released, unless held says that a keeper has the run.
func Start(scratchRoots []string, outputRoot string, held func(run string) bool, log *slog.Logger) *Janitor {
	lists := leftovers.ListsBeside(outputRoot)
	j := &Janitor{
		wake:      make(chan struct{}, 1),
		done:      make(chan struct{}),
		scratch:   shelf{roots: scratchRoots, lists: lists, log: log},
		leftovers: shelf{roots: scratchRoots, lists: lists, log: log},
		output:    shelf{roots: []string{outputRoot}, log: log},
	}
	scratch, output := j.scratch.list(held), j.output.list(held)
	found := make(map[string]bool)
	for _, path := range scratch {
		found[filepath.Base(path)] = true
	}
	lists.Sweep(func(run string) bool { return found[run] || held(run) })
	go func() {
		defer close(j.done)
		j.scratch.adopt(scratch)
		j.separateLeftovers()
		j.output.adopt(output)
		j.work()
	}()
	return j
}

// Configure sets the bounds.
func (j *Janitor) Configure(s link.Settings) { j.change(func() { j.settings = &s }) }

// Release gives up a run's folders. Its output is kept for a time, and so is
// its scratch folder unless the action is Delete, which may spare its leftovers.
func (j *Janitor) Release(ack link.Ack) {
	j.change(func() { j.released = append(j.released, ack) })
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

		for _, ack := range released {
			j.output.keep(ack.Run)
			switch {
			case ack.Action != fleet.Delete:
				j.scratch.keep(ack.Run)
			case ack.Leftovers:
				j.leftovers.keepLeftovers(ack.Run)
			default:
				j.scratch.discard(ack.Run)
			}
		}
		j.leftovers.makeRoom(gettingFull)
		j.scratch.makeRoom(nearlyFull)
		var due <-chan time.Time
		if settings != nil {
			due = time.After(min(
				j.scratch.expire(settings.KeepScratch, settings.MaxScratch),
				j.leftovers.expireLeftovers(settings.KeepScratch, settings.MaxLeftovers),
				j.output.expire(settings.KeepOutput, math.MaxInt),
				j.output.trimOutput(settings.KeepScratch, settings.MaxOutput, nearlyFull)))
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
