// Package place decides which node gets which run, and says why one gets none.
//
// Its functions read no clock and change nothing that they are given.
package place

import (
	"cmp"
	"container/heap"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Node is what the placer knows of a node.
type Node struct {
	Name  string
	State fleet.NodeState

	Slots, Running int
	Capacity, Used fleet.Resources
	// Turn is higher for a node that was given a run more recently.
	Turn int64
}

// Free reports whether the node could take a run that asks for nothing.
func (n Node) Free() bool { return n.refuses(Demand{}) == accepted }

// A Demand is what a run asks of its node. Runs with equal demands can stand in for each other.
type Demand struct {
	Request fleet.Resources
}

// A refusal is why a node cannot take a run now. The more lasting reasons come first.
type refusal int

const (
	accepted refusal = iota
	tooSmall
	down
	unreachable
	noSlot
	noRoom
	refusals
)

func (n Node) refuses(d Demand) refusal {
	switch {
	// A node that has never reported has no slots, and its size is not known.
	case n.Slots > 0 && !d.Request.Within(n.Capacity):
		return tooSmall
	case n.State == fleet.NodeDown:
		return down
	case n.State == fleet.NodeUnreachable:
		return unreachable
	case n.Running >= n.Slots:
		return noSlot
	case !d.Request.Within(n.Capacity.Sub(n.Used)):
		return noRoom
	}
	return accepted
}

// Choose places up to count runs, and returns the index in nodes for each. It
// spreads them: the least loaded node goes first, and equals take turns.
func Choose(d Demand, count int, nodes []Node) []int {
	var best ranking
	var turn int64
	for i, n := range nodes {
		if n.refuses(d) == accepted {
			best = append(best, candidate{n, i})
			turn = max(turn, n.Turn)
		}
	}
	heap.Init(&best)
	var chosen []int
	for len(chosen) < count && len(best) > 0 {
		top := &best[0]
		chosen = append(chosen, top.index)
		turn++
		top.Running, top.Used, top.Turn = top.Running+1, top.Used.Add(d.Request), turn
		if top.refuses(d) == accepted {
			heap.Fix(&best, 0)
		} else {
			heap.Pop(&best)
		}
	}
	return chosen
}

type candidate struct {
	Node
	index int
}

// A ranking is a heap of candidates, with the best on top.
type ranking []candidate

func (r ranking) Less(i, j int) bool {
	a, b := r[i], r[j]
	if order := cmp.Or(cmp.Compare(a.Running*b.Slots, b.Running*a.Slots), cmp.Compare(a.Turn, b.Turn)); order != 0 {
		return order < 0
	}
	return fleet.CompareNames(a.Name, b.Name) < 0
}

func (r ranking) Len() int      { return len(r) }
func (r ranking) Swap(i, j int) { r[i], r[j] = r[j], r[i] }
func (r *ranking) Push(x any)   { *r = append(*r, x.(candidate)) }
func (r *ranking) Pop() any     { *r = (*r)[:len(*r)-1]; return nil }
