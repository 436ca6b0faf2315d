package webhook

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, time.Minute
	// longestRetryAfter bounds the wait that a receiver may ask for.
	longestRetryAfter = 15 * time.Minute

	// A failure becomes an event after this many refusals, or after this long. A receiver's restart is no news.
	reportRefusals, reportAfter = 3, time.Minute
)

// A failure is why one attempt did not deliver.
type failure struct {
	cause  string // anyone may read it, so it has nothing of the URL and nothing that the receiver wrote
	detail string // for admins
	remedy string

	lasting    bool // it will not pass by itself
	retryAfter time.Duration
}

func (f *failure) String() string {
	if f.detail == "" {
		return f.cause
	}
	return f.cause + ": " + f.detail
}

// backOff returns the pause after a number of failed attempts. chance is from 0 to 1.
func (f *failure) backOff(attempts int, chance float64) time.Duration {
	pause := min(firstPause<<min(attempts-1, 20), longestPause)
	return max(pause-time.Duration(chance*float64(pause)/4), min(f.retryAfter, longestRetryAfter))
}

// failed returns a webhook's record after a number of attempts at an event have failed.
func failed(h store.Webhook, e fleet.Event, f *failure, attempts int, now time.Time) store.Webhook {
	if h.FailingSince.IsZero() {
		h.FailingSince = now
	}
	h.After, h.LastError = e.Seq-1, f.String()
	h.Reported = h.Reported || f.lasting && attempts >= reportRefusals || now.Sub(h.FailingSince) >= reportAfter
	return h
}

func delivered(h store.Webhook, e fleet.Event, now time.Time) store.Webhook {
	h.Delivered = now
	return caughtUp(h, e.Seq)
}

// caughtUp returns a webhook's record when nothing up to a place in the log is left to deliver.
func caughtUp(h store.Webhook, seq int64) store.Webhook {
	h.After, h.FailingSince, h.Reported = seq, time.Time{}, false
	return h
}
