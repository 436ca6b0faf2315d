package place

import (
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A pod is given to a cluster, and Kubernetes picks its node. The members are judged as any
// node is, but only to learn whether the cluster has one that will do, and which to exclude.

func (n Node) servesPod(d Demand) bool {
	return d.Pod && n.Cluster != nil && n.Cluster.Facts.Role == fleet.Executor && (n.Of == nil || !n.Of.Facts.ControlPlane) &&
		(d.Cluster == "" || d.Cluster == n.Cluster.Name) &&
		(d.Namespace == "" || slices.Contains(strings.Fields(n.Cluster.Facts.Namespaces), d.Namespace))
}

// clusterRefuses gives the least lasting of the members' reasons if all refuse, and otherwise the cluster's own.
func (n Node) clusterRefuses(d Demand) refusal {
	switch {
	case !n.serves(d):
		return otherRole
	case n.State == fleet.NodeDown:
		return down
	case n.State == fleet.NodeUnreachable:
		return unreachable
	}
	if r := n.membersRefuse(d); r != accepted {
		return r
	}
	return n.roomFor(d)
}

func (n Node) membersRefuse(d Demand) refusal {
	least := otherRole
	for m := range n.Members {
		if d.anyWork {
			m.Paused, m.Slowed = false, false
		}
		r := m.refuses(d)
		if r == accepted {
			return accepted
		}
		least = max(least, r)
	}
	if least == otherRole { // it has none
		return unreachable
	}
	return least
}

// Takes reports whether the node would be given a run now.
func (n Node) Takes(d Demand) bool { return n.refuses(d) == accepted }

// Excludes reports whether a pod must be kept off a member. Its size, its room and whether it is the one asked for are Kubernetes' to judge.
func (n Node) Excludes(d Demand) bool {
	r := n.refuses(d)
	return r != accepted && r != otherNode && r != tooSmall && r < noSlot
}

// Wary reports whether the node takes only one run at a time, of some work at least.
func (n Node) Wary() bool { return n.Probation || n.Slowed }

// answerable returns the nodes that account for a pod's wait: a cluster's members if they are why, or else the cluster.
func answerable(d Demand, nodes []Node) (all []Node) {
	if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Cluster != nil }) {
		return nodes
	}
	for _, n := range nodes {
		switch {
		case n.Cluster != nil && n.Members == nil:
		case n.Members != nil && n.serves(d) && n.InService() && n.Slots > 0 && n.membersRefuse(d) != accepted:
			all = slices.AppendSeq(all, n.Members)
		default:
			all = append(all, n)
		}
	}
	return all
}
