package client

import (
	"context"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, request api.TokenRequest) (api.NewToken, error) {
	return write[api.NewToken](ctx, c, http.MethodPost, "/tokens", request)
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	return get[[]api.Token](ctx, c, "/tokens", nil)
}

// RevokeToken revokes the token whose id starts with ref.
func (c *Client) RevokeToken(ctx context.Context, ref string) (api.Token, error) {
	return write[api.Token](ctx, c, http.MethodDelete, "/tokens"+segment(ref), nil)
}

// Self returns the client's own token, without its secret.
func (c *Client) Self(ctx context.Context) (api.Token, error) {
	return get[api.Token](ctx, c, "/self", nil)
}
