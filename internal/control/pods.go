package control

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// maxSlots bounds a cluster's open runs as an agent bounds a machine's, so that its report fits in one message.
const maxSlots = 1024

// pooledLoad amends the load of a cluster, or of a member.
func (n *Node) pooledLoad(load *place.Node) {
	if n.cluster != nil {
		load.Cluster, load.Taken = &n.cluster.Node, len(n.cluster.Holds) > 0
		load.Running, load.Trials = load.Running+len(n.offered), load.Trials+len(n.offered)
		return
	}
	load.Cluster, load.Capacity = &n.Node, n.pool
	if load.Slots == 0 && n.Facts.Role == fleet.Executor {
		load.Slots = min(int((n.pool.CPU+fleet.Core-1)/fleet.Core), maxSlots)
	}
	load.Members = func(yield func(place.Node) bool) {
		for _, m := range n.members {
			if !yield(m.Load()) {
				return
			}
		}
	}
}

// exclude works out which of a cluster's members a run's pod must keep off.
func (s *State) exclude(run *fleet.Run, cluster *Node, d place.Demand) {
	for name, m := range cluster.members {
		if load := m.Load(); load.Excludes(d) {
			run.Exclude = append(run.Exclude, name)
		} else if load.Wary() {
			if m.offered == nil {
				m.offered = make(map[string]struct{})
			}
			m.offered[run.ID] = struct{}{}
			s.offers[run.ID] = append(s.offers[run.ID], m)
		}
	}
}

// excluded adds the members that are held now, since a run's exclusions do not outlast a restart.
func (s *State) excluded(run *fleet.Run) []string {
	all := slices.Clone(run.Exclude)
	for name, m := range s.host(run).members {
		if len(m.Holds) > 0 {
			all = append(all, name)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// reorderUnplaced tells a cluster's agent of the further members that its waiting pods must keep off.
func (tx *Tx) reorderUnplaced(cluster *Node) {
	for _, run := range cluster.Runs() {
		if run.Node == cluster.Name && !tx.Doubted(run.ID) {
			tx.order(run)
		}
	}
}

func (s *State) withdrawOffers(run *fleet.Run) {
	for _, m := range s.offers[run.ID] {
		delete(m.offered, run.ID)
		s.refresh(m.cluster)
	}
	delete(s.offers, run.ID)
}

// locate notes an open run's pod, and the member that Kubernetes has chosen for it.
func (tx *Tx) locate(run *fleet.Run, pod, member string) {
	m := tx.host(run).members[member]
	if pod == "" || pod == run.Pod && (m == nil || m.Name == run.Node) {
		return
	}
	if run.Pod = pod; m != nil && m.Name != run.Node {
		tx.untrack(run)
		run.Node = m.Name
		tx.track(run)
	}
	tx.SQL.UpdateRun(run)
}

// Machine returns the node on which a run has been, or nil for a pod that was given none, or whose node has gone.
func (s *State) Machine(run *fleet.Run) *Node {
	if n := s.nodes[run.Node]; n != nil && !n.IsCluster() {
		return n
	}
	return nil
}
