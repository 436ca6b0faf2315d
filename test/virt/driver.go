package virt

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"reflect"
	"sync"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
)

var errLost = errors.New("the connection to libvirt was lost")

// A conn is a connection to a fake libvirt.
type conn struct {
	dir    folder
	name   string
	pipe   *os.File
	daemon int
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	Close  func()
}

func (f folder) open(parent context.Context) (*conn, error) {
	c := &conn{dir: f, name: rand.Text() + pipeSuffix}
	err := f.with(func(s *state) (err error) {
		if c.daemon = s.Daemon; s.Down {
			return errors.New("cannot connect to libvirt: connection refused")
		}
		if err := syscall.Mkfifo(f.path(c.name), 0o600); err != nil {
			return err
		}
		c.pipe, err = os.OpenFile(f.path(c.name), os.O_RDWR, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(parent)
	c.Close = sync.OnceFunc(func() {
		c.cancel()
		_ = c.pipe.Close()
		c.tasks.Wait()
		_ = os.Remove(f.path(c.name))
		_ = f.with(func(*state) error { return nil }) // which ends its jobs
	})
	return c, nil
}

// do carries out a primitive, unless the connection is lost or a test has made it fail.
func (c *conn) do(primitive string, fn func(*state) error) error {
	return c.dir.with(func(s *state) error {
		if c.ctx.Err() != nil || s.Daemon != c.daemon {
			return errLost
		}
		if f := s.Faults[primitive]; f.Times != 0 {
			s.Faults[primitive] = fault{f.Message, max(f.Times-1, Always)}
			return errors.New(f.Message)
		}
		return fn(s)
	})
}

func isPrimitive(name string) bool {
	_, ofDriver := reflect.TypeFor[hypervisor.Driver]().MethodByName(name)
	_, ofMigration := reflect.TypeFor[hypervisor.Migration]().MethodByName(name)
	return ofDriver || ofMigration
}

// A driver is a hypervisor.Driver.
type driver struct {
	*conn
	changes chan struct{}

	mu         sync.Mutex
	migrations []*conn
}

func (f folder) connect(context.Context) (hypervisor.Driver, error) {
	c, err := f.open(context.Background())
	if err != nil {
		return nil, err
	}
	d := &driver{conn: c, changes: make(chan struct{}, 1)}
	c.tasks.Go(d.listen)
	return d, nil
}

func (d *driver) listen() {
	defer close(d.changes)
	for news := make([]byte, 512); ; {
		if _, err := d.pipe.Read(news); err != nil || d.do("", func(*state) error { return nil }) != nil {
			return
		}
		select {
		case d.changes <- struct{}{}:
		default:
		}
	}
}

func (d *driver) Changes() <-chan struct{} { return d.changes }

func (d *driver) Close() {
	d.conn.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.migrations {
		m.Close()
	}
}
