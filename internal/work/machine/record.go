package machine

import (
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// record keeps on a node what an ended operation has shown of its power, or made of its deployment.
func record(tx *control.Tx, op *control.Operation) {
	step := op.Steps[0]
	name := step.Subject
	if step.Name == StepReimage {
		name = step.Targets[0]
	}
	n, _ := tx.Node(name)
	if n == nil {
		return
	}
	e, result, what := n.Enrolment, strings.TrimSpace(step.Result), ""
	deploying := e.Use.Operation == op.ID
	if deploying {
		e.Use.Operation, e.Use.Deployment, e.Provisioned = "", fleet.DeployFailed, tx.Now
	}
	switch {
	case !deploying && step.Name != StepPower:
		return
	case op.State != fleet.Succeeded:
		// The step's own words may name the BMC, which not every reader of a node may see.
		e.LastError = op.Name + " " + string(op.State) + "; see operation " + op.ID
		what = e.LastError
	case deploying:
		e.Use.Deployment, e.LastError, what = fleet.Deployed, "", "it is deployed"
	case result == "on" || result == powerOff:
		e.Power, e.LastError, what = result, "", "its power is "+result
	default:
		return
	}
	tx.SetEnrolment(n, e, op.Owner, what)
}
