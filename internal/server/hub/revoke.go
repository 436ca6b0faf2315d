package hub

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// onRevoked calls cut if a certificate ceases to speak for its agent, until stop returns. The caller checks it once after this.
func (h *Hub) onRevoked(cert *x509.Certificate, cut func()) (stop func()) {
	changed, unwatch := h.writer.Watch(control.TopicOfAgent(cert.Subject.CommonName))
	stopped := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		select {
		case <-changed:
			cut()
		case <-stopped:
		}
	})
	return sync.OnceFunc(func() {
		unwatch()
		close(stopped)
		watching.Wait()
	})
}

// revocable returns a request that ends with its certificate, even in the middle of a file.
func (h *Hub) revocable(w http.ResponseWriter, r *http.Request, cert *x509.Certificate) (_ *http.Request, stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	unwatch := h.onRevoked(cert, func() {
		cancel()
		conn := http.NewResponseController(w)
		_, _ = conn.SetReadDeadline(time.Now()), conn.SetWriteDeadline(time.Now()) // they fail only if it is closed
	})
	return r.WithContext(ctx), func() { unwatch(); cancel() }
}

// A revocableStream is an end of a tunnel, which may outlast its request.
type revocableStream struct {
	io.ReadWriteCloser
	stop func()
}

func (s revocableStream) Close() error {
	defer s.stop()
	return s.ReadWriteCloser.Close()
}

// revokedMeanwhile reports whether a certificate was revoked before onRevoked could see it.
func (h *Hub) revokedMeanwhile(cert *x509.Certificate) bool {
	refusal, refused := errors.AsType[*fleet.Refusal](h.writer.View(func(state *control.State) error { _, err := bearerOf(state, cert); return err }))
	return refused && refusal.Code == fleet.Forbidden
}
