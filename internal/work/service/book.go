package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A book holds the services that have not been deleted. It is this kind's control.Kind.
type book struct {
	services map[string]*live // by id
	due      map[*live]struct{}
	changed  map[*live]struct{} // in this commit
	since    time.Time
}

func bookOf(s *control.State) *book { return s.Kind(Kind).(*book) }

// Load is this kind's control.Loader. The model is whole before the writer takes any agent's report.
func Load(r store.Reader, s *control.State) (control.Kind, error) {
	services, err := undeleted(r)
	b := &book{services: make(map[string]*live), due: make(map[*live]struct{}), changed: make(map[*live]struct{}), since: s.Loaded()}
	for i := range services {
		l := b.open(&services[i])
		l.registry, _ = l.Service.registry(l.fleet(s))
		l.bulletin = bulletinOf(l.registry)
	}
	return b, err
}

func (b *book) open(s *Service) *live {
	l := &live{Service: s, book: b, waiters: make(map[string]*waiter), claims: make(map[string]string), readings: make(map[string]string)}
	b.services[s.ID], b.due[l] = l, struct{}{}
	return l
}

// touch must follow any change to a service.
func (l *live) touch(s *control.State) {
	l.book.due[l] = struct{}{}
	s.Replan()
}

func (b *book) byName() []*live {
	return slices.SortedFunc(maps.Values(b.services), func(x, y *live) int { return fleet.CompareNames(x.Name, y.Name) })
}

// Restarted records what a server that has just started has kept of each service.
func Restarted(tx *control.Tx) {
	for _, l := range bookOf(tx.State).byName() {
		if l.Goal == Run || len(l.Instances) > 0 {
			tx.Emit(fleet.Event{Kind: "service.recovered", Service: l.Name, Message: fmt.Sprintf("restarted with %d instances", len(l.Instances))})
		}
	}
}

// Review implements control.Reviewer.
func (b *book) Review(tx *control.Tx) {
	for _, l := range slices.SortedFunc(maps.Keys(b.due), func(x, y *live) int { return x.Created.Compare(y.Created) }) {
		if l.review(tx); !l.plan.Roomy {
			delete(b.due, l)
		}
	}
}

// FleetChanged implements control.Watcher.
func (b *book) FleetChanged(*control.Node) {
	for _, l := range b.services {
		b.due[l] = struct{}{}
	}
}

// Launch implements control.Tasker.
func (b *book) Launch(s *control.State, run *fleet.Run) fleet.Launch {
	l := b.services[run.Work]
	i := l.instance(run.ID)
	role := l.program(i)
	ports := slices.Clone(role.Ports)
	for n, p := range ports {
		if !p.Fixed { // an instance that keeps its ports keeps its clients
			ports[n].Number = l.seat(i.Role, i.Index).Ports[p.Name]
		}
	}
	env := append(fleet.Environ(role.Env),
		"OSTLER_SERVICE="+l.Name, "OSTLER_ROLE="+i.Role, "OSTLER_INSTANCE="+strconv.Itoa(i.Index), "OSTLER_ATTEMPT="+strconv.Itoa(i.Attempt))
	return fleet.Launch{Command: role.Command, Env: env, Workdir: role.Workdir, Request: run.Request, Secrets: role.Secrets, Lodging: &fleet.Lodging{
		// The id keeps a later service of the same name from this one's data.
		Data: cmp.Or(l.seat(i.Role, i.Index).Data, fmt.Sprintf("%s.%s.%d.%s", l.Name, i.Role, i.Index, fleet.ShortID(l.ID))), HasData: i.HasData,
		Host: conditionOf(s, i.Node).Host, Ports: ports,
		Readiness: role.Readiness, Liveness: role.Liveness, Reload: role.Reload, Bulletin: l.bulletinFor(i),
	}}
}

// Workload implements control.Tasker.
func (b *book) Workload(run *fleet.Run) (fleet.Workload, time.Time) {
	l := b.services[run.Work]
	i := l.instance(run.ID)
	return l.workload(l.program(i)), l.Specs[i.Revision].Applied
}

// Observed implements control.Stayer.
func (b *book) Observed(tx *control.Tx, run *fleet.Run, status fleet.Status) {
	if l := b.services[run.Work]; l.observe(l.instance(run.ID), status, tx.Now) {
		l.emit(tx)
		l.touch(tx.State)
	}
}

// Ended implements control.Tasker.
func (b *book) Ended(tx *control.Tx, run *fleet.Run) {
	l := b.services[run.Work]
	l.ended(run, tx.Now)
	// As with a job's task, what has failed on several nodes in a row is not those nodes' fault.
	if seat := l.seat(run.Instance.Role, run.Instance.Index); run.BlameIsOpen() && len(seat.Failed) > 1 {
		runs, err := store.Runs(tx.SQL, store.RunFilter{Work: l.ID, Task: &run.Task, Newest: true, Limit: len(seat.Failed)})
		tx.SQL.Fail(err)
		tx.Reblame(runs, false)
	}
	if role := l.spec().role(run.Instance.Role); role != nil && l.claims[run.Instance.Name()] == "" {
		l.claim(tx.State, role, run.Instance.Index, run.Node) // or a lease could have the node before the review
	}
	l.emit(tx)
	l.touch(tx.State)
}

// Settled implements control.Stayer.
func (b *book) Settled(tx *control.Tx, run *fleet.Run) {
	if l := b.services[run.Work]; l != nil {
		l.touch(tx.State)
	}
}

// Blamed implements control.Tasker.
func (b *book) Blamed(tx *control.Tx, run *fleet.Run) {
	if l := b.services[run.Work]; l != nil {
		l.excuse(run.Instance.Role, run.Node, tx.Now)
		l.touch(tx.State)
	}
}

// Flush implements control.Tasker.
func (b *book) Flush(tx *control.Tx) {
	for l := range b.changed {
		l.save(tx.SQL)
	}
	clear(b.changed)
}
