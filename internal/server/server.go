// Package server wires a site together: its database, its writer, and the one
// port on which people and agents reach it.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/api"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/hub"
	"github.com/ostler-fleet/ostler/internal/server/ironic"
	"github.com/ostler-fleet/ostler/internal/server/metrics"
	"github.com/ostler-fleet/ostler/internal/server/paddles"
	"github.com/ostler-fleet/ostler/internal/server/web"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/lease"
	"github.com/ostler-fleet/ostler/internal/work/machine"
	"github.com/ostler-fleet/ostler/internal/work/secret"
	"github.com/ostler-fleet/ostler/internal/work/service"
	"github.com/ostler-fleet/ostler/internal/work/vm"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

// Options say how to run a server. Only Home and Log must be set.
type Options struct {
	Home      string
	DB        string   // by default, a SQLite file in the home
	Listen    string   // by default, loopback
	Advertise []string // the names by which other machines reach it
	Config    string   // the settings file; without one, the stored settings stay in force
	// TLSCert and TLSKey are files of a certificate to show to clients, in place of the site's own.
	TLSCert, TLSKey string
	SecretKey       string // the file of the key that encrypts secrets; by default, one in the home
	Log             *slog.Logger
}

// The files in a home.
const (
	databaseFile  = "ostler.db"
	lockFile      = "server.lock"
	portFile      = "port"
	secretKeyFile = "secret.key"
)

// kinds are the kinds of work that a site runs.
func (s *Server) kinds() map[string]control.Loader {
	return map[string]control.Loader{
		job.Kind: job.Load, lease.Kind: lease.Loader(&s.notices), machine.Kind: machine.Load, service.Kind: service.Load, vm.Kind: vm.Load, workload.Kind: workload.Load,
		secret.Kind: secret.Loader(s.keyFile()),
	}
}

// A Server is a running server.
type Server struct {
	opts      Options
	db        *store.DB
	writer    *control.Writer
	metrics   http.Handler
	authority *auth.Authority
	archives  *archive.Folder
	blobs     *blob.Folder
	notices   lease.Board
	files     *blob.Folder
	endpoint  endpoint
	port      string
	site      string // its id

	tasks   *errgroup.Group
	stop    context.CancelFunc
	closers []io.Closer
}

// Start returns a server that is serving, until ctx ends. Wait must follow.
func Start(ctx context.Context, opts Options) (*Server, error) {
	s := &Server{opts: opts, archives: archive.NewFolder(filepath.Join(opts.Home, "archives"))}
	ctx, s.stop = context.WithCancel(ctx)
	s.tasks, ctx = errgroup.WithContext(ctx)
	if err := s.start(ctx); err != nil {
		s.stop()
		_ = s.Wait()
		return nil, err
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
	var configure control.Command
	if s.opts.Config != "" {
		var err error
		if configure, err = s.parseConfig(); err != nil {
			return err
		}
	}
	if err := s.lockHome(); err != nil {
		return err
	}
	s.blobs = blob.NewFolder(filepath.Join(s.opts.Home, "images"))
	s.files = blob.NewFolder(filepath.Join(s.opts.Home, "files"))
	tcp, err := s.listen()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, tcp)
	certs, err := newCertificates(s.opts, s.endpoint.hosts)
	if err != nil {
		return err
	}

	if err := s.openSite(ctx); err != nil {
		return err
	}
	if configure != nil {
		if err := s.writer.Do(ctx, configure); err != nil {
			return err
		}
	}
	if err := s.writeProfile(ctx); err != nil {
		return err
	}
	s.logKeyTrouble()
	s.tasks.Go(func() error { s.keepTidy(ctx); return nil })
	s.tasks.Go(func() error { s.logRestoreMode(ctx); return nil })
	s.tasks.Go(func() error { s.announce(ctx); return nil })
	s.serve(ctx, newListener(tcp, certs.config(s.authority)))
	return nil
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

func (s *Server) openSite(ctx context.Context) (err error) {
	if s.db, err = store.Open(ctx, s.location()); err != nil {
		return err
	}
	s.closers = append(s.closers, s.db)
	if s.writer, err = control.Open(s.db, s.kinds(), s.opts.Log); err != nil {
		return err
	}
	s.metrics = metrics.New(s.writer)
	s.tasks.Go(func() error { return s.writer.Run(ctx) })
	return s.writer.Do(ctx, func(tx *control.Tx) (err error) {
		tx.Emit(fleet.Event{Kind: "server.started", Message: fmt.Sprintf("term %d began", tx.Stamp().Term)})
		s.site = tx.Stamp().Site
		service.Restarted(tx)
		s.authority, err = auth.LoadAuthority(tx.SQL, tx.Now)
		return err
	})
}

func (s *Server) serve(ctx context.Context, l net.Listener) {
	links := hub.New(ctx, s.db, s.writer, s.authority, s.archives, s.opts.Log)
	links.Own, links.Blobs, links.Files = s.endpoint.outside(), s.blobs, s.files
	native := api.New(api.Site{
		DB: s.db, Writer: s.writer, Authority: s.authority, Hub: links, Metrics: s.metrics, Notices: &s.notices,
		Archives: s.archives, Blobs: s.blobs, Addresses: s.endpoint.addresses, Port: s.port, ReadConfig: s.readConfig, Log: s.opts.Log,
	})
	dashboard := web.New(web.Site{ID: s.site, DB: s.db, Writer: s.writer, API: native, Log: s.opts.Log})
	port := &http.Server{
		Handler:           onlyByName(s.endpoint.hosts, native, paddles.New(native, ironic.New(native, dashboard))),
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

// Reload reads the settings file again. A bad one leaves the old settings in force.
func (s *Server) Reload(ctx context.Context) error {
	configure, err := s.parseConfig()
	if err != nil {
		return err
	}
	return s.writer.Do(ctx, configure)
}

// parseConfig returns the command that puts the settings file in force.
func (s *Server) parseConfig() (control.Command, error) {
	name, text, err := s.readConfig()
	if err != nil {
		return nil, err
	}
	site, err := config.ParseSite(name, text)
	return func(tx *control.Tx) error { tx.Configure(site, text, name, ""); return nil }, err
}

func (s *Server) readConfig() (name string, text []byte, err error) {
	if s.opts.Config == "" {
		return "", nil, fleet.Refuse(fleet.Invalid, "the server was started without --config, so it has no file to read again").Try("send it one: ostler config reload FILE")
	}
	text, err = disk.ReadFile(s.opts.Config, config.MaxFileSize)
	return s.opts.Config, text, err
}

// AwaitNodes returns once all of the named nodes can be reached.
func (s *Server) AwaitNodes(ctx context.Context, names []string) error {
	changed, stop := s.writer.Watch(control.TopicNodes)
	defer stop()
	for {
		err := s.writer.View(func(state *control.State) error {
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
