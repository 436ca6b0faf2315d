package control

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Report sets what an agent has against what the server has, and sends the
// agent its whole assignment. It is how every kind of interruption is repaired.
func (tx *Tx) Report(agent string, session Session, report link.Report) error {
	a, err := tx.Agent(agent)
	if err != nil {
		return err
	}
	current := slices.IndexFunc(report.Keepers, func(k link.Keeper) bool { return k.Current })
	if current < 0 {
		return fleet.Refuse(fleet.Invalid, "the agent reported no keeper that takes runs")
	}
	a.keeper = report.Keepers[current].ID
	// Orders from earlier in this commit were meant for what the agent had before.
	delete(tx.orders, a)
	tx.ordersFor(a).Settings = &tx.site.Agent

	rebooted := a.Boot != "" && a.Boot != report.Boot
	tx.attach(a, session, report, rebooted)
	if a.node.IsCluster() {
		tx.setMembers(a.node, report.Members)
	}
	tx.verify(a.node, report)
	for _, k := range report.Keepers {
		for _, ended := range k.Ended {
			if tx.openOn(a.node, ended.Run) == nil && a.node.strays[ended.Run] == nil {
				a.node.addStray(ended, k.ID) // until its outcome is recorded
			}
		}
		if err := tx.Record(agent, k.Outcomes); err != nil {
			return err
		}
		if err := tx.Observe(agent, k.Live); err != nil {
			return err
		}
	}
	for _, run := range a.node.assigned() {
		switch fateOf(run, report) {
		case lost:
			tx.giveUp(run, fleet.PodMissing, lossMessage(run, rebooted))
			continue
		case neverStarted:
			run.Keeper = a.keeper
			tx.SQL.UpdateRun(run)
		}
		// A live instance would only be given a registry, made from records that may be old.
		if run.Behind == "" && (run.Instance == nil || run.Stopping || !tx.Distrusted(run.Kind, run.Work) || !lists(report, run.ID)) {
			tx.order(run)
			tx.spare(run, report)
		}
	}
	tx.recall(a.node)
	tx.repeatCalls(a.node)
	return tx.noteStrays(a.node, report)
}

func (tx *Tx) attach(a *Agent, session Session, report link.Report, rebooted bool) {
	n := a.node
	if a.Boot != report.Boot {
		a.Boot = report.Boot
		tx.SQL.PutAgent(a.Agent)
	}
	if report.Facts.Cluster = ""; n.Facts != report.Facts { // only the server makes a node a member
		n.Facts, tx.total = report.Facts, nil
		tx.SQL.PutNode(n.Node)
	}
	wasSilent := a.session == nil
	if a.session != session {
		tx.dropSurvey(n)
	}
	a.session, a.heard = session, true
	delete(tx.silent, a)
	switch {
	case rebooted:
		tx.nodeChanged(n, fleet.Event{Kind: "node.connected", Message: "its agent connected, after a reboot"})
	case wasSilent:
		tx.nodeChanged(n, fleet.Event{Kind: "node.connected", Message: "its agent connected"})
	}
}

// A fate is what a report tells of an open run that has no outcome in it.
type fate int

const (
	// kept: its keeper has it, or is still there to be given it.
	kept fate = iota
	// neverStarted: its keeper retired in good order without it, so another may have it.
	neverStarted
	// lost: its keeper died. It may have started, so nobody may start it again.
	lost
)

func fateOf(run *fleet.Run, report link.Report) fate {
	i := slices.IndexFunc(report.Keepers, func(k link.Keeper) bool { return k.ID == run.Keeper })
	if i < 0 {
		return lost
	}
	keeper := report.Keepers[i]
	if keeper.Current || slices.ContainsFunc(keeper.Live, func(l link.LiveRun) bool { return l.Run == run.ID }) {
		return kept
	}
	return neverStarted
}

func lossMessage(run *fleet.Run, rebooted bool) string {
	if run.Pod != "" {
		return "The executor has lost its records of the run."
	} else if rebooted {
		return fmt.Sprintf("Node %s rebooted while the run was open.", run.Node)
	}
	return fmt.Sprintf("The run's keeper on node %s died, and its processes were killed.", run.Node)
}

// noteStrays accounts for the live runs that the server has not. One that the
// server ended is ordered to stop; one that it never knew is left alone.
func (tx *Tx) noteStrays(n *Node, report link.Report) error {
	before := maps.Clone(n.strays)
	for run := range before {
		n.dropStray(run)
	}
	for _, k := range report.Keepers {
		for _, live := range k.Live {
			if tx.openOn(n, live.Run) != nil {
				continue
			}
			stray := n.addStray(live, k.ID)
			run, known, err := store.Run(tx.SQL, live.Run)
			if err != nil {
				return err
			}
			event := fleet.Event{Kind: "run.unknown", Run: live.Run, Node: n.Name, Message: "the node has a run that the server does not know; it keeps its resources"}
			// A node that was removed and has joined again has a new agent, and the same keeper.
			if known && (run.Agent == n.agent.ID || run.State.Ended() && run.Node == n.Name && run.Keeper == k.ID) {
				run.Agent, run.Keeper = n.agent.ID, k.ID
				tx.orderStop(&run)
				event = run.Event("run.late", "the run had been given up and is still going, so it is stopped")
			} else {
				stray.unknown, tx.strayed[n] = true, struct{}{}
			}
			if _, told := before[live.Run]; !told {
				tx.Emit(event)
			}
		}
	}
	if len(before)+len(n.strays) > 0 {
		tx.fleetChanged(n)
	}
	tx.settleAbsent(n)
	tx.refresh(n)
	return nil
}
