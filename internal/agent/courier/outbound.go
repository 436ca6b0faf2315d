package courier

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// outputPatience is long, since there is no other copy, and an admin may be making room.
const outputPatience = 5 * time.Minute

type outbound struct {
	mu       sync.Mutex
	send     func(link.FromAgent)
	reported bool
	sent     map[string]*shipment // by run
}

// A shipment is one run's files on their way to the server.
type shipment struct {
	kept *fleet.Kept // nil until they have arrived, or have been given up
}

// Send passes a back end's message to the link, but for the outcomes that must wait for their files.
// A report lists those as live, since a run that it does not list could be started again.
func (r *Round) Send(m link.FromAgent) {
	r.out.mu.Lock()
	defer r.out.mu.Unlock()
	if m.Report != nil {
		if !r.out.reported {
			r.sweep(m.Report)
		}
		r.out.reported = true
		for i := range m.Report.Keepers {
			k := &m.Report.Keepers[i]
			var waiting []string
			k.Outcomes, waiting = r.sort(k.Outcomes)
			for _, run := range waiting {
				live := link.LiveRun{Run: run}
				if at := slices.IndexFunc(k.Ended, func(was link.LiveRun) bool { return was.Run == run }); at >= 0 {
					live = k.Ended[at]
					k.Ended = slices.Delete(k.Ended, at, at+1)
				}
				k.Live = append(k.Live, live)
			}
		}
	}
	m.Outcomes, _ = r.sort(m.Outcomes)
	r.out.send(m) // if nothing is left, it is a heartbeat
}

// sort tells the outcomes that can go from the runs whose files have yet to, and sends those files.
func (r *Round) sort(outcomes []fleet.Outcome) (ready []fleet.Outcome, waiting []string) {
	for _, o := range outcomes {
		switch s := r.out.sent[o.Run]; {
		case o.Kept == nil || o.Kept.Files == 0:
			ready = append(ready, o)
		case s != nil && s.kept != nil:
			o.Kept = s.kept
			ready = append(ready, o)
		default:
			if waiting = append(waiting, o.Run); s == nil {
				r.ship(o)
			}
		}
	}
	return ready, waiting
}

func (r *Round) ship(o fleet.Outcome) {
	s := &shipment{}
	r.out.sent[o.Run] = s
	r.transfers.Go(func() {
		var lost error
		err := persist(r.ctx, outputPatience, func() error {
			if err := r.uploads.Acquire(r.ctx, 1); err != nil {
				return err
			}
			defer r.uploads.Release(1)
			file, err := os.Open(filepath.Join(r.Outputs, o.Run))
			if errors.Is(err, fs.ErrNotExist) {
				lost = err
				return nil
			} else if err != nil {
				return err
			}
			defer file.Close()
			return r.server.PutOutputs(r.ctx, o.Run, file)
		})
		if r.ctx.Err() != nil {
			return
		} else if err = errors.Join(err, lost); err != nil {
			r.log.Warn("a run's files could not be sent, so it fails", "run", o.Run, "error", err)
			o.Kept = o.Kept.Lost(fmt.Errorf("they could not be sent to the server: %w", err))
			if o.Pod != "" { // A process still has its scratch folder, and a pod has nothing else.
				r.keepUndelivered(o.Run)
			}
		}
		r.out.mu.Lock()
		defer r.out.mu.Unlock()
		s.kept = o.Kept
		r.out.send(link.FromAgent{Outcomes: []fleet.Outcome{o}})
	})
}

func (r *Round) forgetOutputs(run string) {
	r.out.mu.Lock()
	defer r.out.mu.Unlock()
	if r.out.sent[run] != nil {
		delete(r.out.sent, run)
		_ = os.Remove(filepath.Join(r.Outputs, run)) // or else the next link's sweep does
	}
}
