package client

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
)

// ExportNodes returns what admins have said of each node, without passwords.
func (c *Client) ExportNodes(ctx context.Context) ([]api.NodeSpec, error) {
	return get[[]api.NodeSpec](ctx, c, "/inventory", nil)
}
