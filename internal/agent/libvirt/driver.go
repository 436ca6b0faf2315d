// Package libvirt is the hypervisor.Driver for QEMU under libvirt, with qemu-img for its disks.
package libvirt

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"sync"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
)

// A client is one connection. Its requests cannot be cancelled, but closing it ends them all.
type client struct {
	*golibvirt.Libvirt
	socket net.Conn
}

func (e Endpoint) dial(ctx context.Context) (c client, err error) {
	for i, path := range e.sockets {
		var failure error
		if c.socket, failure = new(net.Dialer).DialContext(ctx, "unix", path); failure == nil || i == 0 || errors.Is(err, fs.ErrNotExist) {
			err = failure
		}
		if err == nil {
			break
		}
	}
	if err != nil {
		return c, fmt.Errorf("cannot connect to libvirt: %w", err)
	}
	defer context.AfterFunc(ctx, c.close)()
	c.Libvirt = golibvirt.NewWithDialer(dialers.NewAlreadyConnected(c.socket))
	if err := c.ConnectToURI(golibvirt.ConnectURI(e.uri)); err != nil {
		c.close()
		return c, fmt.Errorf("cannot connect to libvirt at %s: %w", e.uri, err)
	}
	return c, nil
}

func (c client) close() { _ = c.socket.Close() }

// with calls fn with the domain that has a UUID.
func (c client) with(uuid string, fn func(golibvirt.Domain) error) error {
	raw, err := hex.DecodeString(strings.ReplaceAll(uuid, "-", ""))
	if err != nil || len(raw) != golibvirt.UUIDBuflen {
		return fmt.Errorf("%.80q is not a UUID", uuid)
	}
	dom, err := c.DomainLookupByUUID(golibvirt.UUID(raw))
	if err != nil {
		return err
	}
	return fn(dom)
}

func hasCode(err error, code golibvirt.ErrorNumber) bool {
	var e golibvirt.Error
	return errors.As(err, &e) && e.Code == uint32(code)
}

type driver struct {
	client
	disks
	endpoint Endpoint
	life     context.Context // ends with the connection
	changes  chan struct{}
	relaying sync.WaitGroup

	mu         sync.Mutex
	migrations map[*migration]bool // nil once it is closed
}

// Connect opens a connection. ctx bounds only that.
func (e Endpoint) Connect(ctx context.Context) (hypervisor.Driver, error) {
	c, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, c.close)()
	life, end := context.WithCancel(context.Background())
	events, err := c.LifecycleEvents(life)
	if err != nil {
		end()
		c.close()
		return nil, fmt.Errorf("cannot follow libvirt's events: %w", err)
	}
	d := &driver{client: c, endpoint: e, life: life, changes: make(chan struct{}, 1), migrations: make(map[*migration]bool)}
	d.relaying.Go(func() {
		<-c.Disconnected()
		end()
	})
	d.relaying.Go(func() { tellChanges(events, d.changes) })
	return d, nil
}

// apart is with for a request that may take long. It has a connection of its own, which ends with
// the driver's, since libvirt serves only five of a connection's requests at once and surveys must not wait.
func (d *driver) apart(ctx context.Context, uuid string, fn func(client, golibvirt.Domain) error) error {
	c, err := d.endpoint.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	defer context.AfterFunc(d.life, c.close)()
	return c.with(uuid, func(dom golibvirt.Domain) error { return fn(c, dom) })
}

func (d *driver) Changes() <-chan struct{} { return d.changes }

func (d *driver) Close() {
	d.close()
	d.mu.Lock()
	migrations := d.migrations
	d.migrations = nil
	d.mu.Unlock()
	for m := range migrations {
		m.Close()
	}
	d.relaying.Wait()
}
