// Package client is the Go client of ostler's native API.
//
// Every write carries an idempotency key, and is sent again if its reply is
// lost, so it takes effect once. A refusal is returned as an *api.Error, and a
// server that does not answer as an *UnreachableError.
package client

import (
	"bytes"
	"cmp"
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

	doubtRemedy  = "the request may have taken effect; look before you repeat it, or repeat it with the idempotency key "
	foreignCode  = "internal"
	maxRedirects = 10
)

// A Client talks to one site. It is safe for concurrent use.
type Client struct {
	// OnOutage, if set, is called when a request that will be tried again first fails.
	OnOutage func(error)

	// OnServers, if set, is called with a profile's SiteID and Servers when they change, perhaps from several goroutines.
	OnServers func(siteID string, servers []string)

	roster roster
	token  string
	http   *http.Client
}

// New returns a client for the site that a profile describes.
func New(p Profile) (*Client, error) {
	tlsConfig, err := p.check()
	if err != nil {
		return nil, err
	}
	c := newClient(p.URL, p.Token, tlsConfig, http.ProxyFromEnvironment)
	c.roster.plain = strings.HasPrefix(p.URL, "http:") && tlsConfig.RootCAs == nil
	c.roster.learn(p.SiteID, strings.Join(p.Servers, ","))
	c.roster.header = "" // so that OnServers hears of the first that a server gives
	return c, nil
}

// NewDirect returns a client that trusts whom config does, and uses no proxy.
func NewDirect(url, token string, config *tls.Config) *Client {
	return newClient(url, token, config, nil)
}

// NewWithTransport returns a client whose requests go through the given transport, which sees to their credentials.
func NewWithTransport(url string, transport http.RoundTripper) *Client {
	url = strings.TrimRight(url, "/")
	return &Client{roster: roster{given: url, current: url}, http: &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Response.Header.Get(api.ServersHeader) != "" && next.Response.StatusCode == http.StatusTemporaryRedirect || len(via) >= maxRedirects {
			return http.ErrUseLastResponse // a standby's, which would be followed without the token
		}
		return nil
	}}}
}

func newClient(base, token string, config *tls.Config, proxy func(*http.Request) (*url.URL, error)) *Client {
	c := NewWithTransport(base, &http.Transport{
		Proxy:                 proxy,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: replyTimeout,
		MaxIdleConnsPerHost:   16,
		IdleConnTimeout:       time.Minute,
	})
	c.token = strings.TrimSpace(token)
	return c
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
		return doubtRemedy + e.Key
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
	var failingSince time.Time
	var inDoubt bool
	err = c.retry(ctx,
		func() error { return c.send(ctx, method, path, key, payload, &reply) },
		func(err error) bool {
			unreachable, _ := errors.AsType[*UnreachableError](err)
			refusal, _ := errors.AsType[*api.Error](err)
			if unreachable != nil && !unreachable.connected && failingSince.IsZero() {
				return false
			}
			// What is not ostler's is a proxy's, which cannot know.
			inDoubt = inDoubt || unreachable != nil && unreachable.connected || refusal != nil && (refusal.InDoubt || refusal.Code == foreignCode)
			if inDoubt && unreachable != nil {
				unreachable.Key = key
			} else if inDoubt && refusal != nil {
				refusal.InDoubt, refusal.Remedy = true, doubtRemedy+key
			}
			failingSince = cmp.Or(failingSince, time.Now())
			return time.Since(failingSince) < retryFor
		})
	return reply, err
}

// retry calls try until it succeeds or is refused, or until again says no more and no other server is about to lead.
func (c *Client) retry(ctx context.Context, try func() error, again func(error) bool) error {
	var giveUp time.Time
	var lastLeader string
	for pause, told := firstPause, false; ; pause = min(2*pause, longestPause) {
		asked := c.roster.url()
		err := try()
		if !passing(err) {
			return err
		}
		giveUp = cmp.Or(giveUp, time.Now().Add(retryFor))
		leader, answered := c.seek(ctx, c.roster.all())
		changing := answered && (leader == "" || leader != lastLeader)
		refusal, _ := errors.AsType[*api.Error](err)
		busy := refusal != nil && refusal.Status == http.StatusTooManyRequests
		insisting := again(err) || busy && time.Now().Before(giveUp)
		if lastLeader = leader; !insisting && (!changing || time.Now().After(giveUp)) {
			return err
		}
		if leader != "" && leader != asked {
			pause = firstPause / 2
		} else if !told && c.OnOutage != nil && (insisting || leader == "") {
			told = true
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
	return errors.As(err, &unreachable) || errors.As(err, &refusal) && (refusal.Status >= http.StatusBadGateway || refusal.Status == http.StatusTooManyRequests || refusal.Code == api.CodeNotLeader)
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
		return &UnreachableError{URL: base, Err: err, connected: connected}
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

// download streams a reply to w. It turns to another server only until the first byte has come.
func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	var cut error
	err := c.retry(ctx, func() error {
		return c.do(ctx, http.MethodGet, path, make(http.Header), nil, func(body io.Reader) error { _, cut = io.Copy(w, body); return nil })
	}, func(error) bool { return false })
	return cmp.Or(err, cut)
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
