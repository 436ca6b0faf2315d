package control

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/share"
)

// maxDraining bounds the nodes that one queue may have kept part idle for its large tasks.
const maxDraining = 4

// A reservation keeps room on a node for one of a waiter's runs. It is not stored: after a restart the task is passed over, and earns another.
type reservation struct {
	waiter     Waiter
	shape      Shape
	node       *Node
	claim      place.Claim
	preempting bool // others are stopping to make the room; otherwise it waits for them to end
}

func (tx *Tx) reserve(w Waiter, shape Shape, d place.Demand, n *Node, preempting bool) {
	r := &reservation{w, shape, n, place.Claim{Key: d.Claim, Request: d.Request, Whole: d.Whole(), Urgency: d.Urgency}, preempting}
	tx.reservations, n.claims = append(tx.reservations, r), append(slices.Clip(n.claims), r.claim)
	if a := tx.accounts[shape.Queue]; preempting {
		a.coming = a.coming.Plus(share.One(d.Request))
	}
}

func (s *State) dropReservations(drop func(*reservation) bool) {
	s.reservations = slices.DeleteFunc(s.reservations, func(r *reservation) bool {
		if !drop(r) {
			return false
		}
		if i := slices.Index(r.node.claims, r.claim); i >= 0 {
			r.node.claims = slices.Concat(r.node.claims[:i], r.node.claims[i+1:])
		}
		if a := s.accounts[r.shape.Queue]; a != nil && r.preempting {
			a.coming = a.coming.Less(share.One(r.claim.Request))
		}
		s.Replan()
		return true
	})
}

func (s *State) countReservations(is func(*reservation) bool) (n int) {
	for _, r := range s.reservations {
		if is(r) {
			n++
		}
	}
	return n
}

// KeptFor returns a node that is being kept for the work whose demand has the given claim, or "", and whether runs are being preempted there.
func (s *State) KeptFor(claim string) (node string, preempting bool) {
	for _, r := range s.reservations {
		if r.claim.Key == claim {
			return r.node.Name, r.preempting
		}
	}
	return "", false
}

// dropStaleReservations lets go of room that is no longer wanted, or that waiting will not make.
func (tx *Tx) dropStaleReservations() {
	kept := make(map[Waiter]int)
	tx.dropReservations(func(r *reservation) bool {
		if kept[r.waiter]++; kept[r.waiter] > r.waiter.Waiting() || tx.nodes[r.node.Name] != r.node {
			return true
		}
		d, a := r.waiter.Demand(tx.State), tx.accounts[r.shape.Queue]
		return !r.node.Load().Awaitable(tx.Resolve(d)) || share.Allowance(a.Queue, a.Use.Less(a.leaving), d.Request) == 0
	})
}

// useReservation follows the start of a waiter's run on a node.
func (tx *Tx) useReservation(w Waiter, n *Node) {
	i := slices.IndexFunc(tx.reservations, func(r *reservation) bool { return r.waiter == w && r.node == n })
	if i < 0 {
		i = slices.IndexFunc(tx.reservations, func(r *reservation) bool { return r.waiter == w && !r.preempting })
	}
	if i >= 0 {
		used := tx.reservations[i]
		tx.dropReservations(func(r *reservation) bool { return r == used })
	}
}

// A blocked line is one whose first task fits nowhere, in this placement.
type blocked struct {
	*line
	demand place.Demand
}

// noteOvertaking starts the clock for the tasks that a run has gone ahead of, and taken room from.
func (tx *Tx) noteOvertaking(passed []blocked, n *Node, request fleet.Resources) {
	for _, b := range passed {
		if b.overtaken.IsZero() && n.Load().Hindered(b.demand, request) {
			b.overtaken = tx.Now
		}
	}
}

// standFirm keeps a node for a task that has let others pass for long enough.
func (tx *Tx) standFirm(b blocked) {
	w := b.head()
	if b.overtaken.IsZero() || tx.Now.Sub(b.overtaken) < tx.site.Sharing.ReserveAfter ||
		tx.countReservations(func(r *reservation) bool { return r.waiter == w }) > 0 ||
		tx.countReservations(func(r *reservation) bool { return r.shape.Queue == b.shape.Queue && !r.preempting }) >= maxDraining {
		return
	}
	nodes := slices.DeleteFunc(slices.Collect(tx.Nodes()), func(n *Node) bool { return n.agent == nil })
	if i := place.Nearest(b.demand, loads(nodes)); i >= 0 {
		tx.reserve(w, b.shape, b.demand, nodes[i], false)
	}
}
