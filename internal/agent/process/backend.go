// Package process is the back end that runs work as processes, under a keeper.
//
// The keepers hold the truth, and the back end only mirrors it, so the agent
// may be killed at any moment. The mirror changes under one lock, under which
// the watcher is told too: no outcome falls between a Report and what follows.
//
// One keeper is current, and only it is given new runs. A keeper that has
// retired is reported until the server has answered for it. A keeper that has
// died is left out of a Report only once its processes have been killed.
//
// The back end's folder holds:
//
//	keepers/ID/    a keeper's socket, identity, log and record of retirement
//	output/RUN/    what a run printed, if anything
//	scratch/RUN/   a run's scratch folder, with its secrets beside it while it lives
//	leftovers/RUN  the list of the new or changed files that it left there
//	data/          the folders that outlive instances
//	elsewhere      a link to where scratch folders are, if runs cannot reach scratch/
//	data-elsewhere the same for data/
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/agent/retention"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// closePatience is how long Close gives a keeper to take in its last orders.
const closePatience = 5 * time.Second

// Config says where and as whom a back end runs work.
type Config struct {
	Dir     string // absolute, and the back end's alone
	Node    string
	Slots   int
	Devices fleet.Devices
	RunAs   string   // a user's name; empty for the agent's own
	Keeper  []string // the start of a command line that runs keeper.Main
	Log     *slog.Logger
	// Inputs and Outputs are as in keeper.Host.
	Inputs, Outputs string
	// These two are only passed on in the node's facts.
	Hypervisor, Mixed bool
}

// A Backend is an agent's side of its keepers.
type Backend struct {
	cfg       Config
	site      site
	facts     fleet.Facts
	boot      string
	gathered  chan struct{}      // closed once the keepers of earlier agents have been found
	janitor   *retention.Janitor // nil until then
	followers sync.WaitGroup
	ended     context.Context // its cause says why the back end is of no more use
	end       context.CancelCauseFunc

	mu       sync.Mutex
	keepers  []*mirror
	current  *mirror
	settings *link.Settings
	watcher  func(link.FromAgent) // nil between calls of Watch
	stalls   stalls
	awaited  map[string]chan struct{} // by run; closed when it prints or ends
}

var errClosed = errors.New("the process back end is closed")

// Open attaches to the keeper that is there, or starts one. It first kills
// whatever dead keepers have left running. If a keeper does not answer, Open
// returns without waiting for it, and Watch tells of that.
func Open(cfg Config) (*Backend, error) {
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	user, err := lookUpUser(cfg.RunAs)
	if err != nil {
		return nil, err
	}
	b := &Backend{cfg: cfg, facts: machineFacts(cfg.Slots, user), awaited: make(map[string]chan struct{})}
	b.facts.Devices, b.facts.Capacity.Devices = cfg.Devices, fleet.CountDevices(cfg.Devices.List())
	b.facts.Hypervisor, b.facts.Mixed = cfg.Hypervisor, cfg.Mixed
	if b.boot, err = proc.Boot(); err != nil {
		return nil, fleet.Refuse(fleet.Unavailable, "cannot read the boot id: %v", err).Try("mount /proc")
	}
	if b.site, err = makeSite(cfg, user); err != nil {
		return nil, err
	}
	b.ended, b.end = context.WithCancelCause(context.Background())

	b.stalls = newStalls()
	b.gathered = make(chan struct{})
	stalled := b.stalls.begun

	b.followers.Go(func() {
		if err := b.gather(); err != nil {
			b.end(err)
			return
		}
		close(b.gathered)
	})
	select {
	case <-b.gathered:
	case <-stalled:
	case <-b.ended.Done():
		b.detach()
		return nil, context.Cause(b.ended)
	}
	return b, nil
}

// Watch sends a Report, then outcomes as runs end and a new Report whenever the
// keepers change. It returns when ctx ends, or the back end is of no more use.
// If a keeper stops answering, Watch sends only that, and returns ErrResumed once
// it answers again. send must not block or call the back end.
func (b *Backend) Watch(ctx context.Context, send func(link.FromAgent)) error {
	b.mu.Lock()
	stalled := b.stalls.begun
	b.mu.Unlock()
	if err := b.waitFor(ctx, b.gathered, stalled); err != nil {
		return err
	}
	b.beginReporting(send)
	err := b.waitFor(ctx, stalled, nil)

	b.mu.Lock()
	b.watcher = nil
	why := b.stalls.latest
	resumed := b.stalls.ended
	b.mu.Unlock()
	if err != nil {
		return err
	}
	send(link.FromAgent{Stalled: why})
	return cmp.Or(b.waitFor(ctx, resumed, nil), ErrResumed)
}

// waitFor waits for either of two channels to be closed, unless ctx or the back end ends first.
func (b *Backend) waitFor(ctx context.Context, one, other <-chan struct{}) error {
	select {
	case <-one:
	case <-other:
	case <-ctx.Done():
		return ctx.Err()
	case <-b.ended.Done():
		return context.Cause(b.ended)
	}
	return nil
}

func (b *Backend) beginReporting(send func(link.FromAgent)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.janitor == nil || len(b.stalls.keepers) > 0 {
		return
	}
	b.watcher = send
	// A dead keeper's outcomes can only travel in a Report that lists it. So the
	// server first hears how things stood at its death, and then that it died.
	if slices.ContainsFunc(b.keepers, func(m *mirror) bool { return m.state == dead }) {
		b.report(true)
	}
	b.report(false)
}

func (b *Backend) report(withDead bool) {
	if b.watcher == nil {
		return
	}
	r := &link.Report{Facts: b.facts, Boot: b.boot}
	r.Facts.Cgroups, r.Facts.NoCgroups = b.current.cgroups, b.current.noCgroups
	room := reportRoom
	var following []fleet.Outcome
	for _, m := range b.keepers {
		if m.state != dead || withDead {
			k, later := m.report(m == b.current, &room)
			r.Keepers, following = append(r.Keepers, k), append(following, later...)
			m.reported = true
		}
	}
	b.watcher(link.FromAgent{Report: r})
	for _, o := range following {
		b.watcher(link.FromAgent{Outcomes: []fleet.Outcome{o}})
	}
}

// Apply carries out orders, without waiting for any process or disk.
func (b *Backend) Apply(o link.Orders) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended.Err() != nil || b.janitor == nil {
		return
	}
	if o.Settings != nil {
		b.settings = new(*o.Settings)
		b.janitor.Configure(*o.Settings)
	}
	for _, m := range b.keepers {
		m.answered = m.answered || m.reported && o.Settings != nil
		orders := keeper.Orders{}
		if o.Settings != nil {
			orders.Settings = b.settings
		}
		for _, ack := range o.Ack {
			if _, ok := m.ended[ack.Run]; ok {
				delete(m.ended, ack.Run)
				delete(m.were, ack.Run)
				orders.Ack = append(orders.Ack, ack.Run)
				b.release(ack)
			}
		}
		for _, a := range o.Start {
			if m == b.current && a.Keeper == m.folder.ID() && !m.knows(a.Run) {
				m.live[a.Run] = link.LiveRun{Run: a.Run, Request: a.Launch.Request, Origin: a.Origin}
				orders.Start = append(orders.Start, a)
			} else if l := a.Launch.Lodging; l != nil && m.runs(a.Run) {
				orders.Post = append(orders.Post, link.Post{Run: a.Run, Bulletin: l.Bulletin})
			}
		}
		for _, p := range o.Post {
			if m.runs(p.Run) {
				orders.Post = append(orders.Post, p)
			}
		}
		orders.Stop, orders.Recall = b.ending(m, o.Stop, false), b.ending(m, o.Recall, true)
		if orders.Settings != nil || len(orders.Ack)+len(orders.Start)+len(orders.Post)+len(orders.Stop)+len(orders.Recall) > 0 {
			m.send(orders)
		}
	}
	b.forgetSettled()
}

// ending returns those of the runs that are a keeper's, and sees to it that each will have an outcome.
func (b *Backend) ending(m *mirror, stops []link.Stop, recalled bool) (runs []string) {
	for _, stop := range stops {
		if stop.Keeper != m.folder.ID() {
			continue
		}
		switch {
		case m.knows(stop.Run):
		case m.state == attached:
			m.live[stop.Run] = link.LiveRun{Run: stop.Run} // until the keeper answers for it
		case m.state == retired:
			b.conclude(m, fleet.Outcome{Run: stop.Run, Stopped: true, Recalled: recalled, Ended: time.Now()})
		}
		runs = append(runs, stop.Run)
	}
	return runs
}

func (b *Backend) release(ack link.Ack) {
	if keeper.ValidRun(ack.Run) {
		b.janitor.Release(ack)
	}
}

// conclude passes on outcomes, and holds them until they are acknowledged.
func (b *Backend) conclude(m *mirror, outcomes ...fleet.Outcome) {
	for _, o := range outcomes {
		m.ended[o.Run], m.were[o.Run] = o, m.live[o.Run]
		delete(m.live, o.Run)
		b.wake(o.Run)
	}
	if b.watcher != nil {
		b.watcher(link.FromAgent{Outcomes: outcomes})
	}
}

// forgetSettled forgets the keepers that are gone and have nothing left to tell.
func (b *Backend) forgetSettled() {
	b.keepers = slices.DeleteFunc(b.keepers, func(m *mirror) bool {
		if m.state == retired && m.settled() {
			b.followers.Go(func() {
				m.folder.AwaitExit()
				if err := m.folder.Remove(); err != nil {
					b.cfg.Log.Warn("cannot remove a retired keeper's record", "error", err)
				}
			})
		}
		return m.settled()
	})
}

// Close detaches from the keepers, and their runs go on. A keeper with no live
// run retires, and Close waits briefly for it to be gone.
func (b *Backend) Close() error {
	b.detach()
	if b.janitor != nil {
		b.janitor.Close()
	}
	b.site.tidy()
	return nil
}

func (b *Backend) detach() {
	b.mu.Lock()
	b.end(errClosed)
	for _, m := range b.keepers {
		if m.state == attached {
			m.conn.HangUp(time.Now().Add(closePatience))
		}
	}
	b.mu.Unlock()
	b.followers.Wait()
}

// gather finds the keepers of earlier agents, and sees to it that one is current.
func (b *Backend) gather() error {
	entries, err := os.ReadDir(b.site.keepers)
	if err != nil {
		return fmt.Errorf("list the keepers: %w", err)
	}
	for _, e := range entries {
		m, err := b.visit(b.site.keeper(e.Name()))
		if err != nil {
			return err
		}
		b.mu.Lock()
		b.admit(m)
		b.mu.Unlock()
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current == nil {
		m, err := b.startKeeper()
		if err != nil {
			return err
		}
		b.admit(m)
	}
	b.forgetSettled()
	held := func(name string) bool { return b.holder(name) != nil || keeper.HoldsSecrets(name) }
	b.janitor = retention.Start(b.site.scratchRoots, b.site.host.Output, held, b.cfg.Log)
	return nil
}
