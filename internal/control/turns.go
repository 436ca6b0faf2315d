package control

import (
	"cmp"
	"container/list"
	"iter"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// turns keeps the nodes in the order in which they were last given out.
type turns struct {
	turn   int64      // counts placements
	inTurn *list.List // of nodes; nil once one has come or gone
}

// Turn is higher for a node that was given out more recently.
func (n *Node) Turn() int64 { return n.turn }

// TakeTurn notes that a node has just been chosen, so that its equals go first next time.
func (s *State) TakeTurn(n *Node) {
	s.turn++
	if n.turn = s.turn; s.inTurn != nil {
		s.inTurn.MoveToBack(n.inTurn)
	}
}

// InTurn returns every node, beginning with the one that has waited longest, and of equals the first by name.
func (tx *Tx) InTurn() iter.Seq[*Node] {
	if tx.inTurn == nil {
		tx.inTurn = list.New()
		for _, n := range slices.SortedFunc(tx.Nodes(), func(a, b *Node) int {
			return cmp.Or(cmp.Compare(a.turn, b.turn), fleet.CompareNames(a.Name, b.Name))
		}) {
			n.inTurn = tx.inTurn.PushBack(n)
		}
	}
	return func(yield func(*Node) bool) {
		for e := tx.inTurn.Front(); e != nil && yield(e.Value.(*Node)); {
			e = e.Next()
		}
	}
}
