package agent

import (
	"context"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A Hypervisor carries out the server's calls on a node's guests.
type Hypervisor interface {
	// Watch sends a survey, and then replies and further surveys, until ctx ends. Calls go on after it.
	Watch(ctx context.Context, send func(link.FromAgent))
	// Apply begins calls, without waiting for them.
	Apply(calls []fleet.Call)
	// Read returns a stretch of a guest's console log.
	Read(ctx context.Context, read link.Read) link.Output
	// Close cuts all calls short. Guests go on.
	Close()
}

// Hooks let a test take part in an agent's work.
type Hooks struct{}

// openHypervisor returns nil for a node that is not one.
func (a *agent) openHypervisor() (Hypervisor, error) { return nil, nil }
