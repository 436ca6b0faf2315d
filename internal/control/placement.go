package control

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/share"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A placement is one round of giving waiting work to free nodes.
type placement struct {
	*Tx
	lines  map[string][]*line // those still to try, by queue, each in order
	level  float64            // what is due to each unit of weight
	passed []blocked
	capped []*line // those whose first task their queue's limits do not allow
}

// place gives waiting work to free nodes, in the commit that freed them. Work that fits
// nowhere lets what is behind it pass, until it has earned a reservation.
func (tx *Tx) place() {
	if !tx.replan {
		return
	}
	contested := len(tx.accounts) > 1
	if contested {
		tx.elapse()
	}
	for tx.dropStaleReservations(); tx.replan && len(tx.free) > 0; {
		p := placement{Tx: tx, lines: make(map[string][]*line)}
		if contested {
			p.level = tx.takeStock()
		}
		kept := len(tx.reservations)
		p.run()
		tx.dropStaleReservations()
		tx.replan = len(tx.reservations) < kept // what was kept off that room may now have it
	}
	if contested {
		tx.takeStock()
	}
	tx.preempt()
	tx.replan = false
}

func (p *placement) run() {
	for shape, l := range p.queue {
		if l.next = 0; p.queue.advance(l) {
			p.lines[shape.Queue] = append(p.lines[shape.Queue], l)
		}
	}
	for _, lines := range p.lines {
		slices.SortFunc(lines, sooner)
	}
	for len(p.lines) > 0 && len(p.free) > 0 {
		l := p.nextLine()
		rest := p.lines[l.shape.Queue][1:]
		if p.try(l) && p.queue.advance(l) {
			at, _ := slices.BinarySearchFunc(rest, l, sooner)
			rest = slices.Insert(rest, at, l)
		}
		if p.lines[l.shape.Queue] = rest; len(rest) == 0 {
			delete(p.lines, l.shape.Queue)
		}
	}
}

// nextLine returns the one whose turn it is. Work that has no queue goes first, then the most urgent, and then by fair share.
func (p *placement) nextLine() (next *line) {
	if own := p.lines[""]; own != nil {
		return own[0]
	}
	for _, lines := range p.lines {
		if l := lines[0]; next == nil || cmp.Or(cmp.Compare(next.shape.Urgency, l.shape.Urgency), p.turnOf(l).Compare(p.turnOf(next)), sooner(l, next)) < 0 {
			next = l
		}
	}
	return next
}

func (p *placement) turnOf(l *line) share.Turn {
	a, total := p.accounts[l.shape.Queue], p.keepTotal()
	party := a.party
	party.Use = a.Use.Of(total)
	return share.TurnOf(party, a.Use.Plus(share.One(l.shape.Request)).Of(total), p.level)
}

// try starts runs of a line's next waiter, and reports whether the line is worth another try.
func (p *placement) try(l *line) bool {
	w, most := l.waiting[l.next].Waiter, math.MaxInt
	if a := p.accounts[l.shape.Queue]; a != nil {
		if most = p.allowance(l, a.Use); most == 0 {
			p.capped = append(p.capped, l)
			p.keepAllowance(l)
			return false
		} else if len(p.lines) > 1 { // queues take turns, in steps that are small beside what is free
			most = min(most, 1+len(p.free)/32)
		}
	}
	nodes, demand := slices.Collect(maps.Keys(p.free)), p.Resolve(w.Demand(p.State))
	started := 0
	for _, i := range place.Choose(demand, min(w.Waiting(), most), loads(nodes)) {
		if !demand.Pod || nodes[i].Load().Takes(demand) { // its only member that will do may take one at a time
			p.assign(w, demand, nodes[i])
			started, l.overtaken = started+1, time.Time{}
		}
	}
	if w.Waiting() == 0 || started == most {
		return true
	}
	if l.next == 0 && l.shape.Queue != "" && (demand.Request != fleet.Resources{} || demand.Whole()) {
		p.passed = append(p.passed, blocked{l, demand})
		p.standFirm(blocked{l, demand})
		p.keepAllowance(l)
	}
	l.next++ // if there is room, it is on a node that will not take this work, and may take the next
	return slices.ContainsFunc(nodes, func(n *Node) bool { return n.Load().HasRoom(demand) })
}

func (p *placement) assign(w Waiter, demand place.Demand, n *Node) {
	run := w.Next(p.Tx, n)
	if run.Whole = demand.Whole(); demand.Pod {
		run.ID = store.NewID()
		p.exclude(run, n, demand)
	}
	p.start(run, n)
	p.useReservation(w, n)
	p.noteOvertaking(p.passed, n, run.Request)
	for _, l := range p.capped {
		if l.shape.Queue == run.Queue {
			l.overtaken = cmp.Or(l.overtaken, p.Now)
		}
	}
}
