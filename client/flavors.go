package client

import (
	"context"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// Flavors lists the flavors, by name. Apply creates and updates them.
func (c *Client) Flavors(ctx context.Context) ([]api.Flavor, error) {
	return get[[]api.Flavor](ctx, c, "/flavors", nil)
}

// Flavor returns a flavor, the nodes that match it, and why the others do not.
func (c *Client) Flavor(ctx context.Context, name string) (api.FlavorDetail, error) {
	return get[api.FlavorDetail](ctx, c, "/flavors"+segment(name), nil)
}

// RemoveFlavor removes a flavor. Work that has asked for it keeps its own copy.
func (c *Client) RemoveFlavor(ctx context.Context, name string) (api.Removed, error) {
	return write[api.Removed](ctx, c, http.MethodDelete, "/flavors"+segment(name), nil)
}
