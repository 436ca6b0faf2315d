package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

// Reimage begins to reimage a node.
func (c *Client) Reimage(ctx context.Context, node string, request api.Reimage) (api.Operation, error) {
	return write[api.Operation](ctx, c, http.MethodPost, "/nodes"+segment(node)+"/reimage", request)
}

// Power begins to switch a node's power, or to read it.
func (c *Client) Power(ctx context.Context, node, action string) (api.Operation, error) {
	return write[api.Operation](ctx, c, http.MethodPost, "/nodes"+segment(node)+"/power", api.PowerRequest{Action: action})
}

// Operation returns an operation once it has ended, or as it is after the wait.
func (c *Client) Operation(ctx context.Context, id string, wait time.Duration) (api.Operation, error) {
	return get[api.Operation](ctx, c, "/operations"+segment(id), url.Values{"wait": {min(wait, longPoll).String()}})
}

// FreeNode stops the operations against a node, and vouches that those on silent runners have ended.
// Only with force does it stop a step on a runner that answers.
func (c *Client) FreeNode(ctx context.Context, name string, force bool) (api.Node, error) {
	return write[api.Node](ctx, c, http.MethodPost, "/nodes"+segment(name)+"/free?force="+strconv.FormatBool(force), nil)
}
