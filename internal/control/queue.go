package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// maxPassedOver bounds how far down one line the placer looks for work that a wary node will take.
const maxPassedOver = 256

// A Waiter is work that wants runs.
type Waiter interface {
	// Waiting returns how many runs it wants. Once that is none, it leaves the queue.
	Waiting() int
	// Demand returns what they ask of a node. Its request is that of the waiter's shape.
	Demand(s *State) place.Demand
	// Next returns its next run, which is about to be assigned to the node.
	Next(tx *Tx, n *Node) *fleet.Run
}

// A Shape is what decides a run's place in the queue, and whether a node has room for it.
type Shape struct {
	// Queue is empty for work that has none, and so takes no part in sharing. Urgency is the priority of its class.
	Queue    string
	Urgency  int
	Priority int
	Again    bool // a further attempt goes first, since a verdict may be waiting for it
	Request  fleet.Resources
	Flavor   string
	Step     bool
	// Line parts work that few nodes will do for from the rest, which it would otherwise hold up.
	Line string
}

// A queue has one line for each shape. If the first in a line fits nowhere,
// neither does the rest, so a million waiting tasks cost no more than one.
type queue map[Shape]*line

type line struct {
	shape   Shape
	waiting []ticket // by order
	next    int      // in this placement, the first that has not been passed over
	// overtaken is since when others have been taking room that its first task lacks, and short since when its queue has had less than its share.
	overtaken, short time.Time
}

// head returns the first that still waits, or nil.
func (l *line) head() Waiter {
	for _, t := range l.waiting {
		if t.Waiting() > 0 {
			return t.Waiter
		}
	}
	return nil
}

// demands returns those of all the waiters that the placer may look at.
func (l *line) demands(s *State) (all []place.Demand) {
	for _, t := range l.waiting {
		if len(all) == maxPassedOver {
			break
		} else if t.Waiting() > 0 {
			all = append(all, t.Demand(s))
		}
	}
	return all
}

type ticket struct {
	order int64
	Waiter
}

// Enqueue has work wait for nodes. In one line, the lower order goes first.
func (s *State) Enqueue(shape Shape, order int64, w Waiter) {
	l := s.queue[shape]
	if l == nil {
		l = &line{shape: shape}
		s.queue[shape] = l
	}
	at, _ := slices.BinarySearchFunc(l.waiting, order+1, func(t ticket, order int64) int { return cmp.Compare(t.order, order) })
	l.waiting = slices.Insert(l.waiting, at, ticket{order, w})
	s.Replan()
}

// Replan must follow a change that makes a waiter's demand easier to meet.
func (s *State) Replan() { s.replan = true }

// advance drops those next in a line that no longer wait, and the line itself
// once it is empty. It reports whether there is another to try.
func (q queue) advance(l *line) bool {
	for l.next < len(l.waiting) && l.waiting[l.next].Waiting() == 0 {
		copy(l.waiting[1:], l.waiting[:l.next])
		l.waiting[0] = ticket{}
		l.waiting = l.waiting[1:]
	}
	if len(l.waiting) == 0 {
		delete(q, l.shape)
	}
	return l.next < min(len(l.waiting), maxPassedOver)
}

func sooner(a, b *line) int {
	switch {
	case a.shape.Urgency != b.shape.Urgency:
		return cmp.Compare(b.shape.Urgency, a.shape.Urgency)
	case a.shape.Priority != b.shape.Priority:
		return cmp.Compare(b.shape.Priority, a.shape.Priority)
	case a.shape.Again && !b.shape.Again:
		return -1
	case b.shape.Again && !a.shape.Again:
		return 1
	}
	return cmp.Compare(a.waiting[a.next].order, b.waiting[b.next].order)
}

// Resolve drops the parts of a demand that nothing but waiting for ever would
// meet: a witness if the fleet has none, a node that is not on probation if all have been convicted,
// and a node that is not paused if no other could take the work.
func (s *State) Resolve(d place.Demand) place.Demand {
	d.Witness = d.Witness && s.anyWitness(d)
	d.Final = d.Final && s.anyNode(func(n *Node) bool { return n.standing.Phase == "" && n.Load().Suits(d) })
	d.Unpaced = d.Unpaced || s.pauseIsPointless(d)
	return d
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
