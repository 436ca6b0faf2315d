package webhook

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// The figures are the test vector that implementations of Standard Webhooks share.
func TestSignature(t *testing.T) {
	key, err := config.SigningKey("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n")
	got := signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if err != nil || got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("signature = %s, %v", got, err)
	}
}

func TestSlackText(t *testing.T) {
	for _, tt := range []struct {
		event api.Event
		want  string
	}{
		{api.Event{Kind: "node.down", Node: "n1", Actor: "ann", Message: "bad disk"}, "node.down (node n1, by ann): bad disk"},
		{api.Event{Kind: "job.failed", Job: "0123456789abcdef", Message: "1 failed", Category: "oom"}, "job.failed (job 01234567): 1 failed [oom]"},
		{api.Event{Kind: "k", Category: "crash", Subcategory: "segfault", Message: "m"}, "k: m [crash/segfault]"},
		{api.Event{Kind: "k", Message: "<!channel> <@U1> &lt;"}, "k: &lt;!channel&gt; &lt;@\u200bU1&gt; &amp;lt;"},
		{api.Event{Kind: "k", Message: "[fix](https://x.test)"}, "k: [fix]\u200b(https:\u200b//x.test)"},
		{api.Event{Kind: "k", Actor: "a@here", Message: "one\nnode.up: two"}, "k (by a@\u200bhere): one node.up: two"},
		{api.Event{Kind: "k", Message: strings.Repeat("é", 1001)}, "k: " + strings.Repeat("é", 1000) + "..."},
	} {
		if got := slackText(tt.event); got != tt.want {
			t.Errorf("slackText(%+v) = %q, want %q", tt.event, got, tt.want)
		}
	}
}

func TestWhatFollowsAnAnswer(t *testing.T) {
	if f := judge(http.StatusNoContent, "", nil, noon); f != nil {
		t.Errorf("204 gave %v", f)
	}
	for _, tt := range []struct {
		name       string
		status     int
		retryAfter string
		attempts   int
		failing    time.Duration
		pause      time.Duration
		reported   bool
	}{
		{"a first error", 500, "", 1, 0, firstPause, false},
		{"a receiver's restart is no news", 502, "", 5, 4 * time.Second, 4 * time.Second, false},
		{"an outage", 502, "", 1000, time.Minute, time.Minute, true},
		{"one refusal", 400, "", 1, 0, firstPause, false},
		{"a lasting refusal", 400, "", 3, time.Second, time.Second, true},
		{"a redirect", 302, "", 3, time.Second, time.Second, true},
		{"a rate limit", 429, "30", 3, time.Second, 30 * time.Second, false},
		{"a date", 503, noon.Add(2 * time.Minute).Format(http.TimeFormat), 1, 0, 2 * time.Minute, false},
		{"too long a wait", 503, "999999", 1, 0, longestRetryAfter, false},
		{"a wait that is nonsense", 503, "-5", 1, 0, firstPause, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := judge(tt.status, tt.retryAfter, []byte("no such path:\n/secret"), noon)
			h := failed(store.Webhook{FailingSince: noon.Add(-tt.failing)}, fleet.Event{Seq: 7}, f, tt.attempts, noon)
			if pause := f.backOff(tt.attempts, 0); pause != tt.pause || h.Reported != tt.reported || h.After != 6 {
				t.Errorf("it pauses for %s, with %+v", pause, h)
			}
			if strings.Contains(f.cause, "secret") || !strings.HasSuffix(h.LastError, "no such path: /secret") {
				t.Errorf("all may read %q, and admins %q", f.cause, h.LastError)
			}
		})
	}
}
