package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// AddEvent appends an event to the log.
func (tx *Tx) AddEvent(e fleet.Event) {
	tx.Exec(`INSERT INTO events (seq, epoch, term, commit_no, at, kind, actor, work, run, node, message, category, subcategory, service, vm)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`,
		e.Seq, e.Stamp.Epoch, e.Stamp.Term, e.Stamp.Commit, e.At, e.Kind, e.Actor, e.Work, e.Run, e.Node, e.Message, e.Category, e.Subcategory, e.Service, e.VM)
}

// An EventFilter picks a page of the log.
type EventFilter struct {
	Work, Service, VM, Node, Kind, Category string
	After, Before                           int64 // Before is 0 for no bound
	Newest                                  bool  // take the last of the events that match, rather than the first
	Limit                                   int
}

// Events returns a page of events, oldest first. Each has the present epoch, whose history it has become part of.
func Events(r Reader, f EventFilter) ([]fleet.Event, error) {
	var where Where
	where.And("seq > ?", f.After)
	if f.Before > 0 {
		where.And("seq < ?", f.Before)
	}
	where.Equal("work", f.Work)
	where.Equal("service", f.Service)
	where.Equal("vm", f.VM)
	where.Equal("node", f.Node)
	where.Equal("kind", f.Kind)
	where.Equal("category", f.Category)
	order := "ASC"
	if f.Newest {
		order = "DESC"
	}
	events, err := Select(r, func(e *fleet.Event) []any {
		return []any{&e.Seq, &e.Stamp.Site, &e.Stamp.Epoch, &e.Stamp.Term, &e.Stamp.Commit, Time(&e.At),
			&e.Kind, &e.Actor, &e.Work, &e.Run, &e.Node, &e.Message, &e.Category, &e.Subcategory, &e.Service, &e.VM}
	}, fmt.Sprintf(`SELECT seq, (SELECT id FROM site), (SELECT epoch FROM site), term, commit_no, at, kind, actor, work, run, node, message, category, subcategory, service, vm
		FROM events%s ORDER BY seq %s LIMIT %d`, &where, order, f.Limit), where.Args...)
	if f.Newest {
		slices.Reverse(events)
	}
	return events, err
}

// DeleteEvents removes those of the first limit events that are older than the cutoff, and returns how many.
// It spares those that a webhook has yet to pass.
func (tx *Tx) DeleteEvents(cutoff time.Time, limit int) int {
	return int(tx.Exec(`DELETE FROM events WHERE at < $1 AND seq IN (SELECT seq FROM events ORDER BY seq LIMIT $2)
		AND NOT EXISTS (SELECT 1 FROM webhooks WHERE after_event < events.seq)`, cutoff, limit))
}
