package client

import (
	"context"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// RetryPolicies lists the retry policies, by name. Apply creates and updates them.
func (c *Client) RetryPolicies(ctx context.Context) ([]api.RetryPolicy, error) {
	return get[[]api.RetryPolicy](ctx, c, "/retry-policies", nil)
}

// RetryPolicy returns one retry policy.
func (c *Client) RetryPolicy(ctx context.Context, name string) (api.RetryPolicy, error) {
	return get[api.RetryPolicy](ctx, c, "/retry-policies"+segment(name), nil)
}

// RemoveRetryPolicy removes a retry policy, and returns it. Jobs that began with it keep it.
func (c *Client) RemoveRetryPolicy(ctx context.Context, name string) (api.RetryPolicy, error) {
	return write[api.RetryPolicy](ctx, c, http.MethodDelete, "/retry-policies"+segment(name), nil)
}
