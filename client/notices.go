package client

import (
	"context"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

type expiringContext struct{}

// OnLeaseExpiring has every request made with the returned context call tell for each of the user's leases that is about to expire.
func OnLeaseExpiring(ctx context.Context, tell func(api.LeaseNotice)) context.Context {
	return context.WithValue(ctx, expiringContext{}, tell)
}

func noteExpiring(ctx context.Context, resp *http.Response) {
	tell, _ := ctx.Value(expiringContext{}).(func(api.LeaseNotice))
	for _, text := range resp.Header.Values(api.LeaseExpiringHeader) {
		if notice, err := api.ParseLeaseNotice(text); err == nil && tell != nil {
			tell(notice)
		}
	}
}
