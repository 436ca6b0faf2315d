package control

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/share"
)

const (
	// preemptEvery and maxPreemptions bound the writer's time on a busy fleet, where each looks at every node.
	preemptEvery   = 200 * time.Millisecond
	maxPreemptions = 64
)

// preempt makes room for the tasks that still wait after a placement, where they have a right to it.
func (tx *Tx) preempt() {
	if len(tx.yielding) == 0 || len(tx.queue) == 0 || tx.Restoring() { // old records are no ground to stop anything
		return
	} else if next := tx.preempted.Add(preemptEvery); tx.Now.Before(next) {
		tx.preemptAt(next)
		return
	}
	tx.preempted = tx.Now
	var lines []*line
	for shape, l := range tx.queue {
		if l.next = 0; shape.Queue != "" && tx.queue.advance(l) {
			lines = append(lines, l)
		}
	}
	for done := 0; len(lines) > 0; {
		if done == maxPreemptions {
			tx.preemptAt(tx.Now.Add(preemptEvery))
			return
		}
		books := tx.books()
		level := func(l *line) float64 { a := books.Accounts[l.shape.Queue]; return a.Use.Of(books.Total) / a.Weight }
		slices.SortFunc(lines, func(a, b *line) int {
			return cmp.Or(cmp.Compare(b.shape.Urgency, a.shape.Urgency), cmp.Compare(level(a), level(b)), sooner(a, b))
		})
		for len(lines) > 0 && !tx.makeRoom(lines[0], books) {
			lines = lines[1:]
		}
		done++
	}
}

// preemptAt has preemption looked into again at a time, unless it is to be sooner.
func (tx *Tx) preemptAt(at time.Time) {
	if !tx.preemptDue.After(tx.Now) || at.Before(tx.preemptDue) {
		tx.preemptDue = at
		tx.At(at, func(tx *Tx) { tx.Replan() })
	}
}

func (tx *Tx) books() share.Books {
	books := share.Books{Accounts: make(map[string]share.Account, len(tx.accounts)), Total: tx.keepTotal()}
	for name, a := range tx.accounts {
		books.Accounts[name] = share.Account{Weight: a.Weight, Use: a.Use.Less(a.leaving).Plus(a.coming)}
	}
	return books
}

// claimant returns a line's task as one, if any queue has runs that might give way to it.
func (tx *Tx) claimant(l *line, books share.Books) (c share.Claimant, ok bool) {
	c = share.Claimant{Queue: l.shape.Queue, Priority: l.shape.Urgency, Request: l.shape.Request}
	short := false
	for _, a := range tx.accounts {
		for priority := range a.preemptible {
			ok = ok || priority < c.Priority
			short = short || priority == c.Priority && books.Outranks(c, a.Name, share.Amount{Slots: 1})
		}
	}
	if !short {
		l.short = time.Time{}
		return c, ok
	}
	l.short = cmp.Or(l.short, tx.Now)
	due := l.short.Add(tx.site.Sharing.PreemptAfter)
	if c.Due = !tx.Now.Before(due); !c.Due {
		tx.preemptAt(due)
	}
	return c, ok || c.Due
}

// makeRoom keeps a node for one more of a line's tasks, stops what is in the way, and reports whether it could.
func (tx *Tx) makeRoom(l *line, books share.Books) bool {
	c, ok := tx.claimant(l, books)
	if !ok || tx.allowance(l, books.Accounts[c.Queue].Use) == 0 {
		return false
	}
	for _, t := range l.waiting[:min(len(l.waiting), maxPassedOver)] {
		if t.Waiting() > tx.countReservations(func(r *reservation) bool { return r.waiter == t.Waiter && r.preempting }) {
			return tx.makeRoomFor(t.Waiter, l.shape, c, books)
		}
	}
	return false
}

func (tx *Tx) makeRoomFor(w Waiter, shape Shape, c share.Claimant, books share.Books) bool {
	d := tx.Resolve(w.Demand(tx.State))
	awaited := func(r *reservation) bool { return r.waiter == w && !r.preempting }
	var best *Node
	var fewest []*fleet.Run
	for n := range tx.yielding {
		own := slices.ContainsFunc(tx.reservations, func(r *reservation) bool { return r.node == n && awaited(r) })
		victims, ok := tx.victims(n, d, own, c, books)
		if ok && (best == nil || cmp.Or(share.Cheaper(victims, fewest), fleet.CompareNames(n.Name, best.Name)) < 0) {
			best, fewest = n, victims
		}
	}
	if best == nil {
		return false
	}
	for _, run := range fewest {
		why, message := fleet.ForFairShare, fmt.Sprintf("Preempted, since queue %s had less than its fair share, and queue %s more.", c.Queue, run.Queue)
		if run.Class.Priority < c.Priority {
			why, message = fleet.ForUrgency, fmt.Sprintf("Preempted for more urgent work in queue %s.", c.Queue)
		}
		tx.charge(run, -1)
		run.Label, run.Message = why.Label(), message
		tx.charge(run, +1)
		tx.Stop(run)
	}
	tx.dropReservations(awaited)
	tx.reserve(w, shape, d, best, true)
	return true
}

// victims returns the runs that must stop for one more run of a demand to fit on the node. With awaited, the room that it has been keeping will serve.
func (tx *Tx) victims(n *Node, d place.Demand, awaited bool, c share.Claimant, books share.Books) ([]*fleet.Run, bool) {
	load := n.Load()
	if i := slices.IndexFunc(load.Claims, func(claim place.Claim) bool { return claim.Key == d.Claim }); awaited {
		load.Claims = slices.Concat(load.Claims[:i], load.Claims[i+1:])
	}
	d.Claim = "" // the room that is kept for its other runs is not this one's
	var candidates, going []*fleet.Run
	for _, run := range n.runs {
		switch safe := share.SafeUntil(run, tx.site.Sharing.PreemptAfter); {
		case run.Stopping:
			going = append(going, run)
		case !run.Class.Preemptible:
		case run.Class.Priority == c.Priority && tx.Now.Before(safe):
			tx.preemptAt(safe)
		default:
			candidates = append(candidates, run)
		}
	}
	return books.Victims(c, candidates, func(gone []*fleet.Run) bool { return n.without(load, slices.Concat(going, gone)).Takes(d) })
}

// without returns the node's load once some of its runs have gone.
func (n *Node) without(load place.Node, gone []*fleet.Run) place.Node {
	for _, run := range gone {
		if load.Running, load.Used = load.Running-1, load.Used.Sub(run.Request); run.Whole {
			load.Running = n.Running() - 1
		}
	}
	return load
}
