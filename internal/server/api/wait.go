package api

import (
	"context"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/gate"
)

// maxWait keeps a held request within what proxies usually allow.
const maxWait = time.Minute

// Waiting is the parameter of a request that may be held until something changes.
type Waiting struct {
	Wait string `query:"wait" example:"20s" doc:"How long to wait for a change, up to a minute."`
}

func (w Waiting) duration() (time.Duration, error) {
	if w.Wait == "" {
		return 0, nil
	}
	d, err := fleet.ParseDuration(w.Wait)
	if err != nil {
		return 0, fleet.Refuse(fleet.Invalid, "wait: %s", err).Try("write a duration such as 20s")
	}
	return min(d, maxWait), nil
}

// await calls look after each commit that publishes the topic, until it is
// satisfied or the wait is over, and returns what it found last.
func await[T any](ctx context.Context, h *handler, topic string, w Waiting, look func() (found T, satisfied bool, err error)) (T, error) {
	wait, err := w.duration()
	if err != nil {
		return *new(T), err
	}
	changed, stop := h.Writer.Watch(topic)
	defer stop()
	for timeout := time.After(wait); ; {
		found, satisfied, err := look()
		if satisfied || err != nil || wait == 0 {
			return found, err
		}
		gate.StepAside(ctx)
		select {
		case <-changed:
		case <-timeout:
			wait = 0
		case <-ctx.Done():
			return found, ctx.Err()
		}
		gate.Resume(ctx)
	}
}
