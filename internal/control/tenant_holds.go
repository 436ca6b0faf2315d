package control

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// HoldOf returns the latest hold that a user has placed on the node, or the one of theirs with the preferred reason.
func (n *Node) HoldOf(user, preferred string) (own fleet.Hold, found bool) {
	for _, h := range n.Holds {
		if h.By == user && (h.Owner == fleet.HeldByPerson || h.Owner == fleet.HeldByTenant) && (!found || own.Reason != preferred) {
			own, found = h, true
		}
	}
	return own, found
}

// Explain replaces a hold's reason, with no moment at which the node is up.
func (tx *Tx) Explain(n *Node, h fleet.Hold, reason string) {
	if h.Reason == reason {
		return
	}
	i := slices.IndexFunc(n.Holds, func(o fleet.Hold) bool { return o.ID == h.ID })
	n.Holds[i].Reason = reason
	tx.SQL.DeleteHold(h.ID)
	tx.SQL.AddHold(n.Name, n.Holds[i])
	tx.nodeChanged(n, fleet.Event{Kind: "node.down", Actor: h.By, Message: reason})
}

// Complain places a tenant's hold, or returns why the brake forbids it. The node is then only suspect.
// A tenant may be a program that acts on job outcomes, so its word goes no further than those do.
func (tx *Tx) Complain(n *Node, by, reason string) (braked string) {
	if h, found := n.HoldOf(by, ""); found && h.Owner == fleet.HeldByTenant {
		tx.Explain(n, h, reason)
		return ""
	}
	if !n.heldByOutcomes() {
		braked = tx.Brake(n)
	}
	if doubt := by + " would mark it down: " + reason; braked == "" {
		tx.hold(n, fleet.Hold{Owner: fleet.HeldByTenant, By: by, Reason: reason}, by)
		tx.yield(n)
	} else if n.standing.Doubt.Reason != doubt {
		tx.brakeEngaged(n, braked+", although "+doubt)
		tx.Doubt(n, fleet.ReportedKind, doubt)
	}
	return braked
}

// Retract lifts the holds that a user placed as a tenant. Unlike BringUp, it leaves the evidence.
func (tx *Tx) Retract(n *Node, by string) {
	for _, h := range slices.Clone(n.Holds) {
		if h.Owner == fleet.HeldByTenant && h.By == by {
			tx.lift(n, h, by)
		}
	}
}
