// Package server wires a site together: its database, its writer, and the one
// port on which people and agents reach it.
package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	wire "github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/api"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/server/leader"
	"github.com/ostler-fleet/ostler/internal/server/metrics"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Options say how to run a server. Only Home and Log must be set.
type Options struct {
	Home      string
	DB        string   // by default, a SQLite file in the home
	Shared    string   // the folder that all of a site's servers have; by default, the home
	Listen    string   // by default, loopback
	Advertise []string // the names by which other machines reach it
	Config    string   // the settings file; without one, the stored settings stay in force
	// TLSCert and TLSKey are files of a certificate to show to clients, in place of the site's own.
	TLSCert, TLSKey string
	SecretKey       string // the file of the key that encrypts secrets; by default, one in the shared folder
	Log             *slog.Logger
}

// The files in a home.
const (
	databaseFile = "ostler.db"
	lockFile     = "server.lock"
	caFile       = "ca.crt"
	portFile     = "port"
)

// A Server is a running server, which leads or stands by.
type Server struct {
	opts     Options
	endpoint endpoint
	port     string
	self     store.Server
	site     string
	profile  client.Profile

	term       atomic.Pointer[term] // nil while it stands by
	configured chan struct{}        // closed once its settings file is in force

	// These are nil on SQLite.
	elector *leader.Elector
	shared  *store.DB
	standby http.Handler

	tasks   *errgroup.Group
	stop    context.CancelFunc
	closers []io.Closer
}

// Start returns a server that is serving, until ctx ends. Wait must follow.
func Start(ctx context.Context, opts Options) (*Server, error) {
	s := &Server{opts: opts, configured: make(chan struct{})}
	ctx, s.stop = context.WithCancel(ctx)
	s.tasks, ctx = errgroup.WithContext(ctx)
	if err := s.start(ctx); err != nil {
		s.stop()
		return nil, cmp.Or(s.Wait(), err)
	}
	return s, nil
}

// Wait returns once the server has stopped, with the reason if it was not asked to.
func (s *Server) Wait() error {
	err := s.tasks.Wait()
	s.stop()
	for i := len(s.closers) - 1; i >= 0; i-- {
		_ = s.closers[i].Close() // all that matters is on disk
	}
	return err
}

// URL returns where clients on this machine reach the server.
func (s *Server) URL() string { return s.endpoint.url }

func (s *Server) start(ctx context.Context) error {
	// Whatever can be refused is, before anything is changed.
	if s.opts.Config != "" {
		if _, err := s.parseConfig(); err != nil {
			return err
		}
	}
	if err := s.lockHome(); err != nil {
		return err
	}
	if err := checkNotMoved(s.location()); err != nil {
		return err
	}
	folder, err := s.opts.openShared()
	if err != nil {
		return err
	}
	tcp, err := s.listen()
	if err != nil {
		return err
	}
	s.closers, s.self = append(s.closers, tcp), s.describe(tcp.Addr(), folder)
	certs, err := newCertificates(s.opts, s.endpoint.hosts)
	if err != nil {
		return err
	}

	open := s.openAlone
	if store.IsPostgres(s.location()) {
		open = s.openWithOthers
	}
	old, _ := client.ReadProfile(s.opts.Home) // a missing or damaged one is replaced
	authority, token, err := open(ctx, old.Token)
	if err == nil {
		s.site = authority.SiteID()
		err = s.opts.claimShared(s.site)
	}
	if err == nil {
		err = s.writeProfile(authority, token)
	}
	if err != nil {
		return err
	}
	// A leader's agents must not be given the old settings first. A standby has to be serving, to pass its own on.
	early := s.opts.Config == "" || s.leading() != nil && s.Reload(ctx) == nil
	s.serve(ctx, newListener(tcp, gate.Pace(certs.config(authority), link.Protocol)))
	if !early {
		if err := s.Reload(ctx); err != nil {
			return err
		}
	}
	close(s.configured)
	if s.elector != nil {
		s.warnIfApart()
		s.tasks.Go(func() error { s.followRoll(ctx); return nil })
	}
	return nil
}

// openAlone opens a SQLite site, and returns its CA and an admin's token.
func (s *Server) openAlone(ctx context.Context, token string) (*auth.Authority, string, error) {
	t, err := s.lead(ctx, nil)
	if err != nil {
		return nil, "", err
	}
	s.tasks.Go(func() error { return s.serveOut(t) })
	s.term.Store(t)
	token, err = t.adminToken(token)
	return t.authority, token, err
}

// openWithOthers is openAlone for PostgreSQL.
func (s *Server) openWithOthers(ctx context.Context, token string) (*auth.Authority, string, error) {
	if err := s.attach(ctx); err != nil {
		return nil, "", err
	}
	s.elector = leader.New(s.shared, s.self, s.opts.Log)
	s.standby = api.NewStandby(s.self.ID, s.shared, s.roll, metrics.Standby())
	s.tasks.Go(func() error { return s.contend(ctx) })
	return s.settle(ctx, token)
}

var errOtherSite = fleet.Refuse(fleet.Conflict, "the database now holds another site").Try("start the server again, if that is as it should be")

// serveOut tends a term until it has ended.
func (s *Server) serveOut(t *term) error {
	select {
	case <-s.configured:
		if t.authority.SiteID() != s.site {
			t.stop()
			_ = t.wait()
			return errOtherSite
		}
		t.tend()
	case <-t.ctx.Done():
	}
	return t.wait()
}

// leading returns the server's term, unless it has none that it can trust.
func (s *Server) leading() *term {
	if t := s.term.Load(); t != nil && (s.elector == nil || t.holds() && t.ctx.Err() == nil) {
		return t
	}
	return nil
}

func (s *Server) roll() *leader.Roll {
	if s.elector == nil {
		return leader.Alone(s.self)
	}
	return s.elector.Roll()
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	if s.elector != nil {
		w.Header().Set(wire.SiteHeader, s.site)
		w.Header().Set(wire.ServersHeader, strings.Join(s.roll().Addresses, ","))
	}
	if t := s.leading(); t != nil {
		t.ServeHTTP(w, r)
	} else {
		s.standby.ServeHTTP(w, r)
	}
}

func (s *Server) lockHome() error {
	if err := os.MkdirAll(s.opts.Home, 0o700); err != nil {
		return fleet.Refuse(fleet.Invalid, "cannot make the server's home: %s", err).Try("set OSTLER_HOME to a folder that you may write")
	}
	lock, err := disk.Lock(filepath.Join(s.opts.Home, lockFile))
	if errors.Is(err, disk.ErrLocked) {
		return fleet.Refuse(fleet.Conflict, "a server is already running with its home in %s", s.opts.Home).Try("use that one, stop it, or set OSTLER_HOME to another folder")
	} else if err != nil {
		return fleet.Refuse(fleet.Invalid, "cannot use the server's home: %s", err).Try("set OSTLER_HOME to a folder that you may write")
	}
	s.closers = append(s.closers, lock)
	return nil
}

func (s *Server) location() string {
	return cmp.Or(s.opts.DB, filepath.Join(s.opts.Home, databaseFile))
}

func (s *Server) serve(ctx context.Context, l net.Listener) {
	port := &http.Server{
		Handler:           http.HandlerFunc(s.route),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelDebug),
	}
	s.tasks.Go(func() error {
		if err := port.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	s.tasks.Go(func() error {
		<-ctx.Done()
		// A reply that is cut off is sent again under its idempotency key, so there is nothing to wait for.
		return port.Close()
	})
}

// AwaitNodes returns once all of the named nodes can be reached.
func (s *Server) AwaitNodes(ctx context.Context, names []string) error {
	t := s.leading()
	if t == nil {
		return fleet.Refuse(fleet.Conflict, "another server leads on that database").Try("stop it, or name another database")
	}
	changed, stop := t.writer.Watch(control.TopicNodes)
	defer stop()
	for {
		err := t.writer.View(func(state *control.State) error {
			for len(names) > 0 {
				if n, _ := state.Node(names[0]); n == nil || !n.Reachable() {
					break
				}
				names = names[1:]
			}
			return nil
		})
		if err != nil || len(names) == 0 {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
