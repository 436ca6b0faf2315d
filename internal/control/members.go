package control

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A Kubernetes cluster is its agent's own node, and each of the cluster's nodes is a member of
// that: a node with holds and a standing like any other, for which the cluster's agent speaks.
type membership struct {
	members map[string]*Node // of a cluster, by their names in Kubernetes
	pool    fleet.Resources  // what those in service have

	cluster *Node           // of a member
	pooled  fleet.Resources // its part of that pool
	// offered are the pods that have no node yet, and may come to a member that takes one at a time.
	offered map[string]struct{}
}

// IsCluster reports whether the node stands for a Kubernetes cluster.
func (n *Node) IsCluster() bool { return n.Facts.Role != "" }

// Member returns a cluster's node by its name in Kubernetes, or nil.
func (n *Node) Member(name string) *Node { return n.members[name] }

// Own returns the agent's own node.
func (a *Agent) Own() *Node { return a.node }

// speaker returns the agent that reports on the node, or nil.
func (n *Node) speaker() *Agent {
	if n.cluster != nil {
		return n.cluster.agent
	}
	return n.agent
}

func (n *Node) guarded() bool { return n.cluster != nil && n.cluster.Facts.Role == fleet.Guard }

func (n *Node) joinCluster(cluster *Node) {
	if cluster.members == nil {
		cluster.members = make(map[string]*Node)
	}
	n.cluster, cluster.members[n.Facts.Hostname] = cluster, n
}

// repool must follow any change to whether a member is in service. A silent agent's do not leave the pool.
func (n *Node) repool(inCluster bool) {
	n.cluster.pool, n.pooled = n.cluster.pool.Sub(n.pooled), fleet.Resources{}
	if inCluster && len(n.Holds) == 0 && !n.Facts.NotReady && !n.Facts.ControlPlane {
		n.cluster.pool, n.pooled = n.cluster.pool.Add(n.Facts.Capacity), n.Facts.Capacity
	}
}

// setMembers makes a cluster's members those of a report.
func (tx *Tx) setMembers(cluster *Node, members []fleet.Member) {
	gone := maps.Clone(cluster.members)
	for _, m := range members {
		delete(gone, m.Name)
		tx.setMember(cluster, m)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		tx.setMember(cluster, fleet.Member{Name: name, Gone: true})
	}
	for _, n := range cluster.members {
		tx.review(n) // a probe that was asked for may have been lost
	}
	tx.recordon(cluster)
}

// Heard takes a cluster's news of its members.
func (tx *Tx) Heard(agent string, news link.ClusterNews) error {
	a, err := tx.Agent(agent)
	if err != nil || !a.node.IsCluster() {
		return err
	}
	for _, m := range news.Members {
		tx.setMember(a.node, m)
	}
	for _, p := range news.Probed {
		if n := a.node.members[p.Member]; n != nil {
			tx.probed(n, p.Health)
		}
	}
	return nil
}

func (tx *Tx) setMember(cluster *Node, m fleet.Member) {
	n := cluster.members[m.Name]
	facts := fleet.Facts{Cluster: cluster.Name, Hostname: m.Name, Platform: m.Platform, Slots: m.Pods, Capacity: m.Capacity, NotReady: m.NotReady, ControlPlane: m.ControlPlane, Labels: m.Labels}
	switch {
	case m.Gone && n != nil:
		tx.forget(n, "", "it has left cluster "+cluster.Name)
		return
	case m.Gone:
		return
	case n == nil:
		if n = tx.addMember(cluster, facts); n == nil {
			return
		}
	case n.Facts != facts:
		event := fleet.Event{Kind: "node.changed", Message: "it has changed in Kubernetes"}
		if m.NotReady && !n.Facts.NotReady {
			event = fleet.Event{Kind: "node.unreachable", Message: "Kubernetes says that it is not ready"}
		} else if !m.NotReady && n.Facts.NotReady {
			event = fleet.Event{Kind: "node.connected", Message: "Kubernetes says that it is ready"}
		}
		n.Facts = facts
		tx.SQL.PutNode(n.Node)
		tx.nodeChanged(n, event)
	}
	tx.followCordon(n, m)
}

// addMember names a member as Kubernetes does, or if that name is taken after its cluster too.
func (tx *Tx) addMember(cluster *Node, facts fleet.Facts) *Node {
	for _, name := range []string{facts.Hostname, facts.Hostname + "." + cluster.Name} {
		if tx.nodes[name] != nil || fleet.CheckName("node", name) != nil {
			continue
		}
		n := tx.addNode(fleet.Node{Name: name, ResourceClass: cluster.Name, Facts: facts, Joined: tx.Now})
		n.joinCluster(cluster)
		tx.SQL.PutNode(n.Node)
		tx.nodeChanged(n, fleet.Event{Kind: "node.joined", Message: "it is a node of cluster " + cluster.Name})
		return n
	}
	tx.Emit(fleet.Event{Kind: "node.ignored", Node: cluster.Name, Message: fmt.Sprintf("its node %.300q cannot be shown, since no name is free for it", facts.Hostname)})
	return nil
}
