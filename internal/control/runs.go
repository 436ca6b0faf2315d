package control

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// OpenRuns returns every run that has not ended, in no order.
func (s *State) OpenRuns() iter.Seq[*fleet.Run] { return maps.Values(s.runs) }

func oldestFirst(runs map[string]*fleet.Run) []*fleet.Run {
	return slices.SortedFunc(maps.Values(runs), func(a, b *fleet.Run) int {
		return cmp.Or(a.Assigned.Compare(b.Assigned), cmp.Compare(a.Task, b.Task), cmp.Compare(a.ID, b.ID))
	})
}

// host returns the node whose agent has an open run: for a pod, its cluster.
func (s *State) host(run *fleet.Run) *Node { return s.agents[run.Agent].node }

func (s *State) track(run *fleet.Run) {
	n := s.host(run)
	if run.Behind != "" {
		s.trackAhead(n, run)
		return
	}
	if m := s.nodes[run.Node]; m != nil && m.cluster == n {
		m.runs[run.ID], m.used = run, m.used.Add(run.Request)
	}
	s.runs[run.ID], n.runs[run.ID] = run, run
	n.used, n.whole = n.used.Add(run.Request), run.Whole
	s.charge(run, +1)
	if run.Instance != nil {
		n.staying, n.stays = n.staying+1, n.stays.Add(run.Request)
	}
	s.refresh(n)
}

func (s *State) untrack(run *fleet.Run) {
	n := s.host(run)
	if run.Behind != "" {
		s.untrackAhead(n, run)
		return
	}
	if m := s.nodes[run.Node]; m != n && m != nil && m.runs[run.ID] != nil {
		delete(m.runs, run.ID)
		m.used = m.used.Sub(run.Request)
	}
	s.withdrawOffers(run)
	s.charge(run, -1)
	delete(s.runs, run.ID)
	delete(n.runs, run.ID)
	n.used, n.whole = n.used.Sub(run.Request), false
	if run.Instance != nil {
		n.staying, n.stays = n.staying-1, n.stays.Sub(run.Request)
	}
	s.refresh(n)
}

// start assigns a run to a node's keeper. The assignment is on disk before the
// keeper hears of it, and no other keeper is given it, so it starts at most once.
func (tx *Tx) start(run *fleet.Run, n *Node) {
	run.ID, run.Node, run.State, run.Assigned = cmp.Or(run.ID, store.NewID()), n.Name, fleet.Running, tx.Now
	run.Agent, run.Keeper, run.Devices = n.agent.ID, n.agent.keeper, n.giveDevices(run.Request.Devices)
	tx.TakeTurn(n)
	tx.track(run)
	tx.SQL.AddRun(run, tx.stamp())
	tx.order(run)
}

// Stop orders an open run to stop. It stays open until its node says that it has.
func (tx *Tx) Stop(run *fleet.Run) {
	if !run.Stopping {
		run.Stopping = true
		tx.SQL.UpdateRun(run)
		tx.orderStop(run)
	}
}

// order tells a run's agent what the server wants of it.
func (tx *Tx) order(run *fleet.Run) {
	if run.Stopping {
		tx.orderStop(run)
		return
	}
	var launch fleet.Launch
	if op := tx.operations[run.Operation]; op != nil {
		launch = op.stepOf(run).Launch
	} else {
		launch = tx.tasker(run).Launch(tx.State, run)
	}
	if launch.Pod != nil {
		launch.Pod.Exclude = tx.excluded(run)
	} else {
		launch.Env = slices.Concat(launch.Env, []string{"OSTLER_NODE=" + run.Node}, fleet.DeviceEnv(tx.host(run).Facts.Devices, run.Devices))
	}
	if !tx.unseal(run, &launch) {
		return
	}
	orders := tx.ordersFor(tx.agents[run.Agent])
	orders.Start = append(orders.Start, link.Assignment{Run: run.ID, Keeper: run.Keeper, Behind: run.Behind, Launch: launch, Origin: tx.originOf(run, launch)})
}

func (tx *Tx) orderStop(run *fleet.Run) {
	orders := tx.ordersFor(tx.agents[run.Agent])
	orders.Stop = append(orders.Stop, link.Stop{Run: run.ID, Keeper: run.Keeper})
}

// withdraw takes back this commit's orders for a run that has since ended. Its
// keeper is about to forget it, and would take them for a new run's.
func (tx *Tx) withdraw(a *Agent, run string) {
	orders := tx.ordersFor(a)
	orders.Start = slices.DeleteFunc(orders.Start, func(s link.Assignment) bool { return s.Run == run })
	orders.Stop = slices.DeleteFunc(orders.Stop, func(s link.Stop) bool { return s.Run == run })
	orders.Recall = slices.DeleteFunc(orders.Recall, func(s link.Stop) bool { return s.Run == run })
}
