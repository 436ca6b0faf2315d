package client

import (
	"context"
	"io"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// Backup streams a backup of the site to w. After an error, what w has is not one.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/backup", w)
}

// Restore says whether the site is in restore mode, and what is in doubt.
func (c *Client) Restore(ctx context.Context) (api.Restore, error) {
	return get[api.Restore](ctx, c, "/restore", nil)
}

// Decide settles one doubt, and returns it as it was.
func (c *Client) Decide(ctx context.Context, d api.Decision) (api.Doubt, error) {
	return write[api.Doubt](ctx, c, http.MethodPost, "/restore/decisions", d)
}

// FinishRestore ends restore mode, if the site is in it.
func (c *Client) FinishRestore(ctx context.Context, f api.FinishRestore) (api.Restore, error) {
	return write[api.Restore](ctx, c, http.MethodPost, "/restore/finish", f)
}

type restoringContext struct{}

// OnRestoring has requests made with the returned context call tell, unless it is nil, if the site is in restore mode.
func OnRestoring(ctx context.Context, tell func()) context.Context {
	return context.WithValue(ctx, restoringContext{}, tell)
}

func noteRestoring(ctx context.Context, resp *http.Response) {
	if tell, _ := ctx.Value(restoringContext{}).(func()); tell != nil && resp.Header.Get(api.RestoringHeader) != "" {
		tell()
	}
}
