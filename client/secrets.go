package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ostler-fleet/ostler/api"
)

// Secrets lists the secrets that the user's work may take, or for an admin all of them.
func (c *Client) Secrets(ctx context.Context) ([]api.Secret, error) {
	return get[[]api.Secret](ctx, c, "/secrets", nil)
}

// SetSecret gives one of the user's own secrets a value, and makes it if it is new.
func (c *Client) SetSecret(ctx context.Context, name string, value api.SecretValue) (api.Secret, error) {
	return write[api.Secret](ctx, c, http.MethodPut, "/secrets"+segment(name), value)
}

// ShareSecret says afresh whose work may take one of the user's own secrets.
func (c *Client) ShareSecret(ctx context.Context, name string, sharing api.Sharing) (api.Secret, error) {
	return write[api.Secret](ctx, c, http.MethodPut, "/secrets"+segment(name)+"/sharing", sharing)
}

// RemoveSecret removes a secret that no unfinished work takes. With no owner, it is the user's own.
func (c *Client) RemoveSecret(ctx context.Context, owner, name string) (api.Secret, error) {
	return write[api.Secret](ctx, c, http.MethodDelete, withQuery("/secrets"+segment(name), url.Values{"owner": {owner}}), nil)
}

// ResetSecretKey gives up a key that is lost, and returns the secrets that must be set again.
func (c *Client) ResetSecretKey(ctx context.Context) ([]api.Secret, error) {
	return write[[]api.Secret](ctx, c, http.MethodPost, "/secret-key/reset", nil)
}
