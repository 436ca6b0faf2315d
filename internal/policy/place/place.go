// Package place decides which node gets which run, and says why one gets none.
//
// Its functions read no clock and change nothing that they are given.
package place

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

// A Node is what the placer knows of a node.
type Node struct {
	Name  string
	State fleet.NodeState
	// Of is all that a flavor may ask about.
	Of *fleet.Node
	// A Runner takes only steps, and a node that is Agentless nothing at all.
	Runner, Agentless bool
	// Taken is set while a lease has it or is waiting for it, or a step against it has not ended.
	Taken bool

	Slots, Running int
	Capacity, Used fleet.Resources
	// Staying counts the instances among its runs, and Stays is what they use.
	Staying int
	Stays   fleet.Resources
	Claims  []Claim
	// Guests counts a hypervisor's VMs, which take no slots. It is Surveyed while its libvirt answers.
	Guests   int
	Surveyed bool
	// Cluster is the Kubernetes cluster that it stands for, if it has Members, or else that it is a member of.
	Cluster *fleet.Node
	Members iter.Seq[Node]
	// Turn is higher for a node that was given a run more recently.
	Turn int64

	// Failing is the work that it has failed since its last success.
	Failing blame.Scope
	// A paused node takes none of that work, and a slowed one takes it while it has no other Trials.
	Paused, Slowed bool
	Trials         int
	// On Probation it takes only work that may be retried, one run at a time.
	Probation bool
}

// Free reports whether the node could take a run that asks for nothing.
func (n Node) Free() bool { return n.HasRoom(Demand{Step: n.Runner, Pod: n.Members != nil}) }

// HasRoom reports whether the node could take a run of some work with the demand's shape.
func (n Node) HasRoom(d Demand) bool {
	n.Paused, n.Slowed, n.Claims = false, false, nil
	return n.refuses(Demand{Request: d.Request, Step: d.Step, Flavor: d.Flavor, Selector: d.Selector, On: d.jobOn(), Pod: d.Pod, Cluster: d.Cluster, Namespace: d.Namespace, anyWork: true}) == accepted
}

// Witness reports whether the node is in service, fits the demand, and has not been failing its work.
func (n Node) Witness(d Demand) bool {
	return n.InService() && n.Suits(d) && !n.Taken && !n.Filled() && !n.Probation && !n.Failing.Covers(d.Work)
}

// Filled reports whether instances have all of the node's slots, so that none will come free.
func (n Node) Filled() bool { return n.Staying > 0 && n.Staying >= n.Slots }

// Awaitable reports whether the node will have room for the demand once its jobs have ended.
func (n Node) Awaitable(d Demand) bool { return n.idle().refuses(d) == accepted }

func (n Node) idle() Node {
	n.Running, n.Used, n.Paused, n.Slowed = n.Staying, n.Stays, false, false
	return n
}

// Berth returns the best node that has room for a demand, or else that will have once its jobs have ended, or else "".
func Berth(d Demand, nodes []Node) (node string, free bool) {
	if chosen := Choose(d, 1, nodes); chosen != nil {
		return nodes[chosen[0]].Name, true
	}
	idle := make([]Node, len(nodes))
	for i, n := range nodes {
		idle[i] = n.idle()
	}
	if chosen := Choose(d, 1, idle); chosen != nil {
		return nodes[chosen[0]].Name, false
	}
	return "", false
}

// InService reports whether the node takes work at all.
func (n Node) InService() bool { return n.State == fleet.NodeUp || n.State == fleet.NodeSuspect }

// Suits reports whether the node is of the right sort and size for the demand, and not one that it avoids.
func (n Node) Suits(d Demand) bool {
	return n.Members == nil && (d.jobOn() == "" || d.On == n.Name) && n.serves(d) && n.matches(d) && d.Request.Within(n.Capacity) && !slices.Contains(d.Avoid, n.Name)
}

func (n Node) serves(d Demand) bool {
	if d.Pod || n.Cluster != nil {
		return n.servesPod(d)
	}
	var facts fleet.Facts
	if n.Of != nil {
		facts = n.Of.Facts
	}
	if d.VM {
		return !n.Agentless && facts.Hypervisor
	}
	return !n.Agentless && n.Runner == d.Step && (d.Step || !facts.Hypervisor || facts.Mixed)
}

func (n Node) matches(d Demand) bool {
	return (d.Flavor == nil || match.Why(d.Flavor, n.Of) == "") && (d.Selector == nil || match.Why(d.Selector, n.Of) == "")
}

// jobOn returns the node that a job is pinned to. An instance or a VM is held to one only for a while.
func (d Demand) jobOn() string {
	if d.Service != "" || d.VM {
		return ""
	}
	return d.On
}

// Whole reports whether the run has its node to itself, as one with a flavor of a class does.
func (d Demand) Whole() bool { return d.Flavor != nil && d.Flavor.Class != "" }

// A Demand is what a run asks of its node.
type Demand struct {
	Request  fleet.Resources
	Flavor   *fleet.Flavor
	Selector *fleet.Flavor
	Urgency  int  // the priority of its class
	Step     bool // it needs a runner
	VM       bool // it needs a hypervisor
	Work     fleet.Workload
	Final    bool // it will not be retried
	Avoid    []string
	Witness  bool // only a witness will do
	// Unpaced work goes to a paused or slowed node too, since the question is whether it fails anywhere.
	Unpaced bool
	// Solitary is set for a single task whose submitter waits for it, with no other work arriving and none like it running.
	Solitary bool
	// Ahead is set if its runs may be assigned before they have a slot.
	Ahead bool

	// A Pod needs a Kubernetes cluster: any, or the one that is named, or one that has a namespace.
	Pod                bool
	Cluster, Namespace string
	anyWork            bool // no member's pace is to count

	// It may have the room of its own Claim. Service is set for an instance, which may have, if it is Pushy, that of its siblings'.
	Service, Claim string
	Pushy          bool
	// On is the only node that will do, and Prefer the one to take if it has room.
	On, Prefer string
	// Shun are the nodes to take last, and the later in it the less gladly.
	Shun []string
}

// A refusal is why a node cannot take a run now. The more lasting reasons come first.
type refusal int

const (
	accepted refusal = iota
	otherNode
	otherRole
	otherFlavor
	tooSmall
	down
	unreachable
	taken
	avoided
	onProbation
	noWitness
	paused
	oneAtATime
	noSlot
	noRoom
	claimed
	reserved
	refusals
)

func (n Node) refuses(d Demand) refusal {
	switch {
	case n.Members != nil:
		return n.clusterRefuses(d)
	case d.On != "" && d.On != n.Name:
		return otherNode
	case !n.serves(d):
		return otherRole
	case !n.matches(d):
		return otherFlavor
	// A node that has never reported has no slots, and its size is not known.
	case n.Slots > 0 && !d.Request.Within(n.Capacity):
		return tooSmall
	case n.State == fleet.NodeDown:
		return down
	case n.State == fleet.NodeUnreachable, d.VM && !n.Surveyed:
		return unreachable
	case n.Taken:
		return taken
	case slices.Contains(d.Avoid, n.Name):
		return avoided
	case n.Probation && d.Final:
		return onProbation
	case d.Witness && !n.Witness(d):
		return noWitness
	case n.Paused && !d.Unpaced && n.Failing.Covers(d.Work):
		return paused
	case n.Probation && n.Running > n.Staying, n.Slowed && !d.Unpaced && n.Trials > 0 && n.Failing.Covers(d.Work):
		return oneAtATime
	}
	return n.roomFor(d)
}

// Choose places up to count runs, and returns the index in nodes for each. It
// spreads them: the least loaded node goes first, and equals take turns.
func Choose(d Demand, count int, nodes []Node) []int {
	var best ranking
	var turn int64
	for i, n := range nodes {
		if n.refuses(d) == accepted {
			best = append(best, candidate{n, i, d.reluctance(n.Name)})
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
		top.Trials++
		if top.refuses(d) == accepted {
			heap.Fix(&best, 0)
		} else {
			heap.Pop(&best)
		}
	}
	return chosen
}

func (d Demand) reluctance(node string) int {
	if node == d.Prefer {
		return -1
	}
	return slices.Index(d.Shun, node) + 1
}

type candidate struct {
	Node
	index, reluctance int
}

func (c candidate) load() int { return c.Running + len(c.Claims) + c.Guests }

// A ranking is a heap of candidates, with the best on top.
type ranking []candidate

func (r ranking) Less(i, j int) bool {
	a, b := r[i], r[j]
	if order := cmp.Or(cmp.Compare(a.reluctance, b.reluctance), cmp.Compare(a.load()*b.Slots, b.load()*a.Slots), cmp.Compare(a.Turn, b.Turn)); order != 0 {
		return order < 0
	}
	return fleet.CompareNames(a.Name, b.Name) < 0
}

func (r ranking) Len() int      { return len(r) }
func (r ranking) Swap(i, j int) { r[i], r[j] = r[j], r[i] }
func (r *ranking) Push(x any)   { *r = append(*r, x.(candidate)) }
func (r *ranking) Pop() any     { *r = (*r)[:len(*r)-1]; return nil }
