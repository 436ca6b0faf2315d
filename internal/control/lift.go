package control

import (
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/holds"
)

// Held returns what keeps the node, or any of its devices, out of service.
func (n *Node) Held() holds.Node {
	return holds.Node{Name: n.Name, Hostname: n.Facts.Hostname, Holds: n.Holds, Faults: n.standing.Devices}
}

// BringUp is LiftHolds for a caller that has no way to say which hold it means. It refuses a node that has several.
func (tx *Tx) BringUp(name, by string) (*Node, error) { return tx.LiftHolds(name, by, holds.Choice{}) }

// LiftHolds lifts the holds that a person has chosen, and forgets the evidence behind them. If it refuses, it has changed nothing.
func (tx *Tx) LiftHolds(name, by string, choice holds.Choice) (*Node, error) {
	n, err := tx.Node(name)
	if err != nil {
		return nil, err
	}
	providing := choice.Provide && n.HeldBy(fleet.HeldByEnrolment)
	if len(n.Holds) == 1 && n.HeldBy(fleet.HeldByCordon) {
		return nil, fleet.Refuse(fleet.Conflict, "node %s was cordoned by %s, and ostler uncordons only what it has cordoned", name, n.Holds[0].By).
			Try("once whoever did that agrees, run: kubectl uncordon %s", n.Facts.Hostname)
	}
	if len(n.Holds) == 1 && n.HeldBy(fleet.HeldByEnrolment) && !providing {
		return nil, NotProvided(n)
	}
	plan, err := holds.Choose(n.Held(), choice)
	if err != nil {
		return nil, err
	}
	if plan.Afresh && len(n.Holds) == 0 && n.Suspicion() == "" {
		tx.Emit(fleet.Event{Kind: "node.cleared", Actor: by, Node: name, Message: "it was up already, and its evidence starts afresh"})
	}
	if providing {
		tx.SetStage(n, fleet.StageAvailable, by)
	}
	for _, h := range plan.Holds {
		tx.lift(n, h, by)
	}
	tx.forgetEvidence(n, plan, by)
	return n, nil
}

func (tx *Tx) forgetEvidence(n *Node, plan holds.Plan, by string) {
	if plan.Afresh && n.Suspicion() != "" {
		tx.nodeChanged(n, fleet.Event{Kind: "node.cleared", Actor: by, Message: "no longer suspect"})
	}
	for _, f := range plan.Faults {
		tx.nodeChanged(n, fleet.Event{Kind: "device.up", Actor: by, Message: f.Device.String() + " is back in service"})
	}
	if plan.Afresh || plan.Lifts(fleet.HeldByLedger) {
		n.deviceRuns = nil
		tx.ledger.note(note{Reset: n.Name})
	}
	tx.setStanding(n, plan.Apply(n.standing))
}
