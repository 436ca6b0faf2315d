package api

import (
	"context"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// listing is the handler of a route that lists what the live state has.
func listing[T any](h *handler, list func(*control.State) []T) func(context.Context, caller, *struct{}) ([]T, error) {
	return func(context.Context, caller, *struct{}) ([]T, error) {
		return view(h, func(s *control.State) ([]T, error) { return list(s), nil })
	}
}

// creating is the handler of a route whose body is all that its command needs.
func creating[In, Out any](h *handler, command func(*control.Tx, fleet.User, In) (Out, error)) func(context.Context, caller, *body[In]) (Out, error) {
	return func(ctx context.Context, c caller, in *body[In]) (Out, error) {
		return write(ctx, h, c, in, func(tx *control.Tx) (Out, error) { return command(tx, c.User, in.Body) })
	}
}

// removing is the handler of a route whose path names all that its command needs.
func removing[T any](h *handler, command func(*control.Tx, fleet.User, string) (T, error)) func(context.Context, caller, *Named) (T, error) {
	return func(ctx context.Context, c caller, in *Named) (T, error) {
		return write(ctx, h, c, in, func(tx *control.Tx) (T, error) { return command(tx, c.User, in.Name) })
	}
}
