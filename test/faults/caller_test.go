package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

// How long a caller waits for an answer. A hasty one leaves requests on their way. A patient one leaves it to
// the Go client to find a new leader. A stubborn one is like curl, and is still there when a frozen leader wakes.
const hasty, patient, stubborn = 1500 * time.Millisecond, 15 * time.Second, 20 * time.Second

// An unaware transport keeps the Go client from learning of other servers.
type unaware struct {
	*http.Transport
	token string
}

func (u unaware) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+u.token)
	resp, err := u.Transport.RoundTrip(r)
	if err == nil {
		resp.Header.Del(api.ServersHeader)
	}
	return resp, err
}

// A caller is one client of the site.
type caller struct {
	site     *site
	patience time.Duration
	clients  []*client.Client // one that starts from each server
	turn     int
}

type request func(context.Context, *client.Client) error

func (s *site) newCaller(token string, patience time.Duration) *caller {
	c := &caller{site: s, patience: patience}
	for _, m := range s.servers {
		one, err := client.New(client.Profile{URL: "http://" + m.advertised, Token: token})
		must(s.t, err)
		if patience == stubborn {
			one = client.NewWithTransport("http://"+m.advertised, unaware{new(http.Transport), token})
		}
		s.t.Cleanup(one.Close)
		c.clients = append(c.clients, one)
	}
	return c
}

// insist repeats each request, under a key of its own, until it is answered. It stops at a refusal, or when ctx ends.
func (c *caller) insist(ctx context.Context, requests ...request) error {
	for _, r := range requests {
		if err := c.repeat(client.WithIdempotencyKey(ctx, rand.Text()), r); err != nil {
			return err
		}
	}
	return nil
}

func (c *caller) repeat(ctx context.Context, r request) error {
	var sent atomic.Int32 // by the client's own retries too
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Add(1) }})
	for ; ; pause(ctx, 50*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, c.patience)
		err := r(attempt, c.clients[c.turn%len(c.clients)])
		cancel()
		switch refusal, answered := errors.AsType[*api.Error](err); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !answered || slices.Contains(tryAgain, refusal.Status):
			c.turn++
		case refusal.Status >= http.StatusInternalServerError:
			c.site.trouble("a request got %d, which does not say to try again: %s", refusal.Status, refusal.Message)
		case refusal.Status == http.StatusConflict && sent.Load() > 1 && ctx.Value(readOnly{}) == nil:
			// A refusal is not stored under its key, so an earlier copy of the request may yet arrive and succeed.
		default:
			return err
		}
	}
}

var tryAgain = []int{http.StatusTemporaryRedirect, http.StatusTooManyRequests, http.StatusServiceUnavailable}

type readOnly struct{}

// read is insist for a request that changes nothing.
func read[T any](ctx context.Context, c *caller, get func(context.Context, *client.Client) (T, error)) (value T, err error) {
	err = c.repeat(context.WithValue(ctx, readOnly{}, true), func(ctx context.Context, c *client.Client) (err error) {
		value, err = get(ctx, c)
		return err
	})
	return value, err
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
