package client

import (
	"context"
	"net/url"

	"github.com/ostler-fleet/ostler/api"
)

// Workloads lists up to limit of those that guards have seen, those with the most failures first.
func (c *Client) Workloads(ctx context.Context, limit int) ([]api.Workload, error) {
	return get[[]api.Workload](ctx, c, "/workloads", url.Values{"limit": {limitOf(limit)}})
}

// WorkloadFailures lists up to limit of a workload's failures, newest first.
func (c *Client) WorkloadFailures(ctx context.Context, name string, limit int) ([]api.Run, error) {
	return get[[]api.Run](ctx, c, "/workloads/failures", url.Values{"workload": {name}, "limit": {limitOf(limit)}})
}
