package hypervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A task is a guest's latest call.
type task struct {
	id     string
	cancel context.CancelCauseFunc
	done   chan struct{}
	// These are guarded by the Host's mu. A call that was cut short ends with no reply.
	reply *fleet.Reply
	ended time.Time
}

var errSuperseded = errors.New("the call was cut short by a later one")

// Apply begins calls, without waiting for them.
func (h *Host) Apply(calls []fleet.Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return
	}
	for _, call := range calls {
		last := h.latest[call.Guest.ID]
		if last != nil && last.id == call.ID {
			if reply := last.reply; reply != nil {
				h.busy.Go(func() { h.publish(reply) })
			}
			continue
		}
		if last != nil {
			last.cancel(errSuperseded)
		}
		ctx, cancel := context.WithCancelCause(h.ctx)
		t := &task{id: call.ID, cancel: cancel, done: make(chan struct{})}
		h.latest[call.Guest.ID] = t
		go h.run(ctx, t, last, call) // Close waits for its parts, but not for Around
	}
}

func (h *Host) run(ctx context.Context, t, last *task, call fleet.Call) {
	defer close(t.done)
	defer t.cancel(nil)
	<-h.tried
	h.mu.Lock()
	conn := h.conn
	h.mu.Unlock()
	if last != nil {
		<-last.done
	}
	// With no connection there is no reply: the next one's Instance tells the server so.
	var reply *fleet.Reply
	if conn != nil && h.around(conn, call, false) {
		defer context.AfterFunc(conn.ctx, func() { t.cancel(context.Cause(conn.ctx)) })()
		h.whileOpen(func() { reply = new(h.answer(ctx, conn, call)) })
		if !h.around(conn, call, true) {
			reply = nil
		}
	}
	h.whileOpen(func() {
		h.sending.Lock()
		defer h.sending.Unlock()
		h.mu.Lock()
		if h.conn != conn {
			reply = nil
		}
		t.reply, t.ended = reply, time.Now()
		h.mu.Unlock()
		if reply != nil {
			h.survey(reply)
		}
	})
}

// around calls the hook, and reports whether the connection has outlasted it.
func (h *Host) around(conn *connection, call fleet.Call, done bool) bool {
	if h.config.Around != nil && conn.ctx.Err() == nil {
		h.config.Around(call, done)
	}
	return conn.ctx.Err() == nil
}

func (h *Host) answer(ctx context.Context, conn *connection, call fleet.Call) fleet.Reply {
	w := &work{
		call: call, conn: conn, cache: h.cache, transport: h.config.Transport, reply: fleet.Reply{Call: call.ID},
		m: Machine{Guest: call.Guest, Dir: filepath.Join(h.guests, call.Guest.ID), Accelerator: call.Accelerator},
	}
	err := errors.Join(checkCall(call), ctx.Err())
	if err == nil {
		err = w.do(ctx)
	}
	if err == nil {
		return w.reply
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if _, lost := conn.list(); lost != nil { // the call may be the first to notice, and then it was cut short
		conn.lose(lost)
	}
	h.config.Log.Warn("a call failed", "verb", call.Verb, "guest", call.Guest.Name, "error", err)
	return fleet.Reply{Call: call.ID, Error: oneLine(err)}
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// A work is a call as it is carried out.
type work struct {
	call      fleet.Call
	m         Machine
	conn      *connection
	cache     *blob.Cache
	transport Transport
	reply     fleet.Reply
}

var verbs = map[fleet.Verb]func(*work, context.Context) error{
	fleet.Fetch: (*work).fetch, fleet.Create: (*work).create, fleet.Import: (*work).importDisk, fleet.Copy: (*work).copyDisk,
	fleet.Export: (*work).export, fleet.Capture: (*work).capture, fleet.Network: (*work).network, fleet.Tidy: (*work).tidy,

	fleet.Fence: (*work).fence, fleet.Define: (*work).define, fleet.Undefine: (*work).undefine,
	fleet.Start: (*work).start, fleet.Stop: (*work).stop, fleet.Pause: (*work).pause, fleet.Unpause: (*work).unpause,
	fleet.Save: (*work).save, fleet.Attach: (*work).attach, fleet.Detach: (*work).detach,

	fleet.MigrateBegin: (*work).migrate, fleet.MigratePrepare: (*work).migrate, fleet.MigratePerform: (*work).migrate,
	fleet.MigrateFinish: (*work).migrate, fleet.MigrateConfirm: (*work).migrate,
}

func (w *work) do(ctx context.Context) error {
	verb := verbs[w.call.Verb]
	if verb == nil {
		return fmt.Errorf("the agent does not know the verb %.80q; upgrade it", w.call.Verb)
	}
	return verb(w, ctx)
}

// keepTidy forgets old replies, and evicts the images that no guest uses.
func (h *Host) keepTidy() {
	const keep = 24 * time.Hour
	for tick := time.Tick(time.Hour); ; {
		cutoff := time.Now().Add(-keep)
		if err := h.cache.Evict(cutoff, math.MaxInt64); err != nil {
			h.config.Log.Warn("an unused image could not be removed", "error", err)
		}
		h.mu.Lock()
		maps.DeleteFunc(h.latest, func(_ string, t *task) bool { return !t.ended.IsZero() && t.ended.Before(cutoff) })
		h.mu.Unlock()
		select {
		case <-tick:
		case <-h.ctx.Done():
			return
		}
	}
}
