package client

import (
	"context"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// Config returns the settings file that is in force.
func (c *Client) Config(ctx context.Context) (api.Config, error) {
	return get[api.Config](ctx, c, "/config", nil)
}

// Reload puts new settings in force. A bad file leaves the old ones.
func (c *Client) Reload(ctx context.Context, request api.Reload) (api.Reloaded, error) {
	return write[api.Reloaded](ctx, c, http.MethodPost, "/config/reload", request)
}
