// Package hub is the server's end of its agents' links.
//
// It turns what agents say into commands for the writer. Heartbeats and output
// it deals with itself, so they never wait for a commit.
package hub

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Hub holds the open links.
type Hub struct {
	ctx       context.Context
	db        *store.DB
	writer    *control.Writer
	authority *auth.Authority
	archives  *archive.Folder
	log       *slog.Logger
	// Own is the address at which other machines reach the server's, which an agent on loopback shares.
	Own string
	// Blobs has the images and disks that hypervisors fetch and send, and Files jobs' inputs and outputs.
	Blobs, Files *blob.Folder
	transfers    transfers
	// openings has links take turns until their first commit, so that a fleet's reports do not stand between users and the writer.
	openings gate.Gate

	mu       sync.Mutex
	sessions map[string]*session // by agent
	servers  []string
	pickups  map[string]*pickup // by ticket
}

// New returns a hub whose links last until ctx ends.
func New(ctx context.Context, db *store.DB, writer *control.Writer, authority *auth.Authority, archives *archive.Folder, log *slog.Logger) *Hub {
	return &Hub{ctx: ctx, db: db, writer: writer, authority: authority, archives: archives, log: log, sessions: make(map[string]*session), pickups: make(map[string]*pickup),
		openings: gate.Gate{Limits: gate.Limits{Active: 64, Queued: 1024, Open: math.MaxInt, Patience: link.OpeningTimeout / 2, Turn: time.Second}}}
}

// Serve runs the link that a request opens, for the agent whose certificate it
// came with. It returns a refusal only while the request can still be answered.
func (h *Hub) Serve(w http.ResponseWriter, r *http.Request) error {
	cert, err := certificateOf(r)
	if err != nil {
		return err
	}
	opening, err := h.openings.Enter(r.Context(), "")
	if err != nil {
		return err
	}
	defer opening.Leave()
	s := &session{hub: h, agent: cert.Subject.CommonName, reads: make(map[uint64]chan link.Output), ended: make(chan struct{}),
		posted: make(chan struct{}, maxPosted), opened: func() { opening.StepAside(); gate.StepAside(r.Context()) }}
	s.seen, _, _ = net.SplitHostPort(r.RemoteAddr)
	if net.ParseIP(s.seen).IsLoopback() {
		s.seen = cmp.Or(h.Own, s.seen)
	}
	err = h.writer.View(func(state *control.State) error {
		agent, err := bearerOf(state, cert)
		if err != nil {
			return err
		}
		s.log, s.heartbeat = h.log.With("node", agent.Name), state.Site().Heartbeat
		return nil
	})
	if err != nil {
		h.noteStranger(cert, r)
		return err
	}
	if s.ServerConn, err = link.Accept(h.ctx, w, r); err != nil {
		s.log.Warn("an agent's link could not be opened", "error", err)
		return nil
	}
	defer s.Shutdown()
	defer h.onRevoked(cert, s.Close)()
	if h.revokedMeanwhile(cert) {
		return nil
	}
	if err := h.run(s, cert); err != nil {
		s.log.Warn("refused an agent's link", "error", err)
		s.Send(link.FromServer{Welcome: &link.Welcome{Refused: err.Error()}})
	}
	return nil
}

func certificateOf(r *http.Request) (*x509.Certificate, error) {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return nil, fleet.Refuse(fleet.Unauthenticated, "a link needs an agent's certificate").Try("enrol the node with: ostler agent --join TOKEN")
	}
	return r.TLS.VerifiedChains[0][0], nil
}

// bearerOf returns the agent that a certificate speaks for.
func bearerOf(state *control.State, cert *x509.Certificate) (*control.Agent, error) {
	agent, err := state.Agent(cert.Subject.CommonName)
	if err == nil && agent.KeyHash != link.Fingerprint(cert.RawSubjectPublicKeyInfo) {
		return nil, fleet.Refuse(fleet.Forbidden, "the certificate's key is not the one that node %s enrolled", agent.Name)
	}
	return agent, err
}

func (h *Hub) run(s *session, cert *x509.Certificate) error {
	first, err := s.Receive(link.OpeningTimeout)
	if err != nil || first.Hello == nil {
		return errors.New("the agent did not say hello")
	}
	version, err := negotiate(*first.Hello)
	if err != nil {
		return err
	}
	s.instance = first.Hello.Instance
	if err := h.admit(s); err != nil {
		return err
	}
	defer h.release(s)
	if err := h.witness(s.agent, first.Hello.Seen); err != nil {
		return err
	}
	h.welcome(s, version)

	var renewing sync.WaitGroup
	defer renewing.Wait()
	renewing.Go(func() { keepRenewed(h.authority, cert, s.Send, s.Done(), s.log) })
	s.serve()
	return nil
}

func (h *Hub) welcome(s *session, version int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.welcomed = true
	s.Send(link.FromServer{Servers: h.servers,
		Welcome: &link.Welcome{Version: version, Features: []string{link.FeatureClusters}, Heartbeat: s.heartbeat}})
}

// Announce tells every agent the addresses of the site's servers, if they are news.
func (h *Hub) Announce(servers []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Equal(servers, h.servers) {
		return
	}
	h.servers = servers
	for _, s := range h.sessions {
		if s.welcomed {
			s.Send(link.FromServer{Servers: servers})
		}
	}
}

// negotiate returns the version that a link will speak, or why there can be no link.
func negotiate(hello link.Hello) (int, error) {
	if hello.Version < link.OldestVersion {
		return 0, fmt.Errorf("the agent speaks version %d, and the server no less than %d; upgrade the agent", hello.Version, link.OldestVersion)
	}
	return min(hello.Version, link.Version), nil
}

// witness has restore mode begin, before an agent can report, if it has seen more than the
// database has. The server would otherwise take finished runs for unstarted ones.
func (h *Hub) witness(agent string, seen fleet.Stamp) error {
	var behind bool
	err := h.db.Read(h.ctx, func(r store.Reader) (err error) { behind, err = store.Lacks(r, seen); return err })
	if !behind || err != nil {
		return err
	}
	return h.writer.Do(h.ctx, func(tx *control.Tx) error { return tx.Witness(agent, seen) })
}

// noteStranger tells restore mode of an agent that has been refused.
func (h *Hub) noteStranger(cert *x509.Certificate, r *http.Request) {
	if !h.writer.Restoring() {
		return
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	if err := h.writer.Do(h.ctx, func(tx *control.Tx) error {
		tx.NoteStranger(link.Fingerprint(cert.RawSubjectPublicKeyInfo), address)
		return nil
	}); err != nil {
		h.log.Warn("an unknown agent could not be listed", "address", address, "error", err)
	}
}

// admit makes s its agent's only session. An earlier one has ended by then, so
// the writer gets the two sessions' commands in order.
func (h *Hub) admit(s *session) error {
	for {
		h.mu.Lock()
		old := h.sessions[s.agent]
		if old == nil {
			h.sessions[s.agent] = s
		}
		h.mu.Unlock()
		switch {
		case old == nil:
			return nil
		case old.instance != s.instance:
			// Two agents with one identity would each report the other's keeper dead.
			return errors.New("another agent is connected with this node's certificate; if its folder was copied, enrol each machine under its own name")
		}
		old.Close()
		<-old.ended
	}
}

func (h *Hub) release(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, s.agent)
	close(s.ended)
}

// Read asks an agent for a run's output. It reports false if the agent does not answer.
func (h *Hub) Read(ctx context.Context, agent string, read link.Read) (link.Output, bool) {
	h.mu.Lock()
	s := h.sessions[agent]
	h.mu.Unlock()
	if s == nil {
		return link.Output{}, false
	}
	gate.StepAside(ctx)
	return s.read(ctx, read)
}
