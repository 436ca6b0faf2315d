// Package client is the Go client of ostler's native API.
//
// Every write carries an idempotency key, and is sent again if its reply is
// lost, so it takes effect once. A refusal is returned as an *api.Error, and a
// server that does not answer as an *UnreachableError.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

const (
	// retryFor is how long a write whose fate is unknown is sent again. It outlasts a restart of the server.
	retryFor = 30 * time.Second
	// longPoll is how long the server is asked to hold a request that waits for a change.
	longPoll = 20 * time.Second
	// replyTimeout tells a frozen server from a slow one.
	replyTimeout = longPoll + 25*time.Second

	firstPause, longestPause = 25 * time.Millisecond, time.Second
)

// A Client talks to one site. It is safe for concurrent use.
type Client struct {
	// OnOutage, if set, is called when a request that will be tried again first fails.
	OnOutage func(error)

	url, token string
	http       *http.Client
}

// New returns a client for the site that a profile describes.
func New(p Profile) (*Client, error) {
	tlsConfig, err := p.check()
	if err != nil {
		return nil, err
	}
	return newClient(p.URL, p.Token, tlsConfig, http.ProxyFromEnvironment), nil
}

// NewDirect returns a client that trusts whom config does, and uses no proxy.
func NewDirect(url, token string, config *tls.Config) *Client {
	return newClient(url, token, config, nil)
}

// NewWithTransport returns a client whose requests go through the given transport, which sees to their credentials.
func NewWithTransport(url string, transport http.RoundTripper) *Client {
	return &Client{url: strings.TrimRight(url, "/"), http: &http.Client{Transport: transport}}
}

func newClient(base, token string, config *tls.Config, proxy func(*http.Request) (*url.URL, error)) *Client {
	return &Client{url: strings.TrimRight(base, "/"), token: strings.TrimSpace(token), http: &http.Client{Transport: &http.Transport{
		Proxy:                 proxy,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: replyTimeout,
		MaxIdleConnsPerHost:   16,
		IdleConnTimeout:       time.Minute,
	}}}
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// An UnreachableError reports a request that got no answer.
type UnreachableError struct {
	URL string
	Err error
	// Key is set when a write may have taken effect. To send it again with this key is safe.
	Key string

	connected bool // so the request may have arrived
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("no answer from the server at %s: %s", e.URL, e.Err)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// Hint returns the remedy.
func (e *UnreachableError) Hint() string {
	switch {
	case e.Key != "":
		return "the request may have taken effect; look before you repeat it, or repeat it with the idempotency key " + e.Key
	case e.untrusted():
		return "set OSTLER_CA to the site's ca.crt, and OSTLER_URL to a name in the server's certificate"
	}
	return "start it with `ostler server` or `ostler up`, or set OSTLER_URL to where it is"
}

func (e *UnreachableError) untrusted() bool {
	var bad *tls.CertificateVerificationError
	return errors.As(e.Err, &bad)
}

type keyContext struct{}

// WithIdempotencyKey has a write made with the returned context carry the given
// key rather than a random one, so that another process can repeat it safely.
func WithIdempotencyKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, keyContext{}, key)
}

type patientContext struct{}

// Patient has reads made with the returned context wait out an outage of the
// server, however long, rather than fail.
func Patient(ctx context.Context) context.Context {
	return context.WithValue(ctx, patientContext{}, true)
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	var reply T
	err := c.retry(ctx,
		func() error { return c.send(ctx, http.MethodGet, withQuery(path, query), "", nil, &reply) },
		func(error) bool { return ctx.Value(patientContext{}) != nil })
	return reply, err
}

func write[T any](ctx context.Context, c *Client, method, path string, body any) (reply T, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return reply, err
		}
	}
	key, _ := ctx.Value(keyContext{}).(string)
	if key == "" {
		key = rand.Text()
	}
	var inDoubtSince time.Time
	err = c.retry(ctx,
		func() error { return c.send(ctx, method, path, key, payload, &reply) },
		func(err error) bool {
			var unreachable *UnreachableError
			if inDoubtSince.IsZero() {
				if errors.As(err, &unreachable) && !unreachable.connected {
					return false
				}
				inDoubtSince = time.Now()
			}
			if errors.As(err, &unreachable) {
				unreachable.Key = key
			}
			return time.Since(inDoubtSince) < retryFor
		})
	return reply, err
}

// retry calls try until it succeeds or is refused, or until again says no more.
func (c *Client) retry(ctx context.Context, try func() error, again func(error) bool) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := try()
		if !passing(err) || !again(err) {
			return err
		}
		if pause == firstPause && c.OnOutage != nil {
			c.OnOutage(err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// passing reports whether the same request may succeed later.
func passing(err error) bool {
	var unreachable *UnreachableError
	var refusal *api.Error
	return errors.As(err, &unreachable) || errors.As(err, &refusal) && refusal.Status >= http.StatusBadGateway
}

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
	// The error alone cannot tell: net/http may send a request, lose the connection, and then fail to dial another.
	connected := false
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected = true }})
	req, err := http.NewRequestWithContext(ctx, method, c.url+api.Prefix+path, payload)
	if err != nil {
		return err
	}
	req.Header = header
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	var body []byte
	if err == nil {
		defer resp.Body.Close()
		noteRestoring(ctx, resp)
		noteExpiring(ctx, resp)
		body, err = io.ReadAll(resp.Body)
	}
	if err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
			err = wrapped.Err
		}
		return &UnreachableError{URL: c.url, Err: err, connected: connected}
	}
	refusal := &api.Error{}
	switch {
	case resp.StatusCode < http.StatusMultipleChoices && decode(body, reply) == nil:
		return nil
	case json.Unmarshal(body, refusal) == nil && refusal.Code != "":
		return refusal
	}
	return &api.Error{Status: resp.StatusCode, Code: "internal",
		Message: fmt.Sprintf("%s answered %q, and not as ostler does", c.url, resp.Status), Remedy: "check OSTLER_URL, and any proxy on the way"}
}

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
