package api

import "time"

// A Webhook is one of the site file's receivers of events, and how its deliveries stand.
type Webhook struct {
	Name         string    `json:"name"`
	Host         string    `json:"host" doc:"Its URL's. The rest may be a credential."`
	Format       string    `json:"format" doc:"json or slack."`
	Events       []string  `json:"events" nullable:"false" doc:"The kinds that it gets, in which * stands for any text."`
	State        string    `json:"state" doc:"ok, or failing."`
	Backlog      int       `json:"backlog" doc:"How many events it has yet to get."`
	Next         *Event    `json:"next,omitempty" doc:"The first of those."`
	DeliveredAt  time.Time `json:"delivered_at,omitzero" doc:"When it last took one."`
	FailingSince time.Time `json:"failing_since,omitzero"`
	LastError    string    `json:"last_error,omitempty" doc:"It stays after a recovery."`
}

// A WebhookTest is what came of sending a receiver one message.
type WebhookTest struct {
	Name      string `json:"name"`
	Delivered bool   `json:"delivered"`
	Error     string `json:"error,omitempty"`
	Remedy    string `json:"hint,omitempty"`
}

// A WebhookMessage is the body of a request to a webhook whose format is json.
type WebhookMessage struct {
	Type      string    `json:"type"` // the event's kind
	Timestamp time.Time `json:"timestamp"`
	Data      Event     `json:"data"`
}
