package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ostler-fleet/ostler/api"
)

// Nodes lists the nodes, by name.
func (c *Client) Nodes(ctx context.Context) ([]api.Node, error) {
	return c.FindNodes(ctx, NodeFilter{})
}

// Node returns a node with what runs on it.
func (c *Client) Node(ctx context.Context, name string) (api.NodeDetail, error) {
	return get[api.NodeDetail](ctx, c, "/nodes"+segment(name), nil)
}

// MarkDown places a hold on a node.
func (c *Client) MarkDown(ctx context.Context, name, reason string) (api.Node, error) {
	return write[api.Node](ctx, c, http.MethodPost, "/nodes"+segment(name)+"/down", api.HoldRequest{Reason: reason})
}

// Drain places a hold on a node, and has its services' instances move.
func (c *Client) Drain(ctx context.Context, name, reason string) (api.Node, error) {
	return write[api.Node](ctx, c, http.MethodPost, "/nodes"+segment(name)+"/down", api.HoldRequest{Reason: reason, Drain: true})
}

// BringUp lifts all of a node's holds.
func (c *Client) BringUp(ctx context.Context, name string) (api.Node, error) {
	return write[api.Node](ctx, c, http.MethodPost, "/nodes"+segment(name)+"/up", nil)
}

// RevokeNode revokes a node's certificate, and keeps the node.
func (c *Client) RevokeNode(ctx context.Context, name string) (api.Node, error) {
	return write[api.Node](ctx, c, http.MethodPost, "/nodes"+segment(name)+"/revoke", nil)
}

// RemoveNode forgets a node and revokes its certificate. With force, it ends the node's open runs.
func (c *Client) RemoveNode(ctx context.Context, name string, force bool) (api.Removed, error) {
	return write[api.Removed](ctx, c, http.MethodDelete, "/nodes"+segment(name)+"?force="+strconv.FormatBool(force), nil)
}

// Enrol exchanges the client's join token for an agent's certificate.
func (c *Client) Enrol(ctx context.Context, request api.Enrolment) (api.Enrolled, error) {
	return write[api.Enrolled](ctx, c, http.MethodPost, "/agents", request)
}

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
	if f.Limit <= 0 || f.Limit > PageSize {
		f.Limit = PageSize
	}
	query := url.Values{"job": {f.Job}, "service": {f.Service}, "vm": {f.VM}, "node": {f.Node}, "kind": {f.Kind}, "category": {f.Category}, "after": {f.After}, "before": {f.Before}, "limit": {strconv.Itoa(f.Limit)}}
	if f.Wait {
		query.Set("wait", longPoll.String())
	}
	return get[api.EventPage](ctx, c, "/events", query)
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, request api.TokenRequest) (api.NewToken, error) {
	return write[api.NewToken](ctx, c, http.MethodPost, "/tokens", request)
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	return get[[]api.Token](ctx, c, "/tokens", nil)
}

// RevokeToken revokes the token whose id starts with ref.
func (c *Client) RevokeToken(ctx context.Context, ref string) (api.Token, error) {
	return write[api.Token](ctx, c, http.MethodDelete, "/tokens"+segment(ref), nil)
}

// Config returns the settings file that is in force.
func (c *Client) Config(ctx context.Context) (api.Config, error) {
	return get[api.Config](ctx, c, "/config", nil)
}

// Reload puts new settings in force. A bad file leaves the old ones.
func (c *Client) Reload(ctx context.Context, request api.Reload) (api.Reloaded, error) {
	return write[api.Reloaded](ctx, c, http.MethodPost, "/config/reload", request)
}
