package process

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// visit finds out what has become of a keeper, and buries it if it has died.
func (b *Backend) visit(f keeper.Folder) (*mirror, error) {
	conn, hello, err := f.Attach(b.ended, func(why string) { b.stall(f, why) })
	b.resume(f)
	if err == nil {
		return newMirror(f, attached, conn, hello), nil
	} else if !errors.Is(err, keeper.ErrGone) {
		return nil, fmt.Errorf("attach to keeper %s: %w", f.ID(), err)
	}
	left, ok, err := f.Record()
	if ok {
		return newMirror(f, retired, nil, left), nil
	}
	b.cfg.Log.Warn("a keeper died, so its runs are lost", "keeper", f.ID(), "log", f.LastWords())
	if err := errors.Join(err, f.RemoveSecrets(b.site.scratchRoots), f.Bury()); err != nil {
		b.cfg.Log.Warn("cannot clean up fully after a keeper", "keeper", f.ID(), "error", err)
	}
	return newMirror(f, dead, nil, keeper.Hello{}), nil
}

// keeperTries is more than one because whatever killed a keeper may also catch its successor as it starts.
const keeperTries = 5

func (b *Backend) startKeeper() (*mirror, error) {
	f, conn, hello, err := keeper.Start(b.site.keepers, b.cfg.Keeper)
	for try := 1; errors.Is(err, keeper.ErrEndedEarly) && try < keeperTries; try++ {
		b.cfg.Log.Warn("cannot start a keeper, and tries again", "error", err)
		f, conn, hello, err = keeper.Start(b.site.keepers, b.cfg.Keeper)
	}
	if err != nil {
		return nil, fleet.Refuse(fleet.Unavailable, "cannot start a keeper: %v", err).
			Try("check that %s can be run, and that the disk under %s has room", b.cfg.Keeper[0], b.cfg.Dir)
	}
	m := newMirror(f, attached, conn, hello)
	if m.version != keeper.Version {
		conn.Close()
		f.AwaitExit()
		return nil, fleet.Refuse(fleet.Conflict, "%s has been replaced by another release", b.cfg.Keeper[0]).Try("restart the agent")
	}
	return m, nil
}

// admit adds a keeper to those that are mirrored. It becomes current if it can and no other is.
func (b *Backend) admit(m *mirror) {
	b.keepers = append(b.keepers, m)
	if m.state != attached {
		return
	}
	if b.current == nil && m.version == keeper.Version {
		b.current = m
	}
	m.send(keeper.Orders{Host: &b.site.host, Settings: b.settings})
	if b.ended.Err() != nil {
		m.conn.HangUp(time.Now().Add(closePatience))
	}
	b.followers.Go(func() { b.follow(m) })
}

// follow mirrors a keeper for as long as the connection lasts.
func (b *Backend) follow(m *mirror) {
	heard, stopPinging := b.ping(m)
	for {
		news, err := m.conn.Receive()
		if err != nil {
			break
		}
		if news.Pong {
			heard()
		}
		b.mu.Lock()
		if news.Outcome != nil {
			b.conclude(m, append(news.Earlier, *news.Outcome)...)
		}
		if changed := news.Changed; changed != nil {
			if m.live[changed.Run] = *changed; b.watcher != nil {
				b.watcher(link.FromAgent{Changed: []link.LiveRun{*changed}})
			}
		}
		b.wake(news.Printed)
		b.mu.Unlock()
	}
	stopPinging()
	m.conn.Close()

	if b.waitFor(context.Background(), b.gathered, nil) == nil && b.ended.Err() == nil {
		if err := b.replace(m); err != nil {
			b.end(err)
		}
	} else if _, retired, _ := m.folder.Record(); retired {
		m.folder.AwaitExit() // it wrote its record before it hung up
	}
}

// replace deals with a keeper whose connection has broken. Until it is done,
// the old mirror stands, and orders for that keeper are lost as if it had died later.
func (b *Backend) replace(old *mirror) error {
	m, err := b.visit(old.folder)
	if err != nil {
		return err
	}
	b.mu.Lock()
	needed := old == b.current && m.state != attached
	b.mu.Unlock()
	var successor *mirror
	if needed {
		if successor, err = b.startKeeper(); err != nil {
			return err
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.keepers = slices.DeleteFunc(b.keepers, func(m *mirror) bool { return m == old })
	if old == b.current {
		b.current = nil
	}
	if m.state == dead {
		m.live, m.ended, m.were = old.live, old.ended, old.were
		for run := range m.live {
			b.release(link.Ack{Run: run, Action: fleet.Retain})
		}
	}
	b.admit(m)
	if successor != nil {
		b.admit(successor)
	}
	for run := range old.live {
		b.wake(run)
	}
	b.forgetSettled()
	b.report(false)
	return nil
}
