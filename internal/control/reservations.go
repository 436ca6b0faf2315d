package control

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/share"
)

// A reservation keeps room on a node for one of a waiter's runs. It is not stored: after a restart the task is passed over, and earns another.
type reservation struct {
	waiter     Waiter
	shape      Shape
	node       *Node
	claim      place.Claim
	made       time.Time
	preempting bool // others are stopping to make the room; otherwise it waits for them to end
}

func (tx *Tx) reserve(w Waiter, shape Shape, d place.Demand, n *Node, preempting bool) {
	r := &reservation{w, shape, n, place.Claim{Key: d.Claim, Request: d.Request, Whole: d.Whole(), Urgency: d.Urgency}, tx.Now, preempting}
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
		if r.preempting {
			kept[r.waiter]++
		}
		if max(kept[r.waiter], 1) > r.waiter.Waiting() || tx.nodes[r.node.Name] != r.node {
			return true
		}
		d, a := tx.Resolve(r.waiter.Demand(tx.State)), tx.accounts[r.shape.Queue]
		return !r.node.Load().Awaitable(d) || share.Allowance(a.Queue, a.Use.Less(a.leaving), d.Request) == 0 ||
			r.preempting && !r.node.wouldFit(d, func(run *fleet.Run) bool { return run.Stopping }) // more urgent work has taken it
	})
}

// wouldFit reports whether the node would have room for a demand, were some of its runs gone.
func (n *Node) wouldFit(d place.Demand, gone func(*fleet.Run) bool) bool {
	return n.without(n.Load(), slices.DeleteFunc(n.Runs(), func(run *fleet.Run) bool { return !gone(run) })).Accommodates(d)
}

// useReservation follows the start of a waiter's run on a node.
func (tx *Tx) useReservation(w Waiter, n *Node) {
	used := false
	tx.dropReservations(func(r *reservation) bool {
		here := r.waiter == w && r.node == n && !used
		used = used || here
		return here || r.waiter == w && !r.preempting
	})
}
