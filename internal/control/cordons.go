package control

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// recordon has a cluster's agent sent all of its cordons with this commit, and returns those orders.
func (tx *Tx) recordon(cluster *Node) *link.ClusterOrders {
	orders := tx.ordersFor(cluster.agent)
	if orders.Cluster == nil {
		orders.Cluster = &link.ClusterOrders{}
	}
	return orders.Cluster
}

// cordons returns one for each member that ostler holds, if the site allows that.
func (s *State) cordons(cluster *Node) (cordons []fleet.Cordon) {
	if !s.site.Kubernetes.Cordon {
		return nil
	}
	for name, n := range cluster.members {
		// The latest, so that a new hold cordons a node that a person has uncordoned.
		for _, h := range slices.Backward(n.Holds) {
			if h.Owner != fleet.HeldByCordon {
				cordons = append(cordons, fleet.Cordon{Member: name, Hold: h.ID, Reason: h.Reason})
				break
			}
		}
	}
	slices.SortFunc(cordons, func(a, b fleet.Cordon) int { return strings.Compare(a.Member, b.Member) })
	return cordons
}

// followCordon makes a member's holds agree with what people have done to it in Kubernetes.
func (tx *Tx) followCordon(n *Node, m fleet.Member) {
	if m.CordonedBy == "" {
		tx.liftAll(n, fleet.HeldByCordon)
	} else if !n.HeldBy(fleet.HeldByCordon) {
		tx.hold(n, fleet.Hold{Owner: fleet.HeldByCordon, By: m.CordonedBy, Reason: "cordoned in Kubernetes"}, "")
	}
	if slices.ContainsFunc(n.Holds, func(h fleet.Hold) bool { return h.ID == m.Uncordoned && h.Owner == fleet.HeldByLedger }) {
		tx.nodeChanged(n, fleet.Event{Kind: "node.cleared", Message: "somebody has uncordoned it in Kubernetes"})
		tx.liftAll(n, fleet.HeldByLedger)
		tx.ledger.note(note{Reset: n.Name})
		tx.setStanding(n, blame.Standing{})
	}
}

// needsProbe reports whether a member's cordon stays until a probe passes. A guard
// always wants one, since it cannot choose the work with which a node is tried.
func (s *State) needsProbe(n *Node) bool {
	return n.cluster != nil && s.site.Kubernetes.Cordon && (n.guarded() || s.site.Agent.Kubernetes.Probe.Image != "")
}

// probe asks for one, if the site has one. Otherwise the member waits for a person.
func (tx *Tx) probe(n *Node) {
	if tx.site.Agent.Kubernetes.Probe.Image == "" {
		return
	}
	if next := n.probeFailed.Add(tx.site.Blame.Probation.CoolDown); tx.Now.Before(next) {
		tx.remind(n, next)
		return
	}
	orders := tx.recordon(n.cluster)
	orders.Probe = append(orders.Probe, n.Facts.Hostname)
}

func (tx *Tx) probed(n *Node, result link.Health) {
	message := "its probe pod passed"
	if result.Passed {
		n.passed = tx.Now
	} else {
		n.probeFailed, message = tx.Now, "its probe pod did not pass: "+cmp.Or(result.Reason, "no reason was given")
	}
	tx.Emit(fleet.Event{Kind: "node.probed", Node: n.Name, Message: message})
	tx.review(n)
}
