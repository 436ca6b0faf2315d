package hub

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"io"
	"net/http"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/gate"
)

// A pickup joins a user's request for a run's leftovers to the request in which its agent sends them.
type pickup struct {
	agent string
	tree  chan io.Reader
	done  chan struct{} // closed when the user's request has no more use for the tree
}

// Leftovers asks a run's node for the files that the run has left there, and passes them to use as they come.
func (h *Hub) Leftovers(ctx context.Context, run fleet.Run, request link.LeftoversRequest, use func(tree io.Reader)) error {
	ticket := rand.Text()
	p := &pickup{agent: run.Agent, tree: make(chan io.Reader), done: make(chan struct{})}
	h.mu.Lock()
	h.pickups[ticket] = p
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.pickups, ticket)
		close(p.done)
	}()

	short := fleet.ShortID(run.ID)
	unreached := fleet.Refuse(fleet.Conflict, "the files that run %s left are on node %s, which cannot be reached", short, run.Node).Try("try again when the node is back")
	request.Ticket = ticket
	answer, answered := h.Read(ctx, run.Agent, link.Read{Run: run.ID, Leftovers: &request})
	switch {
	case !answered:
		return unreached
	case !answer.Sending && !answer.NoLeftovers:
		return fleet.Refuse(fleet.Conflict, "the agent of node %s is of a release that cannot send the files that run %s left", run.Node, short).
			Try("copy them from the run's scratch folder on the node, and upgrade the agent")
	case !answer.Sending:
		return fleet.Refuse(fleet.NotFound, "node %s no longer has the files that run %s left", run.Node, short).
			Try("name such files with --output-path; retention.scratch and retention.maxLeftovers say how long the rest stay")
	}
	select {
	case tree := <-p.tree:
		use(tree)
		return nil
	case <-time.After(link.OpeningTimeout):
	case <-ctx.Done():
	}
	return unreached
}

// putLeftovers hands an agent's stream to the user's request that is waiting for it.
func (h *Hub) putLeftovers(r *http.Request, cert *x509.Certificate, ticket string) error {
	err := h.writer.View(func(state *control.State) error {
		_, err := bearerOf(state, cert)
		return err
	})
	if err != nil {
		return err
	}
	h.mu.Lock()
	p := h.pickups[ticket]
	h.mu.Unlock()
	unwanted := fleet.Refuse(fleet.NotFound, "nobody is waiting for these files")
	if p == nil || p.agent != cert.Subject.CommonName {
		return unwanted
	}
	gate.StepAside(r.Context())
	select {
	case p.tree <- r.Body:
		<-p.done
		return nil
	case <-p.done:
		return unwanted
	}
}
