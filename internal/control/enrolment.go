package control

import (
	"reflect"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// SetEnrolment replaces a node's enrolment. If that changes it, what happened goes into its history.
func (tx *Tx) SetEnrolment(n *Node, e fleet.Enrolment, by, what string) {
	if reflect.DeepEqual(n.Enrolment, e) {
		return
	}
	e.Updated = tx.Now
	n.Enrolment = e
	tx.SQL.Exec(`UPDATE nodes SET enrolment = $2 WHERE name = $1`, n.Name, store.JSON(&e))
	tx.nodeChanged(n, fleet.Event{Kind: "node.changed", Actor: by, Message: what})
}

// SetStage moves a node to a stage of enrolment. Short of the last it has a hold, so that nothing gives it out.
func (tx *Tx) SetStage(n *Node, stage, by string) {
	if n.Stage() == stage {
		return
	}
	e := n.Enrolment
	e.Managed, e.Provisioned = stage == fleet.StageManageable, tx.Now
	tx.SetEnrolment(n, e, by, "its provision state is now "+stage)
	if stage != fleet.StageAvailable {
		if !n.HeldBy(fleet.HeldByEnrolment) {
			tx.hold(n, fleet.Hold{Owner: fleet.HeldByEnrolment, By: by, Reason: "it is enrolled, and not yet available"}, by)
		}
		return
	}
	for _, h := range slices.Clone(n.Holds) {
		if h.Owner == fleet.HeldByEnrolment {
			tx.lift(n, h, by)
		}
	}
}
