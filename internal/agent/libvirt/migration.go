package libvirt

import (
	"context"
	"errors"
	"fmt"
	"sync"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A migration has a connection of its own, since libvirt gives up an unfinished one when that closes.
type migration struct {
	client
	driver *driver
	m      hypervisor.Machine
	flags  golibvirt.DomainMigrateFlags
	relay  *relay
	once   sync.Once
}

// sourceFlags keep the domain from changing between the steps, and slow a guest that dirties its memory faster than it is sent.
const sourceFlags = golibvirt.MigrateChangeProtection | golibvirt.MigrateAutoConverge

func (d *driver) Migrate(ctx context.Context, m hypervisor.Machine, paused bool, tunnel hypervisor.Tunnel) (hypervisor.Migration, error) {
	owner, err := d.qemuAccount()
	if err != nil {
		return nil, err
	}
	g := &migration{driver: d, m: m, flags: golibvirt.MigrateLive | golibvirt.MigratePersistDest | golibvirt.MigrateUndefineSource | golibvirt.MigrateNonSharedInc}
	if paused {
		g.flags |= golibvirt.MigratePaused
	}
	if g.client, err = d.endpoint.dial(ctx); err != nil {
		return nil, err
	}
	if g.relay, err = newRelay(m, owner, tunnel); err != nil {
		g.close()
		return nil, fmt.Errorf("make a folder for the migration's sockets: %w", err)
	}
	d.mu.Lock()
	open := d.migrations != nil
	if open {
		d.migrations[g] = true
	}
	d.mu.Unlock()
	if !open {
		g.Close()
		return nil, errors.New("the connection to libvirt was lost")
	}
	return g, nil
}

func (g *migration) Close() {
	g.once.Do(func() {
		g.close()
		g.relay.close()
		g.driver.mu.Lock()
		defer g.driver.mu.Unlock()
		delete(g.driver.migrations, g)
	})
}

func param(name, value string) golibvirt.TypedParam {
	return golibvirt.TypedParam{Field: name, Value: *golibvirt.NewTypedParamValueString(value)}
}

// params has QEMU use the relay's sockets, so that no port is opened.
func (g *migration) params(more ...golibvirt.TypedParam) []golibvirt.TypedParam {
	return append(more,
		param(golibvirt.MigrateParamURI, "unix://"+g.relay.socket(memoryStream)),
		param(golibvirt.MigrateParamDisksURI, "unix://"+g.relay.socket(diskStream)))
}

func (g *migration) Begin(context.Context) (baton fleet.Baton, err error) {
	err = g.with(g.m.UUID, func(dom golibvirt.Domain) (err error) {
		baton.Cookie, baton.XML, err = g.DomainMigrateBegin3Params(dom, g.params(), uint32(g.flags|sourceFlags))
		return err
	})
	return baton, err
}

// Prepare hands on the XML with this node's paths, for the source to send as the persistent definition.
func (g *migration) Prepare(_ context.Context, baton fleet.Baton) (next fleet.Baton, err error) {
	if next.XML, err = rehome(baton.XML, g.m); err != nil {
		return next, err
	}
	next.Cookie, _, err = g.DomainMigratePrepare3Params(g.params(param(golibvirt.MigrateParamDestXML, next.XML)), baton.Cookie, uint32(g.flags))
	if err == nil {
		g.relay.receive()
	}
	return next, explainBridge(err)
}

func (g *migration) Perform(ctx context.Context, baton fleet.Baton) (next fleet.Baton, err error) {
	if err := g.relay.send(); err != nil {
		return next, fmt.Errorf("listen for the migration: %w", err)
	}
	defer context.AfterFunc(ctx, g.relay.cut)() // QEMU may be waiting for the tunnel, where no abort reaches it
	err = g.with(g.m.UUID, func(dom golibvirt.Domain) error {
		return g.abortable(ctx, dom, func() (err error) {
			params := g.params(param(golibvirt.MigrateParamPersistXML, baton.XML))
			next.Cookie, err = g.DomainMigratePerform3Params(dom, nil, params, baton.Cookie, g.flags|sourceFlags)
			return err
		})
	})
	return next, g.relay.explain(err)
}

// Finish waits for libvirt's answer even if ctx ends, so that whoever asks next knows which end has the guest.
func (g *migration) Finish(ctx context.Context, baton fleet.Baton) (next fleet.Baton, err error) {
	defer context.AfterFunc(ctx, g.relay.cut)()
	err = g.with(g.m.UUID, func(dom golibvirt.Domain) (err error) {
		_, next.Cookie, err = g.DomainMigrateFinish3Params(g.params(param(golibvirt.MigrateParamDestName, dom.Name)), baton.Cookie, uint32(g.flags), 0)
		return err
	})
	return next, g.relay.explain(err)
}

func (g *migration) Confirm(_ context.Context, baton fleet.Baton) error {
	return g.with(g.m.UUID, func(dom golibvirt.Domain) error {
		return g.DomainMigrateConfirm3Params(dom, g.params(), baton.Cookie, uint32(g.flags|sourceFlags), 0)
	})
}
