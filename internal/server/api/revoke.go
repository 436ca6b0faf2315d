package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	// heldAfter spares the many short requests the cost of being watched.
	heldAfter = 100 * time.Millisecond
	// lastWords is how long a request that is cut off has in which to say why.
	lastWords = 250 * time.Millisecond
)

var errTokenEnded = fleet.Refuse(fleet.Unauthenticated, "the token has expired, or has been revoked").Try("ask an admin for a new one: ostler token create")

// revocable returns a request that ends when its token does, if it is one that can last: a wait, a download or an upload.
// A command is left to finish, so that it is never refused after it has been committed. The event stream checks for itself.
func (h *handler) revocable(w http.ResponseWriter, r *http.Request, token fleet.Token) (_ *http.Request, stop func()) {
	upload := r.URL.Path == filesPath || r.URL.Path == inputsPath
	if r.Method != http.MethodGet && !upload || r.URL.Path == api.Prefix+"/events/stream" {
		return r, func() {}
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	var watching sync.WaitGroup
	watching.Add(1)
	held := time.AfterFunc(heldAfter, func() {
		defer watching.Done()
		if !h.awaitEnd(ctx, token) {
			return
		}
		cancel(errTokenEnded)
		conn := http.NewResponseController(w)
		if _ = conn.SetWriteDeadline(time.Now().Add(lastWords)); upload { // a request from within the process has no deadlines
			_ = conn.SetReadDeadline(time.Now())
		}
	})
	return r.WithContext(ctx), func() {
		if cancel(nil); !held.Stop() {
			watching.Wait()
		}
	}
}

// awaitEnd reports whether a token is revoked or expires before ctx ends.
func (h *handler) awaitEnd(ctx context.Context, token fleet.Token) bool {
	changed, stop := h.Writer.Watch(control.TopicTokens)
	defer stop()
	var expired <-chan time.Time
	if !token.Expires.IsZero() {
		expired = time.After(time.Until(token.Expires))
	}
	for {
		if known, err := read(ctx, h, func(r store.Reader) (bool, error) { return store.HasToken(r, token.ID) }); err == nil && !known {
			return true
		}
		select {
		case <-changed:
		case <-expired:
			return true
		case <-ctx.Done():
			return false
		}
	}
}
