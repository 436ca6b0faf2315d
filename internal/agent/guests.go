package agent

import (
	"context"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/agent/libvirt"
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
type Hooks struct {
	// Connector, if set, may return a stand-in for the libvirt at a URI.
	Connector func(uri string) func(context.Context) (hypervisor.Driver, error)
	// Around is as in hypervisor.Config.
	Around func(call fleet.Call, done bool)
}

// openHypervisor returns nil for a node that is not one.
func (a *agent) openHypervisor() (Hypervisor, error) {
	uri, hooks := a.identity.Libvirt, a.opts.Hooks
	if uri == "" {
		return nil, nil
	}
	g := &guests{identity: a.identity}
	config := hypervisor.Config{Dir: a.opts.Dir, Transport: &g.transport, Around: hooks.Around, Log: a.opts.Log}
	if hooks.Connector != nil {
		config.Connect = hooks.Connector(uri)
	}
	if config.Connect == nil {
		endpoint, err := libvirt.ParseURI(uri)
		if err != nil {
			return nil, err
		}
		config.Connect = endpoint.Connect
	}
	var err error
	if g.Host, err = hypervisor.Open(config); err != nil {
		return nil, err
	}
	return g, nil
}

// guests is a Host whose files travel to the server that sent its calls.
type guests struct {
	*hypervisor.Host
	identity  *identity
	transport transport
}

// Apply is called by the goroutine that changes the identity, so here it is safe to copy for the calls.
func (g *guests) Apply(calls []fleet.Call) {
	if len(calls) > 0 {
		g.transport.aim(g.identity.linked, g.identity.tlsConfig())
		g.Host.Apply(calls)
	}
}
