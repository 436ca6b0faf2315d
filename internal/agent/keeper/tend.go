package keeper

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// firstLook is the first pause between readiness checks. It doubles up to their interval.
	firstLook = 25 * time.Millisecond
	// reloadAge gives a new process time to set up its handler before it is signalled.
	reloadAge = time.Second
	// reloadTimeout bounds a reload command.
	reloadTimeout = time.Minute
)

// tend looks after an instance that has started, until stop is called. The
// keeper does so, rather than the agent, so that checks go on while that is away.
func (k *keeper) tend(r *run, c command) (stop func()) {
	if r.lodger == nil {
		return func() {}
	}
	k.setStatus(r, r.lodger.Readiness == nil)
	ctx, cancel := context.WithCancel(context.Background())
	ready, told := make(chan struct{}), make(chan struct{}, 1)
	var tasks sync.WaitGroup
	tasks.Go(func() {
		if k.awaitReadiness(ctx, r, c) {
			close(ready)
			k.watchLiveness(ctx, r, c)
		}
	})
	tasks.Go(func() { r.keepRegistry(ctx, told) })
	tasks.Go(func() {
		for up := pause(ctx, reloadAge) && receive(ctx, ready); up && receive(ctx, told); {
			k.reload(ctx, r, c)
		}
	})
	return func() { cancel(); tasks.Wait() }
}

func receive[T any](ctx context.Context, from <-chan T) bool {
	select {
	case <-from:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func pause(ctx context.Context, d time.Duration) bool { return receive(ctx, time.After(d)) }

func (k *keeper) setStatus(r *run, ready bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	l := r.lodger
	l.status = &fleet.Status{PID: r.pid, Data: l.data, Ports: l.ports, Ready: ready}
	if r.phase == running && !r.fate.exited {
		k.tell(News{Changed: new(r.describe())})
	}
}

func (k *keeper) awaitReadiness(ctx context.Context, r *run, c command) bool {
	check := r.lodger.Readiness
	if check == nil {
		return true
	}
	deadline := time.Now().Add(check.Within)
	for wait := min(firstLook, check.Interval); pause(ctx, min(wait, time.Until(deadline))); wait = min(2*wait, check.Interval) {
		err := k.check(ctx, r, c, check)
		switch {
		case err == nil:
			k.setStatus(r, true)
			return true
		case time.Now().After(deadline):
			k.condemn(r, fleet.ReasonNotReady, fmt.Sprintf("the instance was not ready within %s: %s", fleet.FormatDuration(check.Within), err))
			return false
		}
	}
	return false
}

func (k *keeper) watchLiveness(ctx context.Context, r *run, c command) {
	check := r.lodger.Liveness
	for failures := 0; check != nil && pause(ctx, check.Interval); {
		err := k.check(ctx, r, c, check)
		if failures++; err == nil {
			failures = 0
		} else if failures >= check.Failures {
			k.condemn(r, fleet.ReasonUnhealthy, fmt.Sprintf("the instance failed its liveness check (%d in a row): %s", failures, err))
			return
		}
	}
}

// condemn ends an instance that a check has found wanting, unless it is ending anyway.
func (k *keeper) condemn(r *run, reason, why string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.reap(); r.phase == running {
		r.fate.unfit, r.fate.why = reason, why
		k.enter(r, terminating)
		k.reap()
	}
}

// keepRegistry writes each bulletin, and only then passes on any notice that came with it.
func (r *run) keepRegistry(ctx context.Context, told chan<- struct{}) {
	written, latest := r.lodger.Bulletin, r.lodger.Bulletin
	var again <-chan time.Time
	for {
		select {
		case latest = <-r.lodger.posted:
		case <-again:
		case <-ctx.Done():
			return
		}
		if latest == written {
			continue
		}
		if err := writeBulletin(r.scratch, latest); err != nil {
			again = time.After(retryAfter)
			continue
		}
		if latest.Notices != written.Notices { // a restored server counts on from an older number
			select {
			case told <- struct{}{}:
			default:
			}
		}
		written = latest
	}
}

func (k *keeper) reload(ctx context.Context, r *run, c command) {
	how := r.lodger.Reload
	if len(how.Command) > 0 {
		if err := k.runErrand(ctx, r, c, how.Command, reloadTimeout); err != nil && ctx.Err() == nil {
			slog.Warn("an instance's reload command failed", "run", r.id, "error", err)
		}
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	// A signal that the process does not handle would kill it.
	if signal := unix.SignalNum(how.Signal); signal != 0 && r.phase == running && r.pid != 0 && proc.Catches(r.pid, signal) {
		_ = unix.Kill(r.pid, signal)
	}
}
