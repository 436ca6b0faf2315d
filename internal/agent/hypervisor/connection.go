package hypervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// The pause before libvirt is tried again starts short, since most outages are a restart.
	firstPause, longestPause = 5 * time.Millisecond, 2 * time.Second
	// patience is how long libvirt may take over a connection or a survey before it counts as lost.
	patience = time.Minute
	// glance is how often a call that waits for a guest looks at it, since not every change is an event.
	glance = 100 * time.Millisecond
)

// A connection is one Driver's life. The calls that began in it end with it.
type connection struct {
	Driver
	ctx  context.Context
	lose context.CancelCauseFunc

	mu         sync.Mutex
	changed    chan struct{}        // closed and replaced at each change
	migrations map[string]migration // by guest
}

func (h *Host) stayConnected() {
	tried := sync.OnceFunc(func() { close(h.tried) })
	defer tried()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		ctx, cancel := context.WithTimeout(h.ctx, patience)
		driver, err := h.config.Connect(ctx)
		cancel()
		if err == nil {
			began := time.Now()
			if err = h.use(driver, tried); time.Since(began) > pause {
				pause = firstPause
			}
		}
		if h.ctx.Err() != nil {
			return
		}
		h.announce(nil, oneLine(err))
		tried()
		select {
		case <-time.After(pause):
		case <-h.ctx.Done():
			return
		}
	}
}

// use sends a survey at each of a driver's changes, and returns why it was lost.
func (h *Host) use(driver Driver, ready func()) error {
	conn := &connection{Driver: driver, changed: make(chan struct{}), migrations: make(map[string]migration)}
	conn.ctx, conn.lose = context.WithCancelCause(h.ctx)
	defer driver.Close()
	defer context.AfterFunc(conn.ctx, driver.Close)() // a survey may be waiting for it
	h.announce(conn, "")
	ready()
	for {
		select {
		case <-conn.ctx.Done():
			return context.Cause(conn.ctx)
		case _, alive := <-driver.Changes():
			if !alive {
				conn.lose(errors.New("the connection to libvirt was lost"))
				continue
			}
			conn.mu.Lock()
			close(conn.changed)
			conn.changed = make(chan struct{})
			conn.mu.Unlock()
			h.publish(nil)
		}
	}
}

// announce puts a connection in use, or the trouble that there is none, and sends a survey if that is news.
func (h *Host) announce(conn *connection, trouble string) {
	h.sending.Lock()
	defer h.sending.Unlock()
	h.mu.Lock()
	was := h.trouble
	if h.conn, h.trouble = conn, trouble; conn != nil || h.instance == "" {
		h.instance = rand.Text()
	}
	h.mu.Unlock()
	switch {
	case conn != nil:
		h.config.Log.Info("connected to libvirt")
	case trouble == was:
		return
	default:
		h.config.Log.Warn("libvirt does not answer; guests go on, and the agent keeps trying", "error", trouble)
	}
	h.survey(nil)
}

func (c *connection) list() ([]fleet.Domain, error) {
	silence := time.AfterFunc(patience, func() { c.lose(fmt.Errorf("nothing was heard from libvirt for %s", patience)) })
	defer silence.Stop()
	domains, err := c.List(c.ctx)
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	return domains, err
}

// await reports whether a domain comes to be as wanted within a time.
func (c *connection) await(ctx context.Context, uuid string, within time.Duration, wanted func(Inspection) bool) (bool, error) {
	for deadline := time.Now().Add(within); ; {
		c.mu.Lock()
		changed := c.changed
		c.mu.Unlock()
		d, err := c.Inspect(ctx, uuid)
		if err != nil || wanted(d) {
			return err == nil, err
		}
		left := time.Until(deadline)
		if left <= 0 {
			return false, nil
		}
		select {
		case <-changed:
		case <-time.After(min(left, glance)):
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}
