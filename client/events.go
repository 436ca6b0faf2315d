package client

import (
	"context"
	"net/url"

	"github.com/ostler-fleet/ostler/api"
)

// An EventFilter picks a page of events. Fields that are not set pick all.
type EventFilter struct {
	Job, Service, VM, Node, Kind, Category string
	// After is a cursor, or Beginning. Without it, the page holds the newest events.
	After string
	// Before is a cursor. Only events that came before it are read.
	Before string
	Limit  int
	// Wait has the server wait a while for an event when there is none after the cursor.
	Wait bool
}

// Beginning is the cursor before the first event.
const Beginning = "0"

// Events returns a page of the event log.
func (c *Client) Events(ctx context.Context, f EventFilter) (api.EventPage, error) {
	query := url.Values{"job": {f.Job}, "service": {f.Service}, "vm": {f.VM}, "node": {f.Node}, "kind": {f.Kind}, "category": {f.Category}, "after": {f.After}, "before": {f.Before}, "limit": {limitOf(f.Limit)}}
	if f.Wait {
		query.Set("wait", longPoll.String())
	}
	return get[api.EventPage](ctx, c, "/events", query)
}
