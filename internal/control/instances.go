package control

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// A Stayer is a Tasker whose runs are instances, which are to stay up.
type Stayer interface {
	// Observed passes on what a node says of an open run. It may have said so before.
	Observed(tx *Tx, run *fleet.Run, status fleet.Status)
	// Settled tells it that a run which had been given up is now known to have ended.
	Settled(tx *Tx, run *fleet.Run)
}

// A Watcher is a Kind whose work depends on how nodes stand.
type Watcher interface {
	// FleetChanged tells it that a node has come, is going, or has been held or brought up. nil is for any node.
	FleetChanged(n *Node)
}

// Observe takes an agent's word on its live runs.
func (tx *Tx) Observe(agent string, live []link.LiveRun) error {
	a, err := tx.Agent(agent)
	if err != nil {
		return err
	}
	for _, l := range live {
		if run := a.node.runs[l.Run]; run != nil && run.Instance != nil && l.Status != nil {
			tx.kinds[run.Kind].(Stayer).Observed(tx, run, *l.Status)
		} else if run != nil {
			tx.locate(run, l.Pod, l.Member)
		}
	}
	return nil
}

// Run returns a run that has not ended, or nil.
func (s *State) Run(id string) *fleet.Run { return s.runs[id] }

// Post sends an instance its bulletin. If that is lost, its next assignment has it too.
func (tx *Tx) Post(run *fleet.Run, b fleet.Bulletin) {
	orders := tx.ordersFor(tx.agents[run.Agent])
	orders.Post = append(orders.Post, link.Post{Run: run.ID, Bulletin: b})
}

// Vouch counts an instance that has started well as a success. It will never
// end in one, and the ledger convicts only by comparison with successes.
func (tx *Tx) Vouch(run *fleet.Run) {
	started := *run
	started.State = fleet.Succeeded
	tx.weigh(&started)
}

// Claim keeps room on a node for some work that is about to need it, until Unclaim is called with its key.
func (s *State) Claim(node string, claim place.Claim) {
	if n := s.nodes[node]; n != nil {
		n.claims = append(slices.Clip(n.claims), claim)
	}
}

// Unclaim gives up a claim.
func (s *State) Unclaim(node, key string) {
	if n := s.nodes[node]; n != nil {
		n.claims = slices.DeleteFunc(slices.Clone(n.claims), func(c place.Claim) bool { return c.Key == key })
		s.Replan()
	}
}

// Awaitable reports whether some node that meets a demand has room for it, or will once its jobs have ended.
func (s *State) Awaitable(d place.Demand) bool {
	return s.anyNode(func(n *Node) bool { return n.Load().Awaitable(d) })
}

// LostInstances returns the instances that have been given up, and may still be alive.
func (s *State) LostInstances() (lost []*fleet.Run) {
	for _, run := range s.unsettled {
		if run.Instance != nil {
			lost = append(lost, run)
		}
	}
	return lost
}

func (s *State) lostOn(n *Node) []*fleet.Run {
	return slices.DeleteFunc(s.LostInstances(), func(run *fleet.Run) bool { return run.Node != n.Name })
}

// Bury ends an instance on a silent node, on the word of someone who knows that it is dead.
func (tx *Tx) Bury(id, actor, how string) {
	if run := tx.runs[id]; run != nil {
		tx.giveUp(run, fleet.LeaseExpired, fmt.Sprintf("Node %s does not answer, and the instance %s.", run.Node, how))
	}
	if run := tx.unsettled[id]; run != nil {
		tx.settle(run, actor, how)
	}
}

// PoweredOff ends the runs of a silent node that a step has found off, or has switched off.
func (tx *Tx) PoweredOff(n *Node, step *fleet.Run) {
	if n.Reachable() {
		return
	}
	for _, run := range slices.Concat(n.assigned(), tx.lostOn(n)) {
		switch {
		case !run.Assigned.Before(step.Assigned): // The node may have been on again since, and have been given this run.
		case run.Instance != nil:
			tx.Bury(run.ID, "", "is dead, since its node is confirmed powered off")
		case n.agent != nil && tx.openOn(n, run.ID) != nil:
			tx.giveUp(run, fleet.PodMissing, fmt.Sprintf("Node %s is confirmed powered off.", n.Name))
		}
	}
}

// Draining reports whether a person has asked for the node's instances to be moved.
func (n *Node) Draining() bool {
	return slices.ContainsFunc(n.Holds, func(h fleet.Hold) bool { return h.Drain })
}

func (s *State) fleetChanged(n *Node) {
	for _, kind := range s.kinds {
		if watcher, ok := kind.(Watcher); ok {
			watcher.FleetChanged(n)
		}
	}
}
