package faults

import (
	"context"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/faults/check"
)

// A watcher follows the event log, and so places each commit in true time.
type watcher struct {
	cursor string
	last   check.Moment            // when its last round began
	heard  map[string]check.Moment // when each node was last reachable
	// whole is when the last round began that found every node reachable.
	whole check.Moment
}

func (l *load) startWatcher() *watcher {
	w := &watcher{cursor: client.Beginning, heard: make(map[string]check.Moment)}
	l.newUser("watcher", l.token, hasty).keep(200*time.Millisecond, w.round)
	return w
}

// round reads the nodes before the events, so that what it learns of them is older than any event of a later round.
func (w *watcher) round(u *user) {
	var began check.Moment
	nodes, err := read(u.ctx, u.caller, func(ctx context.Context, c *client.Client) ([]api.Node, error) {
		began = u.now()
		return c.Nodes(ctx)
	})
	if err != nil {
		return
	}
	events, cursor, err := readEvents(u, w.cursor)
	if err != nil {
		return // the checker tells of events that have gone
	}
	u.note(func(h *check.History) {
		for _, e := range events {
			h.Seen = append(h.Seen, check.Seen{Event: e, Span: check.Span{From: w.last, To: u.now()}, Heard: w.heard[e.Node]})
		}
		w.cursor, w.last = cursor, began
		whole := true
		for _, n := range nodes {
			if whole = whole && n.Reachable; n.Reachable {
				w.heard[n.Name] = began
			}
		}
		if whole {
			w.whole = began
		}
	})
}

func readEvents(u *user, cursor string) (events []api.Event, next string, err error) {
	for {
		page, err := read(u.ctx, u.caller, func(ctx context.Context, c *client.Client) (api.EventPage, error) {
			return c.Events(ctx, client.EventFilter{After: cursor})
		})
		if events, cursor = append(events, page.Events...), page.Next; err != nil || len(page.Events) < client.PageSize {
			return events, cursor, err
		}
	}
}
