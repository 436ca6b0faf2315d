package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/ostler-fleet/ostler/api"
)

// Backup streams a backup of the site to w. After an error, what w has is not one.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/backup", w)
}

func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+api.Prefix+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	if err != nil {
		return c.unanswered(ctx, err)
	}
	defer resp.Body.Close()
	if refusal := (&api.Error{}); resp.StatusCode != http.StatusOK {
		if json.NewDecoder(resp.Body).Decode(refusal) == nil && refusal.Code != "" {
			return refusal
		}
		return &api.Error{Status: resp.StatusCode, Code: "internal",
			Message: fmt.Sprintf("%s answered %q, and not as ostler does", c.url, resp.Status), Remedy: "check OSTLER_URL, and any proxy on the way"}
	}
	noteRestoring(ctx, resp)
	var body io.Reader = resp.Body
	_, err = io.Copy(w, readerFunc(func(p []byte) (int, error) {
		n, err := body.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			err = c.unanswered(ctx, err)
		}
		return n, err
	}))
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *Client) unanswered(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
		err = wrapped.Err
	}
	return &UnreachableError{URL: c.url, Err: err}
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
