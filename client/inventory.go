package client

import (
	"context"
	"net/http"
	"net/url"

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
