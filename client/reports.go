package client

import (
	"context"
	"net/url"

	"github.com/ostler-fleet/ostler/api"
)

// Reports lists the latest jobs that another scheduler has reported on a node, or with "" on any.
func (c *Client) Reports(ctx context.Context, node string, limit int) ([]api.Report, error) {
	return get[[]api.Report](ctx, c, "/reports", url.Values{"node": {node}, "limit": {limitOf(limit)}})
}
