package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

var statuses = map[fleet.Code]int{
	fleet.Invalid:         http.StatusUnprocessableEntity,
	fleet.Unauthenticated: http.StatusUnauthorized,
	fleet.Forbidden:       http.StatusForbidden,
	fleet.NotFound:        http.StatusNotFound,
	fleet.Conflict:        http.StatusConflict,
	fleet.Busy:            http.StatusTooManyRequests,
	fleet.Unavailable:     http.StatusServiceUnavailable,
}

// huma has one error constructor for the whole process. This one gives its own
// refusals, of malformed requests, the same shape as ours.
func init() {
	huma.NewError = func(status int, message string, details ...error) huma.StatusError {
		if status == http.StatusRequestEntityTooLarge {
			return errTooLarge()
		}
		e := &api.Error{Status: status, Code: string(fleet.Invalid), Message: message, Remedy: "see the request's schema in " + api.Prefix + "/openapi.json"}
		for _, detail := range details {
			if d := (*huma.ErrorDetail)(nil); errors.As(detail, &d) {
				field := strings.TrimPrefix(d.Location, "body.")
				e.Problems = append(e.Problems, api.Problem{Field: field, Message: field + ": " + d.Message, Remedy: e.Remedy})
			}
		}
		if len(e.Problems) > 0 {
			e.Message = e.Problems[0].Message
		}
		return e
	}
}

func errTooLarge() *api.Error {
	return &api.Error{Status: http.StatusRequestEntityTooLarge, Code: string(fleet.Invalid),
		Message: "the request is larger than the limit of " + MaxRequest.String(), Remedy: "split it into several"}
}

// explain turns any error into the one that the client is sent.
func (h *handler) explain(ctx context.Context, err error) *api.Error {
	var ready *api.Error
	var refusal *fleet.Refusal
	switch {
	case errors.As(err, &ready):
		return ready
	case errors.Is(context.Cause(ctx), errTokenEnded):
		refusal = errTokenEnded
	case errors.As(err, &refusal):
	case ctx.Err() != nil:
		refusal = fleet.Refuse(fleet.Unavailable, "the server is stopping, or no longer leads").Try("try again")
	case errors.Is(err, store.ErrAway):
		refusal = fleet.Refuse(fleet.Unavailable, "the site's database does not answer").Try("try again; running work goes on, and all resumes when the database is back")
	default:
		h.Log.Error("a request failed", "error", err)
		refusal = fleet.Refuse(fleet.Unavailable, "the server could not answer").Try("try again; if it goes on, see the server's log")
	}
	return present(refusal)
}

func present(refusal *fleet.Refusal) *api.Error {
	e := &api.Error{Status: statuses[refusal.Code], Code: string(refusal.Code), Message: refusal.Cause, Remedy: refusal.Remedy, InDoubt: refusal.InDoubt}
	for _, p := range refusal.Problems {
		e.Problems = append(e.Problems, api.Problem{Resource: p.Resource, Field: p.Field, Message: p.Cause, Remedy: p.Remedy})
	}
	return e
}

func writeError(w http.ResponseWriter, e *api.Error) {
	w.Header().Set("Content-Type", "application/json")
	switch e.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(e) // the client has gone
}
