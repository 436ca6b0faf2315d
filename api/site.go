package api

import "time"

// An Event is one line of history.
type Event struct {
	Cursor      string    `json:"cursor" doc:"Give it as after, to read on from here."`
	At          time.Time `json:"at"`
	Kind        string    `json:"kind" example:"job.submitted"`
	Actor       string    `json:"actor,omitempty" doc:"The person who caused it."`
	Job         string    `json:"job,omitempty"`
	Service     string    `json:"service,omitempty"`
	VM          string    `json:"vm,omitempty"`
	Run         string    `json:"run,omitempty"`
	Node        string    `json:"node,omitempty"`
	Message     string    `json:"message"`
	Category    string    `json:"failureCategory,omitempty"`
	Subcategory string    `json:"failureSubcategory,omitempty"`
}

// An EventPage is part of the event log, oldest first.
type EventPage struct {
	Events []Event `json:"events" nullable:"false"`
	Next   string  `json:"next" doc:"The cursor to read on from, even when there are no events."`
}

// A TokenRequest asks for a new token.
type TokenRequest struct {
	Role string `json:"role" doc:"viewer, user, admin, or agent for a join token."`
	Name string `json:"name,omitempty" doc:"The user that it speaks for. By default, a new one."`
	TTL  string `json:"ttl,omitempty" example:"30d" doc:"By default a join token lasts a day, and others do not expire."`
}

// A Token is a token without its secret.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Role      string    `json:"role"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// A NewToken is a token with its secret, which is shown only once.
type NewToken struct {
	Token
	Secret  string `json:"token"`
	Login   string `json:"login,omitempty" doc:"The token with the site's addresses and CA, for ostler login. A join token has none."`
	Warning string `json:"warning,omitempty"`
}

// A Config is the site's settings file.
type Config struct {
	Text string `json:"text"`
}

// A Reload asks for new settings to be put in force.
type Reload struct {
	Name string `json:"name,omitempty" doc:"What to call the file in messages. Without it, the server reads its own --config file again."`
	File []byte `json:"file,omitempty"`
}

// Reloaded says what is now in force.
type Reloaded struct {
	Source     string `json:"source"`
	Categories int    `json:"categories"`
	Rules      int    `json:"rules"`
}
