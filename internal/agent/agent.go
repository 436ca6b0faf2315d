// Package agent acts for a node: it keeps a link to the server, and passes
// orders and outcomes between that link and a back end.
//
// It keeps no state of its own about runs. The back end has them, so an agent
// can be killed at any moment, and the next one reports what is there.
package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/courier"
	"github.com/ostler-fleet/ostler/internal/agent/health"
	"github.com/ostler-fleet/ostler/internal/agent/process"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// Options say how to run an agent. All but Dir, Keeper and Log are remembered
// in Dir, and need be given again only to change them.
type Options struct {
	Dir    string
	Name   string
	Join   string // a join token
	Server string // a host and port, in place of those in the join token
	Slots  int
	// Devices, unless nil, take the place of those that it remembers.
	Devices *fleet.Devices
	RunAs   string
	// Libvirt is the URI that makes the node a hypervisor, and Mixed has it take other work too.
	Libvirt string
	Mixed   *bool

	Kubernetes Kubernetes

	Keeper []string // the command that starts a keeper
	Log    *slog.Logger
	Hooks  Hooks
	// Ready, if set, is called when the server first counts the node in.
	Ready func(node, address string)
}

// A Backend runs a node's work.
type Backend interface {
	// Watch sends a report of all that the back end has and then its changes, until ctx ends.
	Watch(ctx context.Context, send func(link.FromAgent)) error
	// Apply carries out orders, without waiting for them to take effect.
	Apply(link.Orders)
	// Read returns a stretch of a run's output.
	Read(ctx context.Context, read link.Read) link.Output
	// Leftovers returns what packs the files that an ended run has left with the back end, or nil if it has none.
	Leftovers(run string, request link.LeftoversRequest) func(context.Context, io.Writer) error
	// Close leaves the runs going.
	Close() error
}

type agent struct {
	opts     Options
	identity *identity
	backend  Backend
	courier  *courier.Courier
	health   *health.Checker
	guests   Hypervisor // nil unless the node is one
	hello    link.Hello
	witness  *witness
	ready    bool
}

// Run runs an agent until ctx ends. Its runs go on after it.
func Run(ctx context.Context, opts Options) (err error) {
	if opts.Dir, err = filepath.Abs(opts.Dir); err != nil {
		return err
	}
	id, err := loadIdentity(opts)
	if err != nil {
		return err
	}
	// Others may pass through the folder to a run's scratch folder, and may not list it.
	if err := os.MkdirAll(opts.Dir, 0o711); err != nil {
		return fleet.Refuse(fleet.Invalid, "cannot make the agent's folder: %s", err).Try("choose a --dir that this user may write")
	}
	lock, err := disk.Lock(filepath.Join(opts.Dir, lockFile))
	if errors.Is(err, disk.ErrLocked) {
		return fleet.Refuse(fleet.Conflict, "an agent is already running in %s", opts.Dir).Try("stop it first, or give this one a --dir of its own")
	} else if err != nil {
		return fleet.Refuse(fleet.Invalid, "cannot use the agent's folder: %s", err).Try("choose a --dir that this user may write")
	}
	defer lock.Close()

	files, err := courier.Open(filepath.Join(opts.Dir, "files"), opts.Log)
	if err != nil {
		return fleet.Refuse(fleet.Invalid, "cannot use the agent's folder: %s", err).Try("choose a --dir that this user may write")
	}
	backend, err := openBackend(ctx, opts, id, files)
	if err != nil {
		return err
	}
	a := &agent{opts: opts, identity: id, backend: backend, courier: files, health: health.New(id.Name), hello: newHello(), witness: openWitness(opts.Dir)}
	a.hello.Seen = a.witness.kept
	if a.guests, err = a.openHypervisor(); err != nil {
		return errors.Join(err, backend.Close())
	} else if a.guests != nil {
		defer a.guests.Close()
	}
	err = a.run(ctx)
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, backend.Close())
}

func openBackend(ctx context.Context, opts Options, id *identity, files *courier.Courier) (Backend, error) {
	if id.Kubernetes.Role != "" {
		return openCluster(ctx, opts, id, files)
	}
	return process.Open(process.Config{
		Dir: filepath.Join(opts.Dir, "work"), Node: id.Name, Slots: id.slots(), Devices: id.Devices, RunAs: id.RunAs, Hypervisor: id.Libvirt != "", Mixed: id.Mixed, Keeper: opts.Keeper, Log: opts.Log,
		Inputs: files.Inputs, Outputs: files.Outputs,
	})
}

// run keeps a link open, and gives up only on what waiting cannot mend.
func (a *agent) run(ctx context.Context) error {
	var checks sync.WaitGroup
	defer checks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	checks.Go(func() { a.health.Run(ctx) })

	var lastFailure string
	for backoff := (link.Backoff{}); ; {
		worked, err := a.connect(ctx)
		if refusal := (*fleet.Refusal)(nil); ctx.Err() != nil || errors.As(err, &refusal) {
			return err
		}
		if worked {
			backoff, lastFailure = link.Backoff{}, ""
		}
		if err.Error() != lastFailure {
			lastFailure = err.Error()
			a.opts.Log.Warn("no link to the server; runs go on, and the agent keeps trying", "error", err)
		}
		select {
		case <-time.After(backoff.After(err)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// connect enrols if need be, and then runs one link to its end. worked reports
// whether the server answered on it with orders. The error is never nil.
func (a *agent) connect(ctx context.Context) (worked bool, err error) {
	id := a.identity
	if err := id.enrol(ctx); err != nil {
		return false, err
	}
	var conn *link.AgentConn
	err = id.findLeader(func(address string) (err error) {
		if conn, err = link.Dial(ctx, address, id.tlsConfig()); err == nil {
			id.prefer(address)
		}
		return err
	})
	if errors.Is(err, link.ErrRevoked) {
		a.opts.Log.Warn("the server does not know this agent; if its database was restored from before the node enrolled, join again, and the node's work carries on")
		return false, id.revoked(err)
	} else if err != nil {
		return false, err
	}
	id.join = "" // or a node that an admin removes would join again by itself
	return a.serve(ctx, conn, id.linked)
}
