// Package process is the back end that runs work as processes under a keeper.
package process

import (
	"context"
	"errors"
	"log/slog"

	"github.com/ostler-fleet/ostler/internal/link"
)

// Config says where and as whom a back end runs work.
type Config struct {
	Dir    string // absolute, and the back end's alone
	Node   string
	Slots  int
	RunAs  string   // a user's name; empty for the agent's own
	Keeper []string // the start of a command line that runs keeper.Main
	Log    *slog.Logger
}

// A Backend is an agent's side of its keepers.
type Backend struct{}

// Open attaches to the keeper that is there, or starts one.
func Open(Config) (*Backend, error) { return nil, errors.ErrUnsupported }

// Watch sends a Report, and then what changes.
func (b *Backend) Watch(context.Context, func(link.FromAgent)) error { return errors.ErrUnsupported }

// Apply carries out orders.
func (b *Backend) Apply(link.Orders) {}

// Read returns a run's output.
func (b *Backend) Read(_ context.Context, r link.Read) link.Output { return link.Output{ID: r.ID} }

// Close detaches from the keepers.
func (b *Backend) Close() error { return nil }
