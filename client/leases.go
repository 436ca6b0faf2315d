package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

// TakeLease takes whole nodes, all or none. With Wait set, the lease may come back still waiting.
func (c *Client) TakeLease(ctx context.Context, request api.LeaseRequest) (api.Lease, error) {
	return write[api.Lease](ctx, c, http.MethodPost, "/leases", request)
}

// Lease returns a lease. If it is waiting, the server holds the request for up to wait, until it is not.
func (c *Client) Lease(ctx context.Context, ref string, wait time.Duration) (api.Lease, error) {
	return get[api.Lease](ctx, c, "/leases"+segment(ref), url.Values{"wait": {min(wait, longPoll).String()}})
}

// A LeaseFilter picks leases. Fields that are not set pick all that have not ended.
type LeaseFilter struct {
	Owner string
	Ended bool // include those that have
	Limit int
}

// Leases lists leases, newest first.
func (c *Client) Leases(ctx context.Context, f LeaseFilter) iter.Seq2[api.Lease, error] {
	return pages(ctx, c, "/leases", url.Values{"owner": {f.Owner}, "ended": {strconv.FormatBool(f.Ended)}}, f.Limit,
		func(p api.LeasePage) ([]api.Lease, string) { return p.Leases, p.Next })
}

// RenewLease has a lease last longer.
func (c *Client) RenewLease(ctx context.Context, ref string, request api.Renewal) (api.Lease, error) {
	return write[api.Lease](ctx, c, http.MethodPost, "/leases"+segment(ref)+"/renew", request)
}

// ReleaseLease gives a lease's nodes back. It is safe to repeat.
func (c *Client) ReleaseLease(ctx context.Context, ref string) (api.Lease, error) {
	return write[api.Lease](ctx, c, http.MethodPost, "/leases"+segment(ref)+"/release", nil)
}

// ReleaseNodes gives some of a lease's nodes back, and it keeps the rest. It is safe to repeat.
func (c *Client) ReleaseNodes(ctx context.Context, ref string, nodes []string) (api.Lease, error) {
	return write[api.Lease](ctx, c, http.MethodPost, "/leases"+segment(ref)+"/release?nodes="+url.QueryEscape(strings.Join(nodes, ",")), nil)
}
