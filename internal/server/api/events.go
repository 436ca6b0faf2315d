package api

import (
	"context"
	"fmt"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

func (h *handler) eventRoutes() {
	route(h, operation{"list-events", "GET /events", fleet.RoleViewer, "Read the event log, or wait for more of it"}, h.listEvents)
}

// About is the parameters that pick events.
type About struct {
	Job      string `query:"job"`
	Service  string `query:"service"`
	VM       string `query:"vm"`
	Node     string `query:"node"`
	Kind     string `query:"kind"`
	Category string `query:"category" doc:"Of a failure."`
}

func (h *handler) eventFilter(ctx context.Context, c caller, in About, limit int) (store.EventFilter, error) {
	filter := store.EventFilter{Service: in.Service, VM: in.VM, Node: in.Node, Kind: in.Kind, Category: in.Category, Limit: limit}
	if in.Job == "" {
		return filter, nil
	}
	j, err := h.findJob(ctx, c, in.Job)
	filter.Work = j.ID
	return filter, err
}

type eventQuery struct {
	After  string `query:"after" doc:"A cursor, or 0 for the beginning. Without it, the page holds the newest events."`
	Before string `query:"before" doc:"A cursor. Only events that came before it."`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	About
	Waiting
}

func (h *handler) listEvents(ctx context.Context, c caller, in *eventQuery) (api.EventPage, error) {
	filter, err := h.eventFilter(ctx, c, in.About, in.Limit)
	if err != nil {
		return api.EventPage{}, err
	}
	after := in.After
	return await(ctx, h, control.TopicEvents, in.Waiting, func() (api.EventPage, bool, error) {
		page, err := read(ctx, h, func(r store.Reader) (api.EventPage, error) { return eventPage(r, filter, after, in.Before) })
		after = page.Next
		return page, len(page.Events) > 0, err
	})
}

func eventPage(r store.Reader, filter store.EventFilter, after, before string) (page api.EventPage, err error) {
	head, err := store.ReadHead(r)
	if err != nil {
		return page, err
	}
	if filter.Newest = after == ""; !filter.Newest {
		if filter.After, err = parseCursor(after, head); err != nil {
			return page, err
		}
	}
	if before != "" {
		if filter.Before, err = parseCursor(before, head); err != nil {
			return page, err
		}
	}
	events, err := store.Events(r, filter)
	page = api.EventPage{Events: each(events, presentEvent), Next: cursor(head.Stamp, head.LastEvent)}
	if !filter.Newest && len(events) == filter.Limit {
		page.Next = page.Events[len(events)-1].Cursor
	}
	return page, err
}

func presentEvent(e fleet.Event) api.Event {
	return api.Event{
		Cursor: cursor(e.Stamp, e.Seq), At: e.At, Kind: e.Kind, Actor: e.Actor, Job: e.Work, Service: e.Service, VM: e.VM, Run: e.Run, Node: e.Node,
		Message: e.Message, Category: e.Category, Subcategory: e.Subcategory,
	}
}

func cursor(s fleet.Stamp, seq int64) string {
	return fmt.Sprintf("%s-%s-%d-%d-%d", s.Site, s.Epoch, s.Term, s.Commit, seq)
}

// parseCursor refuses a cursor from another history, where the same number is another event.
func parseCursor(text string, head store.Head) (seq int64, err error) {
	if text == "0" {
		return 0, nil
	}
	var s fleet.Stamp
	if _, err := fmt.Sscan(strings.ReplaceAll(text, "-", " "), &s.Site, &s.Epoch, &s.Term, &s.Commit, &seq); err != nil {
		return 0, fleet.Refuse(fleet.Invalid, "%.80q is not an event's cursor", text).Try("give one that an event had, or 0 for the beginning")
	}
	if s.Site != head.Stamp.Site || s.Epoch != head.Stamp.Epoch || head.Stamp.Before(s) {
		return 0, fleet.Refuse(fleet.Conflict, "the cursor is from another site, or from history that this one no longer has").Try("start again from 0, the beginning")
	}
	return seq, nil
}
