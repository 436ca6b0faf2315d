package control

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// doubtRun marks an open run that its node has yet to answer for. As a doubt, it is a run that only its node has.
const doubtRun = "run"

// Doubted reports whether an open run may have ended long ago.
func (s *State) Doubted(run string) bool { return s.Distrusted(doubtRun, run) }

func (s *State) doubtsRunsOn(n *Node) bool {
	return slices.ContainsFunc(n.Runs(), func(run *fleet.Run) bool { return s.Doubted(run.ID) })
}

// awaitsReport reports whether no silence is long enough to give a run up. Nobody
// wants the result of one that is stopping, and a service that a person has confirmed is to stay up.
func (s *State) awaitsReport(run *fleet.Run) bool {
	return s.Doubted(run.ID) && !run.Stopping && (run.Instance == nil || s.Distrusted(run.Kind, run.Work))
}

// verify sets a node's doubted runs against its report. A keeper forgets a run once it
// is acknowledged, so one that is not listed may have finished, and must not be ordered again.
func (tx *Tx) verify(n *Node, report link.Report) {
	for _, run := range n.assigned() {
		switch {
		case !tx.Doubted(run.ID):
		case lists(report, run.ID):
			tx.Trust(doubtRun, run.ID)
		default:
			tx.giveUp(run, fleet.PodMissing, fmt.Sprintf("Node %s no longer has it.", n.Name))
		}
	}
}

func lists(report link.Report, run string) bool {
	return slices.ContainsFunc(report.Keepers, func(k link.Keeper) bool {
		return slices.ContainsFunc(k.Live, func(l link.LiveRun) bool { return l.Run == run }) ||
			slices.ContainsFunc(k.Outcomes, func(o fleet.Outcome) bool { return o.Run == run })
	})
}

type runDoubts struct{}

// Distrust spares the runs of agents that are linked: they have seen no more than the database has.
func (runDoubts) Distrust(tx *Tx) {
	for _, run := range tx.runs {
		if !tx.host(run).Reachable() {
			tx.Distrust(doubtRun, run.ID)
		}
	}
}

func (runDoubts) Doubts(s *State) (doubts []fleet.Doubt) {
	for _, stray := range s.UnknownRuns() {
		d := fleet.Doubt{Kind: doubtRun, ID: stray.Run, Name: stray.name(), Node: stray.Node, Why: "it is running, and is not in the records" + stray.details()}
		if stray.Origin != nil && stray.Origin.Instance != nil {
			d.Kind = "instance"
		}
		switch {
		case !s.nodes[stray.Node].Reachable():
			d.Why = "it is not in the records, and its node has stopped answering"
		case stray.stopping:
			d.Why = "it has been ordered to stop"
		case s.adopter(stray) == nil:
			d.Choices = []string{fleet.ChooseDelete}
		default:
			d.Choices = []string{fleet.ChooseAdopt, fleet.ChooseDelete}
		}
		doubts = append(doubts, d)
	}
	return doubts
}

func (runDoubts) Decide(tx *Tx, _ fleet.User, d fleet.Doubt, choice string) error {
	n := tx.nodes[d.Node]
	stray := n.strays[d.ID]
	if _, taken, err := store.Run(tx.SQL, stray.Run); err != nil {
		return err
	} else if choice == fleet.ChooseAdopt && taken {
		return fleet.Refuse(fleet.Conflict, "another node's run has the id %s", stray.Run).Try("delete this one")
	} else if choice == fleet.ChooseAdopt {
		return tx.adopt(n, stray)
	}
	stray.stopping = true
	tx.orderStop(&fleet.Run{ID: stray.Run, Agent: n.agent.ID, Keeper: stray.keeper})
	return nil
}
