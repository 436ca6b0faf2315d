package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ostler-fleet/ostler/api"
)

// ExactJob is Job for a caller who will act on the result. It never takes a bare name for another user's job.
func (c *Client) ExactJob(ctx context.Context, ref string) (api.Job, error) {
	return get[api.Job](ctx, c, "/jobs"+segment(ref), url.Values{"exact": {"true"}})
}

type guessedJobContext struct{}

// OnGuessedJob has every request made with the returned context call tell, with USER/NAME, if it gave a bare
// name and got another user's job. That happens only to an admin or a viewer who reads, and has no job of that name.
func OnGuessedJob(ctx context.Context, tell func(fullName string)) context.Context {
	return context.WithValue(ctx, guessedJobContext{}, tell)
}

func noteGuessedJob(ctx context.Context, resp *http.Response) {
	tell, _ := ctx.Value(guessedJobContext{}).(func(string))
	fullName, err := url.QueryUnescape(resp.Header.Get(api.GuessedJobHeader))
	if tell != nil && err == nil && fullName != "" {
		tell(fullName)
	}
}
