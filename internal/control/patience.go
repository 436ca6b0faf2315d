package control

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/share"
)

// maxDraining bounds the nodes that one queue may have kept part idle for its large tasks.
const maxDraining = 4

// A blocked line is one whose first task fits nowhere, in this placement.
type blocked struct {
	*line
	demand place.Demand
}

// noteOvertaking starts the clock for the tasks that a run has gone ahead of, and taken room from.
func (tx *Tx) noteOvertaking(passed []blocked, n *Node, request fleet.Resources) {
	for _, b := range passed {
		switch {
		case !n.Load().Hindered(b.demand, request):
		case b.overtaken.IsZero():
			b.overtaken = tx.Now
		case tx.betterKept(b, n):
			tx.reserve(b.head(), b.shape, b.demand, n, false)
		}
	}
}

// betterKept reports whether a task that has a node kept for it would be running by now, had it been this one.
// Nobody knows how long runs will take, so the first choice may lie behind one that takes days.
func (tx *Tx) betterKept(b blocked, n *Node) bool {
	var last *reservation
	for _, r := range tx.reservations {
		if r.waiter != b.head() {
			continue
		} else if r.preempting || r.node == n {
			return false
		}
		last = r
	}
	return last != nil && tx.Now.Sub(last.made) >= tx.site.Sharing.ReserveAfter && tx.mayDrain(b.shape.Queue) &&
		n.wouldFit(b.demand, func(run *fleet.Run) bool { return run.Assigned.After(last.made) })
}

func (tx *Tx) mayDrain(queue string) bool {
	return tx.countReservations(func(r *reservation) bool { return r.shape.Queue == queue && !r.preempting }) < maxDraining
}

// impatient reports whether a line's first task has let others pass for long enough.
func (tx *Tx) impatient(l *line) bool {
	return !l.overtaken.IsZero() && tx.Now.Sub(l.overtaken) >= tx.site.Sharing.ReserveAfter && l.head() != nil
}

// keepAllowance keeps a part of its queue's limits for such a task, which its own queue's small ones would otherwise always fill.
func (tx *Tx) keepAllowance(l *line) {
	if a := tx.accounts[l.shape.Queue]; a.Max != (fleet.Resources{}) && !tx.standsFirm(a.firm) && tx.standsFirm(l) {
		a.firm = l
	}
}

func (tx *Tx) standsFirm(l *line) bool {
	if l == nil || !tx.impatient(l) || share.Allowance(tx.accounts[l.shape.Queue].Queue, share.Amount{}, l.shape.Request) == 0 {
		return false
	}
	d := tx.Resolve(l.head().Demand(tx.State))
	return tx.anyNode(func(n *Node) bool { return n.Load().Awaitable(d) })
}

// allowance returns how many of a line's runs its queue's limits allow, beside a use and what is kept.
func (tx *Tx) allowance(l *line, use share.Amount) int {
	a := tx.accounts[l.shape.Queue]
	if firm := a.firm; firm != l && tx.standsFirm(firm) && l.shape.Urgency <= firm.shape.Urgency {
		use = use.Plus(share.One(firm.shape.Request))
	}
	return share.Allowance(a.Queue, use, l.shape.Request)
}

// standFirm keeps a node for a task that has let others pass for long enough.
func (tx *Tx) standFirm(b blocked) {
	w := b.head()
	if !tx.impatient(b.line) || tx.countReservations(func(r *reservation) bool { return r.waiter == w }) > 0 || !tx.mayDrain(b.shape.Queue) {
		return
	}
	nodes := slices.DeleteFunc(slices.Collect(tx.Nodes()), func(n *Node) bool { return n.agent == nil })
	if i := place.Nearest(b.demand, loads(nodes)); i >= 0 {
		tx.reserve(w, b.shape, b.demand, nodes[i], false)
	}
}
