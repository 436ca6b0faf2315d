package client

import (
	"context"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// Queues lists the queues, by name. Apply creates and updates them.
func (c *Client) Queues(ctx context.Context) ([]api.Queue, error) {
	return get[[]api.Queue](ctx, c, "/queues", nil)
}

// Queue returns one queue.
func (c *Client) Queue(ctx context.Context, name string) (api.Queue, error) {
	return get[api.Queue](ctx, c, "/queues"+segment(name), nil)
}

// RemoveQueue removes a queue that has no unfinished job.
func (c *Client) RemoveQueue(ctx context.Context, name string) (api.Removed, error) {
	return write[api.Removed](ctx, c, http.MethodDelete, "/queues"+segment(name), nil)
}
