package webhook

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// List says how each webhook's deliveries stand, in the order of the site file.
func (a Announcer) List(ctx context.Context) ([]api.Webhook, error) {
	var hooks []config.Webhook
	if err := a.Writer.View(func(s *control.State) error { hooks = s.Site().Webhooks; return nil }); err != nil {
		return nil, err
	}
	all := []api.Webhook{}
	err := a.DB.Read(ctx, func(r store.Reader) error {
		records, err := store.Webhooks(r)
		for _, hook := range hooks {
			if record, found := records[hook.Name]; found {
				shown, err := a.present(r, hook, record)
				if err != nil {
					return err
				}
				all = append(all, shown)
			}
		}
		return err
	})
	return all, err
}

func (a Announcer) present(r store.Reader, hook config.Webhook, record store.Webhook) (shown api.Webhook, err error) {
	shown = api.Webhook{Name: hook.Name, Format: hook.Format, Events: hook.Events, State: "ok",
		DeliveredAt: record.Delivered, FailingSince: record.FailingSince, LastError: record.LastError}
	if u, err := url.Parse(hook.URL); err == nil {
		shown.Host = u.Host
	}
	if !record.FailingSince.IsZero() {
		shown.State = "failing"
	}
	if shown.Backlog, err = record.Backlog(r, hook.Events); err != nil || shown.Backlog == 0 {
		return shown, err
	}
	e, err := next(r, hook, record)
	if e != nil {
		shown.Next = new(a.Present(*e))
	}
	return shown, err
}

// next returns the first event that a webhook has yet to get, or nil.
func next(r store.Reader, hook config.Webhook, record store.Webhook) (*fleet.Event, error) {
	places, err := record.Waiting(r, hook.Events, 1)
	if err != nil {
		return nil, err
	}
	events, err := eventsAt(r, places)
	if len(events) == 0 {
		return nil, err
	}
	return &events[0], nil
}

// Skip gives up the event on which a webhook is failing, and returns it.
func Skip(tx *control.Tx, name, by string) (fleet.Event, error) {
	hook, err := tx.Site().Webhook(name)
	if err != nil {
		return fleet.Event{}, err
	}
	records, err := store.Webhooks(tx.SQL)
	if err != nil {
		return fleet.Event{}, err
	}
	record := records[name]
	var e *fleet.Event
	if !record.FailingSince.IsZero() {
		if e, err = next(tx.SQL, hook, record); err != nil {
			return fleet.Event{}, err
		}
	}
	if e == nil {
		return fleet.Event{}, fleet.Refuse(fleet.Conflict, "webhook %s is not failing, so it has no event to skip", name).Try("see how it stands with: ostler webhook list")
	}
	record = caughtUp(record, e.Seq)
	record.Turn = store.NewID()
	tx.SQL.PutWebhook(record)
	tx.Emit(fleet.Event{Kind: "webhook.skipped", Actor: by,
		Message: fmt.Sprintf("%sgoes without the %s event of %s", record.Subject(), e.Kind, e.At.Format(time.RFC3339))})
	tx.Publish(control.TopicWebhooks)
	return *e, nil
}

// NoteTest records that someone tests a webhook, and returns that event for Test to send.
func NoteTest(tx *control.Tx, name, by string) (fleet.Event, error) {
	if _, err := tx.Site().Webhook(name); err != nil {
		return fleet.Event{}, err
	}
	seq := tx.Emit(fleet.Event{Kind: "webhook.tested", Actor: by, Message: store.Webhook{Name: name}.Subject() + "is being tested"})
	events, err := eventsAt(tx.SQL, []int64{seq})
	if err != nil {
		return fleet.Event{}, err
	}
	return events[0], nil
}

// Test sends a webhook one event, ahead of any backlog.
func (a Announcer) Test(ctx context.Context, name string, e fleet.Event) (api.WebhookTest, error) {
	var hook config.Webhook
	if err := a.Writer.View(func(s *control.State) (err error) { hook, err = s.Site().Webhook(name); return err }); err != nil {
		return api.WebhookTest{}, err
	}
	if f := a.post(ctx, hook, e); f != nil {
		return api.WebhookTest{Name: name, Error: f.String(), Remedy: f.remedy}, nil
	}
	// The receiver is back, so its backlog need not wait out a pause.
	err := a.Writer.Do(ctx, func(tx *control.Tx) error { tx.Publish(control.TopicWebhooks); return nil })
	return api.WebhookTest{Name: name, Delivered: true}, err
}
