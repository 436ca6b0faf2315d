package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// timeout bounds one attempt, from the dial to the end of the answer.
	timeout = 15 * time.Second
	// maxAnswer is how much of an answer is read, and maxQuote how much of a refusal is kept.
	maxAnswer, maxQuote = 16 << 10, 200
)

// client follows no redirect: events go only where the site file says.
var client = &http.Client{
	Timeout:       timeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second},
}

// post makes one attempt to deliver an event, and returns nil if the receiver took it.
func (a Announcer) post(ctx context.Context, hook config.Webhook, e fleet.Event) *failure {
	key, err := signingKey(hook)
	if err != nil {
		return &failure{cause: "its secretFile cannot be used", detail: err.Error(), remedy: "put the secret in that file, where the server's user can read it", lasting: true}
	}
	id, timestamp, body := messageID(e), strconv.FormatInt(time.Now().Unix(), 10), encode(hook.Format, a.Present(e))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return unanswered(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "ostler")
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", timestamp)
	if key != nil {
		req.Header.Set("Webhook-Signature", signature(key, id, timestamp, body))
	}
	resp, err := client.Do(req)
	if err != nil {
		return unanswered(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswer)) // the status decides
	return judge(resp.StatusCode, resp.Header.Get("Retry-After"), answer, time.Now())
}

// signingKey returns nil for a webhook that has no secret.
func signingKey(hook config.Webhook) ([]byte, error) {
	switch {
	case hook.Secret != "":
		return config.SigningKey(hook.Secret)
	case hook.SecretFile == "":
		return nil, nil
	}
	// To open a pipe would wait for ever.
	if info, err := os.Stat(hook.SecretFile); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", hook.SecretFile)
	}
	secret, err := disk.ReadFile(hook.SecretFile, fleet.KiB)
	if err != nil {
		return nil, err
	}
	return config.SigningKey(string(secret))
}

// unanswered leaves out the URL, and the local port, which would make each attempt's error a new one to record.
func unanswered(err error) *failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		if err = wrapped.Err; wrapped.Timeout() {
			err = errors.New("timed out after " + fleet.FormatDuration(timeout))
		}
	}
	if wrapped, ok := errors.AsType[*net.OpError](err); ok {
		err = wrapped.Err
	}
	return &failure{cause: "its receiver does not answer", detail: err.Error(), remedy: "check the webhook's url, and that the server can reach it"}
}

// judge returns nil for an answer that takes the event.
func judge(status int, retryAfter string, answer []byte, now time.Time) *failure {
	if status/100 == 2 {
		return nil
	}
	f := &failure{
		cause:  strings.TrimSpace(fmt.Sprintf("its receiver answered %d %s", status, http.StatusText(status))),
		detail: fmt.Sprintf("%.*s", maxQuote, oneLine(string(answer))),
		remedy: "see the receiver's log",
	}
	switch {
	case status/100 == 3:
		f.lasting, f.remedy = true, "redirects are not followed, so give the webhook the url that this one leads to"
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests:
		f.lasting, f.remedy = true, "check the webhook's url, secret and format against the receiver's"
	}
	if seconds, err := strconv.ParseInt(retryAfter, 10, 32); err == nil {
		f.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		f.retryAfter = at.Sub(now)
	}
	return f
}
