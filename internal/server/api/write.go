package api

import (
	"context"
	"encoding/json"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
)

// write runs a command and returns its reply, once that is on disk. If the
// request has an idempotency key, the reply is stored in the same commit, and
// a repeat of the request gets it in place of a second effect.
func write[T any](ctx context.Context, h *handler, c caller, request any, command func(*control.Tx) (T, error)) (T, error) {
	var reply T
	run := func(tx *control.Tx) (err error) {
		reply, err = command(tx)
		return err
	}
	if c.key != "" {
		text, err := json.Marshal(request)
		if err != nil {
			return reply, err
		}
		run = once(c.Name, auth.Hash(c.key), auth.Hash(c.operation+string(text)), &reply, run)
	}
	// A writer that is stopping may still be filling in the reply.
	if err := h.Writer.Do(ctx, run); err != nil {
		return *new(T), err
	}
	return reply, nil
}

func once[T any](user, key, request string, reply *T, command control.Command) control.Command {
	return func(tx *control.Tx) error {
		first, repeated, err := store.ReplyByKey(tx.SQL, user, key)
		switch {
		case err != nil:
			return err
		case repeated && first.Request != request:
			return fleet.Refuse(fleet.Conflict, "that idempotency key was used for a different request").Try("use a new key for each new request")
		case repeated:
			return json.Unmarshal(first.Body, reply)
		}
		if err := command(tx); err != nil {
			return err
		}
		text, err := json.Marshal(reply)
		tx.SQL.AddReply(user, key, store.Reply{Request: request, Body: text}, tx.Now)
		return err
	}
}
