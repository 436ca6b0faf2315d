package control

import (
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// Checked takes the result of a node's health check, which places and lifts a hold of its own.
func (tx *Tx) Checked(agent string, health link.Health) error {
	a, err := tx.Agent(agent)
	if err != nil || len(tx.site.Agent.Health.Command) == 0 {
		return err
	}
	n := a.node
	// A check that cannot run says nothing of the node, and may be broken on every node at once.
	if health.Broken && !n.uncheckable {
		tx.Emit(fleet.Event{Kind: "node.unchecked", Node: n.Name, Message: "its health check could not be run: " + health.Reason})
	}
	switch n.uncheckable = health.Broken; {
	case health.Passed:
		n.passed = tx.Now
		tx.liftAll(n, fleet.HeldByHealth)
		tx.review(n)
	case !health.Broken && !n.HeldBy(fleet.HeldByHealth):
		tx.hold(n, fleet.Hold{Owner: fleet.HeldByHealth, By: string(fleet.HeldByHealth), Reason: "health check failed: " + health.Reason}, "")
	}
	return nil
}
