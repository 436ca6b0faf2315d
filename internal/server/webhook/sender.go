package webhook

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	// A run of deliveries shares one commit, up to this many or this long. A crash repeats no more.
	batchSize, batchTime = 100, time.Second
	// gather lets a busy log grow between looks, so that a sender does not read it for every commit.
	gather = 50 * time.Millisecond
	// maxLag is how many unwanted events are worth a commit, to save reading them again.
	maxLag = 10_000
)

// A sender delivers one webhook's events, for one turn.
type sender struct {
	Announcer
	hook config.Webhook

	record, saved store.Webhook
	savedAt       time.Time
	attempts      int // that the event in hand has failed
}

func (s *sender) run(ctx context.Context) {
	events, stopEvents := s.Writer.Watch(control.TopicEvents)
	defer stopEvents()
	nudged, stopNudges := s.Writer.Watch(control.TopicWebhooks)
	defer stopNudges()
	for {
		pause, idle, err := s.step(ctx)
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("a webhook waits for the database", "webhook", s.hook.Name, "error", err)
			pause, idle = databasePause, false
		}
		select {
		case <-time.After(pause):
		case <-nudged:
		case <-ctx.Done():
			return
		}
		if idle {
			select {
			case <-events:
			case <-s.lagDue():
			case <-nudged:
			case <-ctx.Done():
				return
			}
		}
	}
}

// step delivers a batch. It returns how long to pause, and whether the log must then grow before the next.
func (s *sender) step(ctx context.Context) (pause time.Duration, idle bool, err error) {
	batch, end, err := s.read(ctx)
	if err != nil {
		return 0, false, err
	}
	began := time.Now()
	for _, e := range batch {
		if time.Since(began) > batchTime {
			return 0, false, s.save(ctx)
		}
		f := s.post(ctx, s.hook, e)
		if ctx.Err() != nil {
			return 0, false, ctx.Err()
		} else if f != nil {
			s.attempts++
			s.record = failed(s.record, e, f, s.attempts, time.Now())
			return f.backOff(s.attempts, rand.Float64()), false, s.saveFailure(ctx, e, f)
		}
		s.attempts = 0
		s.record = delivered(s.record, e, time.Now())
	}
	if idle = len(batch) < batchSize; idle {
		pause = gather
		s.record = caughtUp(s.record, end)
	}
	if s.onlyLags() && s.record.After-s.saved.After < maxLag && time.Since(s.savedAt) < s.lagTime() {
		return pause, idle, nil
	}
	return pause, idle, s.save(ctx)
}

// read returns the next events, and where the log ends. A sender whose turn is over finds nothing.
func (s *sender) read(ctx context.Context) (batch []fleet.Event, end int64, err error) {
	end = s.record.After
	err = s.DB.Read(ctx, func(r store.Reader) error {
		if current, err := store.HasTurn(r, s.record); !current {
			return err
		}
		head, err := store.ReadHead(r)
		if err != nil {
			return err
		}
		places, err := s.record.Waiting(r, s.hook.Events, batchSize)
		if err != nil {
			return err
		}
		end = head.LastEvent
		batch, err = eventsAt(r, places)
		return err
	})
	return batch, end, err
}

// onlyLags reports whether the record on disk lacks nothing but a run of unwanted events.
func (s *sender) onlyLags() bool {
	moved := s.saved
	moved.After = s.record.After
	return moved == s.record
}

// lagTime bounds how long a place that lags keeps old history from being removed.
func (s *sender) lagTime() time.Duration {
	longest := time.Hour
	_ = s.Writer.View(func(state *control.State) error { longest = min(longest, state.Site().KeepHistory); return nil })
	return longest
}

func (s *sender) lagDue() <-chan time.Time {
	if s.record == s.saved {
		return nil
	}
	return time.After(time.Until(s.savedAt.Add(s.lagTime())))
}

func (s *sender) saveFailure(ctx context.Context, e fleet.Event, f *failure) error {
	if !s.record.Reported || s.saved.Reported {
		return s.save(ctx)
	}
	s.Log.Warn("a webhook is failing; see: ostler webhook list", "webhook", s.hook.Name, "cause", f.cause)
	return s.save(ctx, fleet.Event{Kind: "webhook.failing",
		Message: s.record.Subject() + "cannot deliver a " + e.Kind + " event, since " + f.cause + ". Its events wait; see: ostler webhook list"})
}

// save commits the record if it has changed, so a receiver that goes on failing as before costs the writer nothing.
func (s *sender) save(ctx context.Context, news ...fleet.Event) error {
	record := s.record
	if record == s.saved {
		return nil
	}
	if s.saved.Reported && !record.Reported {
		news = append(news, fleet.Event{Kind: "webhook.recovered", Message: record.Subject() + "is no longer failing"})
	}
	err := s.Writer.Do(ctx, func(tx *control.Tx) error {
		if current, err := store.HasTurn(tx.SQL, record); !current {
			return err
		}
		tx.SQL.PutWebhook(record)
		for _, e := range news {
			tx.Emit(e)
		}
		return nil
	})
	if err == nil {
		s.saved, s.savedAt = record, time.Now()
	}
	return err
}
