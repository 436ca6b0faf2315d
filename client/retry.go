package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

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

// download streams a reply to w. It turns to another server only until the first byte has come.
func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	var cut error
	err := c.retry(ctx, func() error {
		return c.do(ctx, http.MethodGet, path, make(http.Header), nil, func(body io.Reader) error { _, cut = io.Copy(w, body); return nil })
	}, func(error) bool { return false })
	return cmp.Or(err, cut)
}

// passing reports whether the same request may succeed later.
func passing(err error) bool {
	var unreachable *UnreachableError
	var refusal *api.Error
	return errors.As(err, &unreachable) || errors.As(err, &refusal) && (refusal.Status >= http.StatusBadGateway || refusal.Status == http.StatusTooManyRequests || refusal.Code == api.CodeNotLeader)
}
