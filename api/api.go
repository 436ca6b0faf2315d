// Package api holds the types of ostler's native HTTP API, which is served
// under /api/v1/ and described by /api/v1/openapi.json.
//
// Lists are never null. Later releases may add fields, and new values to fields
// that name a state or a kind.
package api

// Prefix starts the path of every route.
const Prefix = "/api/v1"

// IdempotencyKey is the header that makes a write safe to repeat. For a day,
// the same request with the same key gets the first reply, and does nothing.
const IdempotencyKey = "Idempotency-Key"

// GuessedJobHeader is on a reply about another user's job, when the request gave a name that none of
// the caller's own jobs has. Its value is USER/NAME, escaped as in a URL's query.
const GuessedJobHeader = "Ostler-Guessed-Job"

// An Error is the body of every reply that is not a success.
type Error struct {
	Status   int       `json:"status"`
	Code     string    `json:"code" doc:"invalid, unauthenticated, forbidden, not_found, conflict, busy, unavailable, not_leader or internal."`
	Message  string    `json:"message" doc:"The cause."`
	Remedy   string    `json:"hint,omitempty" doc:"What to do about it."`
	Problems []Problem `json:"problems,omitempty"`
	InDoubt  bool      `json:"in_doubt,omitempty" doc:"The write may have taken effect. To repeat it with its idempotency key is safe."`
}

// A Problem is a fault in one field of a request.
type Problem struct {
	Resource int    `json:"resource" doc:"Which of the applied resources has it, from 0."`
	Field    string `json:"field"`
	Message  string `json:"message"`
	Remedy   string `json:"hint,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Hint returns the remedy.
func (e *Error) Hint() string { return e.Remedy }

// GetStatus returns the HTTP status.
func (e *Error) GetStatus() int { return e.Status }

// Health is the answer to the health check.
type Health struct {
	Status string `json:"status" example:"ok"`
}
