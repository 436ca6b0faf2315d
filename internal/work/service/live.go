package service

import (
	"math"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

const (
	// postCost spaces out the posting of a registry, by the square of its size: ten seconds for a thousand instances.
	postCost = 10 * time.Microsecond
	// The power of a node that a singleton waits for is read at pauses that double.
	firstPowerPause, longestPowerPause = 5 * time.Second, 5 * time.Minute
)

// A live is a service with what is derived from it, and need not be stored.
type live struct {
	*Service
	book    *book
	plan    Plan
	intends string // what it would do, while its record is distrusted
	wake    time.Time
	waiters map[string]*waiter // by seat
	claims  map[string]string  // nodes, by seat

	registry api.Registry
	bulletin fleet.Bulletin
	unposted bool
	nextPost time.Time

	powerPause time.Duration
	nextPower  time.Time
	readings   map[string]string // the latest operation, by node

	saved    string // a digest of the record on disk
	newSpecs bool
}

func conditionOf(s *control.State, name string) Condition {
	n, err := s.Node(name)
	if err != nil {
		return Condition{Gone: true}
	}
	return Condition{Host: n.Host(), Silent: !n.Reachable(), Down: len(n.Holds) > 0, Draining: n.Draining()}
}

func (l *live) fleet(s *control.State) Fleet {
	lost := slices.DeleteFunc(s.LostInstances(), func(run *fleet.Run) bool { return run.Work != l.ID })
	slices.SortFunc(lost, func(a, b *fleet.Run) int { return a.Assigned.Compare(b.Assigned) })
	return Fleet{Node: func(name string) Condition { return conditionOf(s, name) }, Room: s.Awaitable, Lost: lost, Since: l.book.since,
		Berth: func(d place.Demand) (string, bool) { return place.Berth(d, s.Loads()) }}
}

func (l *live) emit(tx *control.Tx) {
	for _, e := range l.news {
		tx.Emit(e)
	}
	l.news = nil
}

// review makes a new plan, and carries it out.
func (l *live) review(tx *control.Tx) {
	f := l.fleet(tx.State)
	if l.weighRecord(tx, f); l.held(tx.State) {
		l.standStill(tx, f)
		return
	}
	started, wake := l.advance(f, tx.Now)
	for _, i := range started {
		tx.Vouch(tx.Run(i.Run))
	}
	l.plan = Review(l.Service, f, tx.Now)
	for _, b := range l.plan.Bind {
		b.Bound = b.To
	}
	if l.plan.Restart != "" {
		l.restart("", l.plan.Restart)
		l.plan = Review(l.Service, f, tx.Now)
	}
	for _, r := range l.plan.Release {
		l.stop(r, tx.Now)
		tx.Stop(tx.Run(r.Run))
	}
	l.enqueue(tx.State)
	l.remind(tx, earliest(earliest(wake, l.plan.Wake), earliest(l.post(tx, f), l.readPower(tx))))
	l.emit(tx)
	if l.book.changed[l] = struct{}{}; l.Goal == Delete && len(l.Instances) == 0 && l.unfenced(f) == nil {
		l.remove(tx, f)
	}
}

func (l *live) remind(tx *control.Tx, at time.Time) {
	if at.IsZero() || !l.wake.IsZero() && !l.wake.After(at) {
		return
	}
	l.wake = at
	tx.At(at, func(tx *control.Tx) {
		if l.book.services[l.ID] == l && l.wake.Equal(at) {
			l.wake = time.Time{}
			l.touch(tx.State)
		}
	})
}

// post sends the instances a registry that has changed. It returns when to, if it is too soon.
func (l *live) post(tx *control.Tx, f Fleet) time.Time {
	if registry, changed := l.publish(f); changed {
		l.registry, l.bulletin, l.unposted = registry, bulletinOf(registry), true
		tx.Publish(Topic(l.Name))
	}
	if !l.unposted {
		return time.Time{}
	} else if tx.Now.Before(l.nextPost) {
		return l.nextPost
	}
	for _, i := range l.Instances {
		tx.Post(tx.Run(i.Run), l.bulletinFor(i))
	}
	l.unposted, l.nextPost = false, tx.Now.Add(postCost*time.Duration(len(l.Instances)*len(l.Instances)))
	return time.Time{}
}

func (l *live) bulletinFor(i *Instance) fleet.Bulletin {
	b := l.bulletin
	b.Notices = i.Notices
	return b
}

// readPower asks whether the nodes that singletons wait for are off. It returns when to ask again.
func (l *live) readPower(tx *control.Tx) time.Time {
	var nodes []*control.Node
	for _, w := range l.plan.Wait {
		if n, _ := tx.Node(w.Fence); w.Fence != "" && n != nil && n.Inventory.Power != nil && !n.Reachable() {
			nodes = append(nodes, n)
		}
	}
	if nodes == nil {
		l.powerPause, l.nextPower = 0, time.Time{}
	} else if !tx.Now.Before(l.nextPower) {
		for _, n := range nodes {
			if tx.Operation(l.readings[n.Name]) == nil {
				l.readings[n.Name] = machine.ReadPower(tx, n)
			}
		}
		l.powerPause = min(max(2*l.powerPause, firstPowerPause), longestPowerPause)
		l.nextPower = tx.Now.Add(l.powerPause)
	}
	return l.nextPower
}

// remove ends a deletion. Should a lost instance's node come back, the instance is stopped all the same.
func (l *live) remove(tx *control.Tx, f Fleet) {
	delete(l.book.services, l.ID)
	tx.Trust(Kind, l.ID)
	delete(l.book.changed, l)
	delete(l.book.due, l)
	for _, run := range f.Lost {
		tx.Bury(run.ID, "", "is no longer waited for, since its service is deleted")
	}
	markDeleted(tx.SQL, l.ID, tx.Now)
	tx.Emit(fleet.Event{Kind: "service.deleted", Service: l.Name, Message: "deleted; its data folders stay on their nodes"})
	tx.Publish(Topic(l.Name))
}

// enqueue brings the service's places in the queue, and its claims on nodes, into line with its plan.
func (l *live) enqueue(s *control.State) {
	for seat := range l.claims {
		l.unclaim(s, seat)
	}
	for _, w := range l.plan.Wait {
		if w.Claim != "" {
			l.claim(s, l.spec().role(w.Role), w.Index, w.Claim)
		}
	}
	for n := range l.spec().Roles {
		role := &l.spec().Roles[n]
		for index, seat := range l.History[role.Name].Seats[:role.Count] {
			if seat.Bound != "" && l.Goal == Run {
				l.claim(s, role, index, seat.Bound)
			}
		}
	}
	before := l.waiters
	l.waiters = make(map[string]*waiter)
	for n, start := range l.plan.Start {
		seat, d := seatName(start.Role, start.Index), start.Demand
		// An instance goes before any job, and one that wants its own node before one that would take any.
		shape := control.Shape{Priority: math.MaxInt, Again: d.On != "", Request: d.Request, Line: l.ID + "/" + start.Role + "/" + d.On}
		w := before[seat]
		if w == nil || w.shape != shape {
			w = &waiter{live: l, seat: seat, shape: shape}
			s.Enqueue(shape, l.Created.UnixMilli()*(MaxInstances+MaxRoles)+int64(n), w)
		}
		if w.Start, l.waiters[seat] = start, w; d.On != "" {
			l.claim(s, l.spec().role(start.Role), start.Index, d.On)
		}
	}
}

func (l *live) claim(s *control.State, role *Role, index int, node string) {
	seat := seatName(role.Name, index)
	l.unclaim(s, seat)
	l.claims[seat] = node
	s.Claim(node, place.Claim{Key: l.claimKey(seat), Service: l.ID, Request: role.Request, Firm: role.Placement == Strict})
}

func (l *live) unclaim(s *control.State, seat string) {
	if node, claimed := l.claims[seat]; claimed {
		delete(l.claims, seat)
		s.Unclaim(node, l.claimKey(seat))
	}
}

// A waiter is a seat in the queue.
type waiter struct {
	Start
	live  *live
	seat  string
	shape control.Shape
}

// Waiting implements control.Waiter.
func (w *waiter) Waiting() int {
	if w.live.waiters[w.seat] != w {
		return 0
	}
	return 1
}

// Demand implements control.Waiter. Its siblings may have been placed since the plan was made.
func (w *waiter) Demand(*control.State) place.Demand {
	return w.live.apart(w.live.spec().role(w.Role), w.Index, w.Start.Demand)
}

// Next implements control.Waiter.
func (w *waiter) Next(tx *control.Tx, n *control.Node) *fleet.Run {
	l := w.live
	delete(l.waiters, w.seat)
	l.unclaim(tx.State, w.seat)
	role := l.spec().role(w.Role)
	i := l.assign(store.NewID(), role, w.Index, n.Name, tx.Now)
	l.emit(tx)
	l.book.changed[l] = struct{}{}
	return &fleet.Run{
		ID: i.Run, Kind: Kind, Work: l.ID, Task: l.seat(i.Role, i.Index).Task, Attempt: i.Attempt, Request: role.Request,
		Instance: &fleet.Instance{Service: l.Name, Role: i.Role, Index: i.Index, Singleton: role.Singleton},
	}
}

// Topic is published when the named service's registry changes.
func Topic(name string) string { return Kind + "/" + name }
