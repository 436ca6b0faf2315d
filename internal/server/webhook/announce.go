// Package webhook sends the event log to the receivers that the site file names.
//
// The log is the queue. Each webhook has a durable place in it and a sender of
// its own, which moves that place only after the receiver has taken an event.
// So delivery is in order and at least once, and the writer never waits for it.
//
// No event is given up but by an admin. A receiver that answers 400 may be
// refusing this event, or may have the wrong secret and be refusing them all.
package webhook

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// databasePause is the wait before a database that failed is tried again.
const databasePause = time.Second

// An Announcer serves a site's webhooks.
type Announcer struct {
	DB      *store.DB
	Writer  *control.Writer
	Log     *slog.Logger
	Present func(fleet.Event) api.Event // as the API shows it
}

// Run keeps a sender going for each webhook, until ctx ends.
func (a Announcer) Run(ctx context.Context) {
	changed, stop := a.Writer.Watch(control.TopicWebhooks)
	defer stop()
	running := make(map[string]func()) // what ends each sender, by its turn
	defer reconcile(ctx, running, nil)
	for {
		var retry <-chan time.Time
		if senders, err := a.senders(ctx); err != nil {
			retry = time.After(databasePause)
		} else {
			reconcile(ctx, running, senders)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// senders asks the writer, so that the settings and the records are of one commit.
func (a Announcer) senders(ctx context.Context) (map[string]*sender, error) {
	var site *config.Site
	var records map[string]store.Webhook
	if err := a.Writer.Do(ctx, func(tx *control.Tx) (err error) {
		site = tx.Site()
		records, err = store.Webhooks(tx.SQL)
		return err
	}); err != nil {
		return nil, err
	}
	senders := make(map[string]*sender)
	for _, hook := range site.Webhooks {
		if record, found := records[hook.Name]; found {
			senders[record.Turn] = &sender{Announcer: a, hook: hook, record: record, saved: record, savedAt: time.Now()}
		}
	}
	return senders, nil
}

// reconcile ends the old senders before it starts the new, so that a receiver never has two.
func reconcile(ctx context.Context, running map[string]func(), wanted map[string]*sender) {
	for turn, end := range running {
		if wanted[turn] == nil {
			end()
			delete(running, turn)
		}
	}
	for turn, s := range wanted {
		if running[turn] == nil {
			var done sync.WaitGroup
			ctx, cancel := context.WithCancel(ctx)
			done.Go(func() { s.run(ctx) })
			running[turn] = func() { cancel(); done.Wait() }
		}
	}
}

// eventsAt returns the events at some places in the log.
func eventsAt(r store.Reader, places []int64) (events []fleet.Event, err error) {
	for _, seq := range places {
		one, err := store.Events(r, store.EventFilter{After: seq - 1, Limit: 1})
		if err != nil {
			return nil, err
		}
		events = append(events, one...)
	}
	return events, nil
}
