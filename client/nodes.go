package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/api"
)

// A NodeFilter picks nodes and orders them. The zero value gives all, by name.
type NodeFilter struct {
	ResourceClass string
	Sort          string // name, state or resource_class
}

// FindNodes lists the nodes that a filter picks.
func (c *Client) FindNodes(ctx context.Context, f NodeFilter) ([]api.Node, error) {
	return get[[]api.Node](ctx, c, "/nodes", url.Values{"resource_class": {f.ResourceClass}, "sort": {f.Sort}})
}

// AddNode adds a node, which needs no agent.
func (c *Client) AddNode(ctx context.Context, entry api.NodeEntry) (api.Node, error) {
	return write[api.Node](ctx, c, http.MethodPost, "/nodes", entry)
}

// SetNode changes part of what is said of a node.
func (c *Client) SetNode(ctx context.Context, name string, change api.NodeChange) (api.Node, error) {
	return write[api.Node](ctx, c, http.MethodPatch, "/nodes"+segment(name), change)
}

// ImportNodes adds or changes many nodes, all or none.
func (c *Client) ImportNodes(ctx context.Context, request api.Import) ([]api.Applied, error) {
	return write[[]api.Applied](ctx, c, http.MethodPatch, "/nodes", request)
}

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

// BringUp lifts a node's only hold, and starts its evidence afresh. It is refused if the node has several; see Lift.
func (c *Client) BringUp(ctx context.Context, name string) (api.Node, error) {
	return c.Lift(ctx, name, api.Lift{})
}

// Provide is BringUp, and also makes a node that is only enrolled available.
func (c *Client) Provide(ctx context.Context, name string) (api.Node, error) {
	return c.Lift(ctx, name, api.Lift{Provide: true})
}

// Lift lifts the chosen holds of a node.
func (c *Client) Lift(ctx context.Context, name string, which api.Lift) (api.Node, error) {
	query := url.Values{
		"all": {strconv.FormatBool(which.All)}, "reason": {which.Reason}, "holds": {strings.Join(which.Holds, ",")},
		"shown": {strconv.FormatBool(which.Shown)}, "provide": {strconv.FormatBool(which.Provide)},
	}
	return write[api.Node](ctx, c, http.MethodPost, withQuery("/nodes"+segment(name)+"/up", query), nil)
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

// ExportNodes returns what admins have said of each node, without passwords.
func (c *Client) ExportNodes(ctx context.Context) ([]api.NodeSpec, error) {
	return get[[]api.NodeSpec](ctx, c, "/inventory", nil)
}
