package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/api"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/server/hub"
	"github.com/ostler-fleet/ostler/internal/server/ironic"
	"github.com/ostler-fleet/ostler/internal/server/leader"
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

// lastCommit is how long a term that has ended waits for the database's answer to a commit.
const lastCommit = time.Second

// A term is a server for as long as it leads. None of it is carried into the next, so a takeover is just a start.
type term struct {
	opts      Options
	holds     func() bool
	db        *store.DB
	writer    *control.Writer
	authority *auth.Authority
	archives  *archive.Folder
	blobs     *blob.Folder
	files     *blob.Folder
	notices   lease.Board
	links     *hub.Hub
	requests  *gate.Requests
	native    api.Handler
	handler   http.Handler

	ctx   context.Context
	tasks *errgroup.Group
	stop  context.CancelFunc
}

// kinds are the kinds of work that a site runs.
func (t *term) kinds() map[string]control.Loader {
	return map[string]control.Loader{
		job.Kind: job.Load, lease.Kind: lease.Loader(&t.notices), machine.Kind: machine.Load, service.Kind: service.Load, vm.Kind: vm.Load, workload.Kind: workload.Load,
		secret.Kind: secret.Loader(t.opts.keyFile()),
	}
}

// lead begins a term, which lasts until ctx ends. With no tenure, it takes the database from whoever has it.
func (s *Server) lead(ctx context.Context, tenure *leader.Tenure) (*term, error) {
	db, err := store.Open(ctx, s.location())
	if err != nil {
		return nil, err
	}
	if kept := db.KeptCopy(); kept != "" {
		s.opts.Log.Info("migrated the database, and kept a copy of it as it was", "copy", kept)
	}
	t := &term{opts: s.opts, db: db, holds: func() bool { return true },
		archives: archive.NewFolder(s.opts.stored(archivesFolder)), blobs: blob.NewFolder(s.opts.stored(imagesFolder)), files: blob.NewFolder(s.opts.stored(filesFolder))}
	ctx, t.stop = context.WithCancel(ctx)
	t.tasks, t.ctx = errgroup.WithContext(ctx)
	context.AfterFunc(t.ctx, func() { time.AfterFunc(lastCommit, db.Sever) })
	if tenure == nil {
		t.writer, err = control.Open(db, t.kinds(), s.opts.Log)
	} else {
		db.YieldAfter(leader.Life)
		t.holds = tenure.Holds
		t.writer, err = control.Lead(db, tenure.Term, tenure.Holds, t.kinds(), s.opts.Log)
	}
	if err == nil {
		err = t.start(s)
	}
	if err != nil {
		t.stop()
		_ = t.wait()
		return nil, err
	}
	return t, nil
}

func (t *term) start(s *Server) error {
	ctx, log, gauges := t.ctx, t.opts.Log, metrics.New(t.writer)
	t.tasks.Go(func() error { return t.writer.Run(ctx) })
	var site string
	if err := t.writer.Do(ctx, func(tx *control.Tx) (err error) {
		tx.Emit(fleet.Event{Kind: "server.started", Message: fmt.Sprintf("term %d began, on %s", tx.Stamp().Term, s.self.Addresses[0])})
		site = tx.Stamp().Site
		service.Restarted(tx)
		t.authority, err = auth.LoadAuthority(tx.SQL, tx.Now)
		return err
	}); err != nil {
		return err
	}
	t.links = hub.New(ctx, t.db, t.writer, t.authority, t.archives, log)
	t.links.Own, t.links.Blobs, t.links.Files = s.endpoint.outside(), t.blobs, t.files
	t.links.Announce(s.roll().Addresses)
	native := api.New(api.Site{
		DB: t.db, Writer: t.writer, Authority: t.authority, Hub: t.links, Metrics: gauges, Notices: &t.notices, Roll: s.roll,
		Archives: t.archives, Blobs: t.blobs, Addresses: s.endpoint.addresses, Port: s.port, ReadConfig: s.readConfig, Log: log,
	})
	dashboard := web.New(web.Site{ID: site, DB: t.db, Writer: t.writer, API: native, Log: log})
	t.requests, t.native = gate.NewRequests(), native
	t.handler = onlyByName(s.endpoint.hosts, native, paddles.New(native, ironic.New(native, dashboard)))
	return nil
}

// tend starts what a leader does unasked. It follows the settings, which say how much history to keep.
func (t *term) tend() {
	t.logKeyTrouble()
	for _, task := range []func(context.Context){t.keepTidy, t.logRestoreMode, t.announce} {
		t.tasks.Go(func() error { task(t.ctx); return nil })
	}
}

// stillLeads follows a choice of files to remove. After a freeze, a successor may have stored them again.
func (t *term) stillLeads(err error) error {
	if err == nil && !t.holds() {
		return leader.ErrLapsed
	}
	return err
}

// wait returns once the term has ended, with the reason if it ended by itself.
func (t *term) wait() error {
	err := t.tasks.Wait()
	t.stop()
	_ = t.db.Close() // all that matters is on disk
	return err
}

// ServeHTTP has a request wait for its turn, and ends it with the term.
func (t *term) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	if r.URL.Path != api.HealthPath { // by which a client tells a busy leader from a dead one
		admitted, leave, err := t.requests.Admit(ctx, r)
		if err != nil {
			t.native.Refuse(w, r.WithContext(ctx), err)
			return
		}
		defer leave()
		ctx = admitted
	}
	t.handler.ServeHTTP(w, r.WithContext(ctx))
}
