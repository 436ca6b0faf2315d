package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

const eventsShown, timelineShown = 100, 25

// timeline returns the latest events, newest first.
func timeline(v *visit, f client.EventFilter) ([]api.Event, error) {
	f.Limit = cmp.Or(f.Limit, timelineShown)
	page, err := v.api.Events(v.ctx(), f)
	slices.Reverse(page.Events)
	return page.Events, err
}

type eventsView struct {
	Filter client.EventFilter
	Events []api.Event
	Next   string
}

func eventsPage(v *visit) (_ renderer, err error) {
	view := eventsView{Filter: client.EventFilter{
		Kind: v.param("kind"), Category: v.param("category"), Node: v.param("node"), Job: v.param("job"), Service: v.param("service"), VM: v.param("vm"), Before: v.param("after"), Limit: eventsShown,
	}}
	if view.Events, err = timeline(v, view.Filter); len(view.Events) == eventsShown {
		view.Next = view.Events[eventsShown-1].Cursor
	}
	if refusal, refused := errors.AsType[*api.Error](err); refused && refusal.Status == http.StatusNotFound { // no such job, so no events
		err = nil
	}
	return show("events", "events", "Events", view), err
}
