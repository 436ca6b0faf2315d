package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ostler-fleet/ostler/api"
)

// Status returns the fleet at a glance. With cells, each class lists its nodes.
func (c *Client) Status(ctx context.Context, cells bool) (api.Status, error) {
	return get[api.Status](ctx, c, "/status", url.Values{"nodes": {strconv.FormatBool(cells)}})
}

// Version returns the site's version. Given an earlier one, it waits a while for that to change.
func (c *Client) Version(ctx context.Context, after string) (string, error) {
	v, err := get[api.Version](ctx, c, "/version", url.Values{"after": {after}, "wait": {longPoll.String()}})
	return v.Version, err
}

// SignInLink returns an address that signs one browser in to the dashboard, as the client's user.
func (c *Client) SignInLink(ctx context.Context) (address string, link api.SignInLink, err error) {
	link, err = write[api.SignInLink](ctx, c, http.MethodPost, "/sign-in-links", nil)
	return c.roster.shown(c.roster.url()) + link.Path, link, err
}

// Trend counts the failures in a span of time, such as "24h".
func (c *Client) Trend(ctx context.Context, span string) (api.Trend, error) {
	return get[api.Trend](ctx, c, "/failures/trend", url.Values{"span": {span}})
}

// Faults sets workloads against nodes, over a span of time.
func (c *Client) Faults(ctx context.Context, span string) (api.Faults, error) {
	return get[api.Faults](ctx, c, "/failures/faults", url.Values{"span": {span}})
}

// Suggest groups up to limit of the latest failures that have no rule of their own.
func (c *Client) Suggest(ctx context.Context, limit int) (api.Suggestions, error) {
	return get[api.Suggestions](ctx, c, "/rules/suggestions", url.Values{"limit": {strconv.Itoa(limit)}})
}

// Try says what draft rules would have made of the latest failures. It changes nothing.
func (c *Client) Try(ctx context.Context, draft api.Draft) (api.Trial, error) {
	return write[api.Trial](ctx, c, http.MethodPost, "/rules/trial", draft)
}
