package store

import (
	"fmt"
	"strings"
	"time"
)

// A Webhook is how far one receiver has come through the event log.
type Webhook struct {
	Name string
	// Turn is new whenever a person changes the webhook, so that a sender which has not heard yet can record nothing.
	Turn string
	// After is the last event that needs nothing more. It may lag behind events that the webhook does not want.
	After     int64
	Delivered time.Time

	FailingSince time.Time // zero unless the event in hand has failed
	Reported     bool      // an event has said that it is failing
	LastError    string    // for admins only: it may quote the receiver
}

// Webhooks returns them all, by name.
func Webhooks(r Reader) (map[string]Webhook, error) {
	all, err := Select(r, func(h *Webhook) []any {
		return []any{&h.Name, &h.Turn, &h.After, Time(&h.Delivered), Time(&h.FailingSince), &h.Reported, &h.LastError}
	}, `SELECT name, turn, after_event, delivered_at, failing_since, reported, last_error FROM webhooks`)
	named := make(map[string]Webhook, len(all))
	for _, h := range all {
		named[h.Name] = h
	}
	return named, err
}

// HasTurn reports whether a webhook's turn still stands.
func HasTurn(r Reader, h Webhook) (bool, error) {
	_, found, err := First(r, Column[string], `SELECT name FROM webhooks WHERE name = $1 AND turn = $2`, h.Name, h.Turn)
	return found, err
}

// PutWebhook adds or replaces a webhook's record.
func (tx *Tx) PutWebhook(h Webhook) {
	tx.Exec(`INSERT INTO webhooks (name, turn, after_event, delivered_at, failing_since, reported, last_error) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (name) DO UPDATE SET turn = excluded.turn, after_event = excluded.after_event, delivered_at = excluded.delivered_at,
			failing_since = excluded.failing_since, reported = excluded.reported, last_error = excluded.last_error`,
		h.Name, h.Turn, h.After, h.Delivered, h.FailingSince, h.Reported, h.LastError)
}

// DeleteWebhook forgets a webhook.
func (tx *Tx) DeleteWebhook(name string) { tx.Exec(`DELETE FROM webhooks WHERE name = $1`, name) }

// Subject starts the message of every event about the webhook.
func (h Webhook) Subject() string { return "webhook " + h.Name + " " }

// Waiting returns the places in the log of the first events of some kinds that the webhook has yet to get.
func (h Webhook) Waiting(r Reader, kinds []string, limit int) ([]int64, error) {
	where := h.wants(kinds)
	return Select(r, Column[int64], fmt.Sprintf(`SELECT seq FROM events%s ORDER BY seq LIMIT %d`, where, limit), where.Args...)
}

// Backlog counts all such events.
func (h Webhook) Backlog(r Reader, kinds []string) (int, error) {
	where := h.wants(kinds)
	n, _, err := First(r, Column[int], `SELECT COUNT(*) FROM events`+where.String(), where.Args...)
	return n, err
}

// wants leaves out the events about the webhook itself, or each of its failures would give it more to fail on.
func (h Webhook) wants(kinds []string) *Where {
	where := &Where{}
	where.And("seq > ?", h.After)
	patterns := make([]any, len(kinds))
	for i, kind := range kinds {
		patterns[i] = strings.ReplaceAll(kind, "*", "%")
	}
	where.And("(kind LIKE ?"+strings.Repeat(" OR kind LIKE ?", len(kinds)-1)+")", patterns...)
	where.And("NOT (kind LIKE 'webhook.%' AND substr(message, 1, ?) = ?)", len(h.Subject()), h.Subject())
	return where
}
