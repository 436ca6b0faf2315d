package control

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// A Line is the waiters that ask the same of a node, so that what keeps the first from a node keeps them all.
type Line struct {
	Shape Shape
	First Waiter
	line  *line
}

// Lines returns the queue's lines in which anything waits. The oldest comes first,
// so a caller that has time for only some of them takes the same ones each time.
func (s *State) Lines() []Line {
	var lines []Line
	for shape, l := range s.queue {
		first := l.head()
		if first != nil {
			lines = append(lines, Line{Shape: shape, First: first, line: l})
		}
	}
	slices.SortFunc(lines, func(a, b Line) int { return cmp.Compare(a.line.waiting[0].order, b.line.waiting[0].order) })
	return lines
}

// Waiters returns those that still wait, in their order.
func (l Line) Waiters() iter.Seq[Waiter] {
	return func(yield func(Waiter) bool) {
		for _, t := range l.line.waiting {
			if t.Waiting() > 0 && !yield(t.Waiter) {
				return
			}
		}
	}
}

// Obstacle returns what keeps a demand from ever being met, if anything does.
func (s *State) Obstacle(outlook *place.Outlook, d place.Demand) (place.Obstacle, bool) {
	obstacle, found := outlook.Obstacle(d)
	// To resolve a demand may take a look at every node, and can only make it easier to meet.
	if found && d.Final {
		return outlook.Obstacle(s.Resolve(d))
	}
	return obstacle, found
}

// A StuckOperation has a step that no runner will take until a person acts.
type StuckOperation struct {
	*Operation
	place.Obstacle
}

// StuckOperations returns such operations, in no order.
func (s *State) StuckOperations(outlook *place.Outlook) (stuck []StuckOperation) {
	type verdict struct {
		obstacle place.Obstacle
		found    bool
	}
	known := make(map[fleet.Resources]verdict)
	hasRunner := len(s.operations) > 0 && s.HasRunner()
	for _, op := range s.operations {
		i := slices.IndexFunc(op.Steps, func(step Step) bool { return step.State == fleet.Queued })
		if i < 0 || op.Driven || s.Suspended(op) {
			continue
		}
		d := pendingStep{op, i}.Demand(s)
		v, asked := known[d.Request]
		if !asked {
			v.obstacle, v.found = outlook.Obstacle(d)
			known[d.Request] = v
		}
		if !v.found {
			continue
		}
		cause := v.obstacle.Cause
		if !hasRunner {
			cause = "the site has none"
		}
		cause = "its " + op.Steps[i].Name + " step needs a runner, and " + cause
		stuck = append(stuck, StuckOperation{op, place.Obstacle{Cause: cause, Remedy: v.obstacle.Remedy}})
	}
	return stuck
}

// Reserved reports whether a waiting lease keeps new runs off the node.
func (n *Node) Reserved() bool { return n.reserved }

// Unsettled reports whether a step against the node was given up, and may still be running.
// Only its runner's return, or an admin's word, settles that.
func (n *Node) Unsettled() bool { return len(n.unsettled) > 0 }
