package hypervisor

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A migration is this node's end of one, between its steps.
type migration struct {
	Migration
	operation string
	next      fleet.Verb
}

func (w *work) migrate(ctx context.Context) error {
	m, err := w.migration(ctx)
	if err != nil {
		return err
	}
	m.next = ""
	switch baton := w.call.Baton; w.call.Verb {
	case fleet.MigrateBegin:
		w.reply.Baton, err = m.Begin(ctx)
		m.next = fleet.MigratePerform
	case fleet.MigratePrepare:
		w.reply.Baton, err = m.Prepare(ctx, baton)
		m.next = fleet.MigrateFinish
	case fleet.MigratePerform:
		w.reply.Baton, err = m.Perform(ctx, baton)
		m.next = fleet.MigrateConfirm
	case fleet.MigrateFinish:
		w.reply.Baton, err = m.Finish(ctx, baton)
	default:
		err = m.Confirm(ctx, baton)
	}
	w.conn.mu.Lock()
	w.conn.migrations[w.m.ID] = m
	w.conn.mu.Unlock()
	if err != nil || m.next == "" {
		w.conn.endMigration(w.m.ID)
	}
	return err
}

// migration opens the end that the call is the first step of, or returns the one that it is the next step of.
func (w *work) migration(ctx context.Context) (m migration, err error) {
	operation, open := w.call.Operation, w.transport.Dial
	switch w.call.Verb {
	case fleet.MigrateBegin:
	case fleet.MigratePrepare:
		open = w.transport.Accept
	default:
		w.conn.mu.Lock()
		defer w.conn.mu.Unlock()
		if m = w.conn.migrations[w.m.ID]; m.operation != operation || m.next != w.call.Verb {
			return m, fmt.Errorf("no migration of %s is waiting for %s", w.m.Name, w.call.Verb)
		}
		return m, nil
	}
	if w.m.Adopted {
		return m, errors.New("an adopted guest cannot migrate, since its disks are not in ostler's folder")
	}
	if err := w.fence(ctx); err != nil {
		return m, err
	}
	m.operation = operation
	m.Migration, err = w.conn.Migrate(ctx, w.m, w.call.Paused, func(ctx context.Context, stream string) (io.ReadWriteCloser, error) {
		return open(ctx, operation, stream)
	})
	return m, err
}

func (c *connection) endMigration(guest string) {
	c.mu.Lock()
	m, open := c.migrations[guest]
	delete(c.migrations, guest)
	c.mu.Unlock()
	if open {
		m.Close()
	}
}
