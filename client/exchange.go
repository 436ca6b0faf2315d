package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"

	"github.com/ostler-fleet/ostler/api"
)

func (c *Client) send(ctx context.Context, method, path, key string, payload []byte, reply any) error {
	header := make(http.Header)
	if payload != nil {
		header.Set("Content-Type", "application/json")
	}
	if key != "" {
		header.Set(api.IdempotencyKey, key)
	}
	return c.exchange(ctx, method, path, header, bytes.NewReader(payload), reply)
}

func (c *Client) exchange(ctx context.Context, method, path string, header http.Header, payload io.Reader, reply any) error {
	return c.do(ctx, method, path, header, payload, func(body io.Reader) error {
		text, err := io.ReadAll(body)
		if err == nil && decode(text, reply) != nil {
			return errForeign
		}
		return err
	})
}

var errForeign = errors.New("the reply is not ostler's")

// do makes one request of the server that is thought to lead, and gives read the body of a success.
func (c *Client) do(ctx context.Context, method, path string, header http.Header, payload io.Reader, read func(io.Reader) error) error {
	base := c.roster.url()
	watched, stop := c.watch(ctx, base)
	defer stop()
	// The error alone cannot tell: net/http may send a request, lose the connection, and then fail to dial another.
	connected := false
	watched = httptrace.WithClientTrace(watched, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected = true }})
	unanswered := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		} else if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		shown := c.roster.shown(base)
		if shown == c.roster.loopback && isStranger(err) {
			err = errNotTheServer
		}
		return &UnreachableError{URL: shown, Err: err, connected: connected}
	}
	req, err := http.NewRequestWithContext(watched, method, base+api.Prefix+path, payload)
	if err != nil {
		return err
	}
	req.Header = header
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req) //nolint:bodyclose // it is, below; the closure hides that
	if err != nil {
		return unanswered(err)
	}
	defer resp.Body.Close()
	c.noteServers(resp)
	noteRestoring(ctx, resp)
	noteExpiring(ctx, resp)
	noteGuessedJob(ctx, resp)
	body := readerFunc(func(p []byte) (int, error) {
		n, err := resp.Body.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			err = unanswered(err)
		}
		return n, err
	})
	if resp.StatusCode >= http.StatusMultipleChoices {
		read = refusalIn
	}
	if err = read(body); errors.Is(err, errForeign) {
		return &api.Error{Status: resp.StatusCode, Code: foreignCode,
			Message: fmt.Sprintf("%s answered %q, and not as ostler does", base, resp.Status), Remedy: "check OSTLER_URL, and any proxy on the way"}
	}
	return err
}

func refusalIn(body io.Reader) error {
	text, err := io.ReadAll(body)
	if refusal := (&api.Error{}); err == nil && json.Unmarshal(text, refusal) == nil && refusal.Code != "" {
		return refusal
	}
	return cmp.Or(err, errForeign)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// A verbatim is a reply that is not JSON.
type verbatim []byte

func decode(body []byte, reply any) error {
	if raw, ok := reply.(*verbatim); ok {
		*raw = body
		return nil
	}
	return json.Unmarshal(body, reply)
}

// withQuery leaves out the parameters that are empty.
func withQuery(path string, query url.Values) string {
	for name := range query {
		if query.Get(name) == "" {
			delete(query, name)
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// segment makes text one segment of a path. Dots are escaped too, or ".." would mean the parent.
func segment(text string) string {
	return "/" + strings.ReplaceAll(url.PathEscape(text), ".", "%2E")
}
