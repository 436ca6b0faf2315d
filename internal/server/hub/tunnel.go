package hub

import (
	"context"
	"crypto/x509"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// dialTimeout is how long the source of a migration waits for the destination, which should be there first.
const dialTimeout = time.Minute

type streamName struct{ operation, stream string }

// transfers holds the places at which the ends of streams meet.
type transfers struct {
	mu       sync.Mutex
	meetings map[streamName]*meeting
}

type meeting struct {
	present int
	// The dialling end offers a channel, on which the accepting end then sends its stream, or nil.
	offers chan chan io.ReadWriteCloser
}

func (t *transfers) attend(name streamName) (offers chan chan io.ReadWriteCloser, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.meetings == nil {
		t.meetings = make(map[streamName]*meeting)
	}
	m := t.meetings[name]
	if m == nil {
		m = &meeting{offers: make(chan chan io.ReadWriteCloser)}
		t.meetings[name] = m
	}
	m.present++
	return m.offers, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if m.present--; m.present == 0 {
			delete(t.meetings, name)
		}
	}
}

// tunnel joins one end of a stream to the other. A request is upgraded only once they
// have met, since until then its context tells whether its agent is still there.
func (h *Hub) tunnel(w http.ResponseWriter, r *http.Request, cert *x509.Certificate, name streamName, end link.End) error {
	err := h.writer.View(func(state *control.State) error {
		agent, err := bearerOf(state, cert)
		if err == nil && !state.Party(agent.ID, name.operation) {
			return fleet.Refuse(fleet.Forbidden, "node %s has no part in that operation, or it has ended", agent.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	offers, leave := h.transfers.attend(name)
	defer leave()
	switch end {
	case link.Accepting:
		select {
		case offer := <-offers:
			offer <- h.upgrade(w, r, cert)
			return nil
		case <-r.Context().Done():
		}
	case link.Dialling:
		offer := make(chan io.ReadWriteCloser, 1)
		select {
		case offers <- offer:
			splice(h.ctx, h.upgrade(w, r, cert), <-offer)
			return nil
		case <-r.Context().Done():
		case <-time.After(dialTimeout):
		}
	default:
		return errNoRoute()
	}
	return fleet.Refuse(fleet.Unavailable, "the other node did not open its end of the tunnel")
}

// upgrade returns nil if it has had to refuse the request.
func (h *Hub) upgrade(w http.ResponseWriter, r *http.Request, cert *x509.Certificate) io.ReadWriteCloser {
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		h.log.Warn("a migration's tunnel could not be opened", "error", err)
		return nil
	}
	stream := revocableStream{link.Stream(h.ctx, ws), h.onRevoked(cert, func() { _ = ws.CloseNow() })}
	if h.revokedMeanwhile(cert) {
		_ = ws.CloseNow()
	}
	return stream
}

func splice(ctx context.Context, a, b io.ReadWriteCloser) {
	switch {
	case a != nil && b != nil:
		link.Splice(ctx, a, b)
	case a != nil:
		_ = a.Close()
	case b != nil:
		_ = b.Close()
	}
}
