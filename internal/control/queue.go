package control

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// A Waiter is work that wants runs.
type Waiter interface {
	// Waiting returns how many runs it wants. Once that is none, it leaves the queue.
	Waiting() int
	// Next returns its next run, which is about to be assigned to a node.
	Next(tx *Tx) *fleet.Run
}

// A Shape is all that the placer cares about in a run.
type Shape struct {
	Priority int
	place.Demand
}

// A queue has one line for each shape. If the first in a line fits nowhere,
// neither does the rest, so a million waiting tasks cost no more than one.
type queue map[Shape]*line

type line struct {
	shape   Shape
	waiting []ticket // by order
}

type ticket struct {
	order int64
	Waiter
}

// Enqueue has work wait for nodes. Of equal priorities, the lower order goes first.
func (s *State) Enqueue(shape Shape, order int64, w Waiter) {
	l := s.queue[shape]
	if l == nil {
		l = &line{shape: shape}
		s.queue[shape] = l
	}
	at, _ := slices.BinarySearchFunc(l.waiting, order+1, func(t ticket, order int64) int { return cmp.Compare(t.order, order) })
	l.waiting = slices.Insert(l.waiting, at, ticket{order, w})
	s.replan = true
}

// advance drops those at the front of a line that no longer wait, and the line itself once it is empty.
func (q queue) advance(l *line) (waits bool) {
	for len(l.waiting) > 0 && l.waiting[0].Waiting() == 0 {
		l.waiting[0] = ticket{}
		l.waiting = l.waiting[1:]
	}
	if len(l.waiting) == 0 {
		delete(q, l.shape)
	}
	return len(l.waiting) > 0
}

func sooner(a, b *line) int {
	return cmp.Or(cmp.Compare(b.shape.Priority, a.shape.Priority), cmp.Compare(a.waiting[0].order, b.waiting[0].order))
}

// place gives waiting work to free nodes, in the commit that freed them. Work
// that fits nowhere does not hold up what is behind it.
func (tx *Tx) place() {
	if !tx.replan || len(tx.free) == 0 {
		return
	}
	var lines []*line
	for _, l := range tx.queue {
		if tx.queue.advance(l) {
			lines = append(lines, l)
		}
	}
	slices.SortFunc(lines, sooner)
	for len(lines) > 0 && len(tx.free) > 0 {
		l, first := lines[0], lines[0].waiting[0]
		lines = lines[1:]
		nodes := slices.Collect(maps.Keys(tx.free))
		for _, i := range place.Choose(l.shape.Demand, first.Waiting(), loads(nodes)) {
			tx.start(first.Next(tx), nodes[i])
		}
		if first.Waiting() == 0 && tx.queue.advance(l) {
			at, _ := slices.BinarySearchFunc(lines, l, sooner)
			lines = slices.Insert(lines, at, l)
		}
	}
	tx.replan = false
}

func loads(nodes []*Node) []place.Node {
	all := make([]place.Node, len(nodes))
	for i, n := range nodes {
		all[i] = n.Load()
	}
	return all
}

// Loads returns every node as the placer sees it.
func (s *State) Loads() []place.Node { return loads(slices.Collect(s.Nodes())) }
