// Package keeper is the parent of an agent's runs, and outlives the agent.
//
// A keeper's id is new at each start, and it remembers every run that it was
// given until the outcome is acknowledged. That is how a run starts at most
// once with nothing written to disk: a repeated order finds the run known, and
// if the keeper dies its id dies with it. It serves one agent at a time, and
// greets the next only when it has carried out all that the last one sent.
//
// A keeper is a subreaper, so every process of a run is its child or descends
// from one. A run has ended when none of those children is left, and the kernel
// tells of each, so nothing polls. Children are started, reaped and signalled
// under one lock, which keeps their ids from being reused meanwhile.
//
// With no agent and no live run, a keeper writes a record of its outcomes and
// exits: it retires. One that is gone and left no record has died, and the
// agent must Bury it before it says so.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// retryAfter is the pause before a keeper tries again what a shortage of disk
// or descriptors made fail. Giving up would lose its runs.
const retryAfter = time.Second

type keeper struct {
	folder    Folder
	listener  *net.UnixListener
	cgroups   cgroup.Parent
	noCgroups error
	// kills is how many processes the kernel had killed for memory in the keeper's own cgroup, when that was last read.
	kills   atomic.Uint64
	workers sync.WaitGroup

	mu       sync.Mutex
	agent    *conn[Orders, News] // nil while none is attached
	retired  bool
	host     Host
	settings link.Settings
	live     map[string]*run
	ended    map[string]fleet.Outcome // until acknowledged
	were     map[string]link.LiveRun  // what those runs were
	children map[int]*child
	mark     proc.Mark // the last that was given out

	waiting   map[string]*waiter
	next      map[string]*waiter // the same, by the run that each is behind
	gathered  []fleet.Outcome    // that the agent has yet to be told
	gathering *time.Timer
}

// Main is the keeper process, as Start starts it. It returns when the keeper has retired.
func Main(args []string) error {
	listener, err := inheritedListener()
	if err != nil || len(args) != 1 {
		return fleet.Refuse(fleet.Invalid, "a keeper is started by its agent, not by hand").Try("run: ostler agent")
	}
	if err := errors.Join(disinherit(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return fmt.Errorf("become a keeper: %w", err)
	}
	f := Folder(args[0])
	k := &keeper{
		folder:   f,
		listener: listener,
		live:     make(map[string]*run),
		ended:    make(map[string]fleet.Outcome),
		were:     make(map[string]link.LiveRun),
		waiting:  make(map[string]*waiter),
		next:     make(map[string]*waiter),
		children: make(map[int]*child),
		mark:     proc.KeeperMark(f.ID()),
	}
	k.cgroups, k.noCgroups = cgroup.Find("ostler-" + f.ID() + "-")
	if err := f.writeIdentity(k.cgroups); err != nil {
		return err
	}
	if k.noCgroups == nil {
		k.noCgroups = k.cgroups.Prepare()
	}

	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	k.workers.Go(func() {
		for range exits {
			k.locked(k.reap)
		}
	})
	proc.ShedProgram()
	k.accept()
	signal.Stop(exits)
	close(exits)
	k.workers.Wait()
	return nil
}

func inheritedListener() (*net.UnixListener, error) {
	if _, err := unix.GetsockoptInt(listenerFD, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); err != nil {
		return nil, err
	}
	file := os.NewFile(listenerFD, socketFile)
	defer file.Close()
	listener, err := net.FileListener(file)
	if l, ok := listener.(*net.UnixListener); ok {
		return l, nil
	}
	return nil, errors.Join(err, unix.ENOTSOCK)
}

func (k *keeper) locked(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f()
}

// accept serves one agent after another, until the keeper retires.
func (k *keeper) accept() {
	for {
		socket, err := k.listener.AcceptUnix()
		switch {
		case err == nil:
			k.serve(newConn[Orders, News](socket))
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(retryAfter)
		}
	}
}

func (k *keeper) serve(agent *conn[Orders, News]) {
	defer agent.Close()
	k.locked(func() {
		if !k.retired {
			k.flush() // to nobody, since the hello has them
			k.agent = agent
			agent.Send(News{Hello: k.hello()})
		}
	})
	if k.agent == nil { // only this goroutine sets it
		return
	}
	for {
		orders, err := agent.Receive()
		if err != nil {
			break
		}
		k.locked(func() { k.obey(orders) })
	}
	k.locked(func() {
		k.agent = nil
		k.giveUpAll() // nobody could recall them
		k.retireIfIdle()
	})
}

func (k *keeper) hello() *Hello {
	h := &Hello{Version: Version, Cgroups: k.cgroups.Version, Outcomes: k.outcomes(), Ended: slices.Collect(maps.Values(k.were))}
	if k.noCgroups != nil {
		h.Cgroups, h.NoCgroups = "", k.noCgroups.Error()
	}
	for _, r := range k.live {
		if !r.errand {
			h.Live = append(h.Live, r.describe())
		}
	}
	return h
}

func (k *keeper) outcomes() []fleet.Outcome {
	var outcomes []fleet.Outcome
	for _, o := range k.ended {
		outcomes = append(outcomes, o)
	}
	return outcomes
}

func (k *keeper) obey(o Orders) {
	if o.Host != nil {
		k.host = *o.Host
	}
	if o.Settings != nil {
		k.settings = *o.Settings
	}
	for _, id := range o.Ack {
		delete(k.ended, id)
		delete(k.were, id)
	}
	for _, a := range o.Start {
		switch {
		case k.knows(a.Run):
		case a.Behind != "":
			k.lineUp(a)
		default:
			k.begin(a)
		}
	}
	for _, p := range o.Post {
		if r := k.live[p.Run]; r != nil && r.lodger != nil {
			r.lodger.post(p.Bulletin)
		}
	}
	if len(o.Stop) > 0 {
		k.stop(o.Stop)
	}
	k.recall(o.Recall)
	if o.Ping {
		k.tell(News{Pong: true})
	}
	if o.Await != nil {
		if r := k.live[o.Await.Run]; r != nil {
			r.awaited.Store(true)
			if r.stored.Load() > o.Await.Offset {
				k.tell(News{Printed: r.id})
			}
		}
	}
}

func (k *keeper) begin(a link.Assignment) {
	r := &run{ahead: a.Behind != "", id: a.Run, launch: a.Launch, fault: a.Fault, origin: a.Origin, host: k.host, settings: k.settings, warned: make(map[proc.Process]bool)}
	r.lodger = newLodger(a.Launch.Lodging)
	k.live[r.id] = r
	ctx, cancel := context.WithCancel(context.Background())
	r.interrupt = cancel
	k.workers.Go(func() { defer cancel(); k.supervise(ctx, r) })
}

func (k *keeper) knows(id string) bool {
	_, ended := k.ended[id]
	return ended || k.live[id] != nil || k.waiting[id] != nil
}

func (k *keeper) tell(n News) {
	if k.agent != nil {
		k.agent.Send(n)
	}
}

// conclude keeps a run's outcome until it is acknowledged.
func (k *keeper) conclude(o fleet.Outcome) {
	if r := k.live[o.Run]; r != nil && r.origin != nil {
		k.were[o.Run] = r.describe()
	}
	delete(k.live, o.Run)
	k.ended[o.Run] = o
	passedOn := k.passOn(o)
	k.report(o, !passedOn)
	k.retireIfIdle()
}

func (k *keeper) retireIfIdle() {
	if k.retired || k.agent != nil || len(k.live) > 0 {
		return
	}
	if len(k.children) > 0 { // strays, which may still be forking as they are killed
		proc.Sweep(func(p proc.Process) bool { return k.children[p.PID] != nil }, retryAfter)
	}
	if err := k.cgroups.Clear(); err != nil {
		slog.Warn("cannot remove cgroups", "error", err)
	}
	// If the folder has been removed, no agent can ever come for the outcomes.
	if err := k.folder.writeRecord(record{k.outcomes(), slices.Collect(maps.Values(k.were))}); err != nil && !errors.Is(err, os.ErrNotExist) {
		time.AfterFunc(retryAfter, func() { k.locked(k.retireIfIdle) })
		return
	}
	k.retired = true
	k.listener.Close()
}
