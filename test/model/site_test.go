// Package model drives the real writer, jobs and store with agents that are only models,
// so that a test can choose what is lost, and when.
package model

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/service"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

var admin = fleet.User{Name: "admin", Role: fleet.RoleAdmin}

type site struct {
	t        *testing.T
	db       *store.DB
	writer   *control.Writer
	stop     func() error
	starts   map[string]int    // by run
	commands map[string]string // likewise
	ordered  chan struct{}     // holds a value when an agent has been sent orders

	loadTakes time.Duration // in simulated time
}

func newSite(t *testing.T, location string) *site {
	s := &site{t: t, db: storetest.Open(t, location), starts: make(map[string]int), commands: make(map[string]string), ordered: make(chan struct{}, 1)}
	s.start()
	t.Cleanup(func() { _ = s.stop() })
	s.do(func(tx *control.Tx) error { tx.SQL.AddUser(admin.Name, tx.Now); return nil })
	return s
}

func (s *site) start() {
	writer, err := control.Open(s.db, map[string]control.Loader{job.Kind: job.Load, service.Kind: service.Load, workload.Kind: workload.Load, "slow": s.loadSlowly}, slog.New(slog.DiscardHandler))
	if err != nil {
		s.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- writer.Run(ctx) }()
	s.writer, s.stop = writer, sync.OnceValue(func() error { cancel(); return <-stopped })
}

func (s *site) loadSlowly(store.Reader, *control.State) (control.Kind, error) {
	time.Sleep(s.loadTakes)
	return struct{}{}, nil
}

func (s *site) do(command control.Command) {
	s.t.Helper()
	if err := s.writer.Do(context.Background(), command); err != nil {
		s.t.Fatal(err)
	}
}

func read[T any](s *site, fn func(store.Reader) (T, error)) (result T) {
	s.t.Helper()
	if err := s.db.Read(context.Background(), func(r store.Reader) (err error) { result, err = fn(r); return err }); err != nil {
		s.t.Fatal(err)
	}
	return result
}

// submit submits a job whose tasks are never run again.
func (s *site) submit(spec job.Spec) string {
	spec.Command, spec.NoRetry = []string{"true"}, true
	return s.submitAsIs(spec)
}

func (s *site) submitAsIs(spec job.Spec) (id string) {
	spec.Queue = job.DefaultQueue
	s.do(func(tx *control.Tx) error {
		j, err := job.Submit(tx, admin.Name, spec)
		id = j.ID
		return err
	})
	return id
}

func (s *site) job(ref string) job.Job {
	return read(s, func(r store.Reader) (job.Job, error) { return job.Find(r, admin.Name, ref) })
}

func (s *site) runs(id string) []fleet.Run {
	return read(s, func(r store.Reader) ([]fleet.Run, error) {
		return store.Runs(r, store.RunFilter{Work: id, Limit: 10000})
	})
}

func (s *site) events(kind string) []fleet.Event {
	return read(s, func(r store.Reader) ([]fleet.Event, error) {
		return store.Events(r, store.EventFilter{Kind: kind, Limit: 1000})
	})
}

// A session holds what the server has sent and the agent has yet to read.
type session struct {
	mu      sync.Mutex
	inbox   []link.Orders
	closed  atomic.Bool
	ordered chan struct{}
}

func (s *session) Send(m link.FromServer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inbox = append(s.inbox, *m.Orders)
	select {
	case s.ordered <- struct{}{}:
	default:
	}
}

func (s *session) Close() { s.closed.Store(true) }

func (s *session) unread() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.inbox)
}

func (s *session) read() (orders link.Orders) {
	s.mu.Lock()
	defer s.mu.Unlock()
	orders, s.inbox = s.inbox[0], s.inbox[1:]
	return orders
}

// An agent keeps the protocol's rules, and counts each start of a run.
type agent struct {
	site           *site
	name, id, boot string
	slots          int
	keepers        []link.Keeper // the last is current
	link           *session
	// lodge and evict, if set, start and stop instances.
	lodge func(link.Assignment)
	evict func(run string) bool

	ahead   bool
	waiting []link.Assignment
	takes   time.Duration // each run, by its own account
	slow    bool          // its outcomes wait to be told
	untold  []fleet.Outcome
}

func (s *site) join(name string, slots int) *agent {
	a := &agent{site: s, name: name, boot: "first", slots: slots}
	s.do(func(tx *control.Tx) (err error) { a.id, err = tx.Enrol(name, name, ""); return err })
	a.newKeeper()
	a.connect()
	return a
}

func (a *agent) current() *link.Keeper { return &a.keepers[len(a.keepers)-1] }

func (a *agent) newKeeper() {
	for i := range a.keepers {
		a.keepers[i].Current = false
	}
	a.keepers = append(a.keepers, link.Keeper{ID: store.NewID(), Current: true})
	a.waiting = nil
}

func (a *agent) linked() bool { return a.link != nil && !a.link.closed.Load() }

func (a *agent) disconnect() {
	a.site.do(func(tx *control.Tx) error { tx.Disconnect(a.id, a.link, "cut"); return nil })
	a.link = nil
}

func (a *agent) connect() {
	if !a.linked() {
		a.link = &session{ordered: a.site.ordered}
	}
	report := link.Report{Facts: fleet.Facts{Slots: a.slots, Ahead: a.ahead, Capacity: fleet.Resources{Memory: fleet.GiB}}, Boot: a.boot, Keepers: slices.Clone(a.keepers)}
	for _, w := range a.waiting {
		k := &report.Keepers[len(a.keepers)-1]
		k.Live = append(slices.Clip(k.Live), link.LiveRun{Run: w.Run})
	}
	a.untold = nil
	a.site.do(func(tx *control.Tx) error { return tx.Report(a.id, a.link, report) })
}

func (a *agent) obey() {
	for a.linked() && a.link.unread() > 0 {
		orders := a.link.read()
		for _, ack := range orders.Ack {
			for i := range a.keepers {
				a.keepers[i].Outcomes = slices.DeleteFunc(a.keepers[i].Outcomes, func(o fleet.Outcome) bool { return o.Run == ack.Run })
			}
		}
		k := a.current()
		finished := func(run string) bool {
			return slices.ContainsFunc(k.Outcomes, func(o fleet.Outcome) bool { return o.Run == run })
		}
		for _, start := range orders.Start {
			switch {
			case start.Keeper != k.ID || finished(start.Run) || a.has(start.Run) || a.waits(start.Run):
			case start.Behind != "":
				a.lineUp(start)
			default:
				a.begin(start)
			}
		}
		for _, stop := range orders.Stop {
			if a.waits(stop.Run) {
				a.giveUp(stop.Run)
			} else if stop.Keeper == k.ID && !finished(stop.Run) && (a.evict == nil || !a.evict(stop.Run)) {
				a.end(fleet.Outcome{Run: stop.Run, Stopped: true})
			}
		}
		for _, recall := range orders.Recall {
			if recall.Keeper == k.ID && !finished(recall.Run) && !a.has(recall.Run) {
				a.giveUp(recall.Run)
			}
		}
	}
}

func (a *agent) begin(start link.Assignment) {
	a.current().Live = append(a.current().Live, link.LiveRun{Run: start.Run, Request: start.Launch.Request})
	a.site.starts[start.Run]++
	a.site.commands[start.Run] = strings.Join(start.Launch.Command, " ")
	if start.Launch.Lodging != nil {
		a.lodge(start)
	}
}

func (a *agent) has(run string) bool {
	return slices.ContainsFunc(a.current().Live, func(l link.LiveRun) bool { return l.Run == run })
}

func (a *agent) end(o fleet.Outcome) {
	k := a.current()
	k.Live = slices.DeleteFunc(k.Live, func(l link.LiveRun) bool { return l.Run == o.Run })
	o.Ended = o.Ended.Add(a.takes)
	a.passOn(o)
	if k.Outcomes, a.untold = append(k.Outcomes, o), append(a.untold, o); a.linked() && !a.slow {
		a.tell()
	}
}

func (a *agent) tell() {
	outcomes := a.untold
	a.untold = nil
	a.site.do(func(tx *control.Tx) error { return tx.Record(a.id, outcomes) })
}

// exit ends the oldest live run, and reports whether there was one.
func (a *agent) exit(code int) bool {
	live := a.current().Live
	if len(live) > 0 {
		a.end(exited(live[0].Run, code))
	}
	return len(live) > 0
}

func exited(run string, code int) fleet.Outcome {
	return fleet.Outcome{Run: run, Evidence: fleet.Evidence{Containers: []fleet.Container{{Name: "main", ExitCode: code}}}}
}

// drain runs whatever it is given to success, until it is given no more.
func (a *agent) drain() (ran int) {
	for a.connect(); ; ran++ {
		if a.obey(); !a.exit(0) {
			return ran
		}
	}
}
