package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Kind is the name of the operations that people begin by hand.
const Kind = "machine"

// PowerStatus is the action that changes nothing.
const PowerStatus = "status"

// powerOff is what a power step says of a node that it leaves off.
const powerOff = "off"

// PowerActions are what can be asked of a node's power.
var PowerActions = []string{"on", "off", "cycle", PowerStatus}

// byHand is this kind's control.Operator. The journal has all of its state.
type byHand struct{}

// Load is this kind's control.Loader.
func Load(store.Reader, *control.State) (control.Kind, error) { return byHand{}, nil }

func (byHand) Judge(tx *control.Tx, run *fleet.Run, o fleet.Outcome) []string {
	return Judge(tx, run, o)
}

func (byHand) OperationEnded(tx *control.Tx, op *control.Operation) {
	var label fleet.Label
	if op.State == fleet.Failed {
		run, _, err := store.Run(tx.SQL, op.Failure().Run)
		tx.SQL.Fail(err)
		label = run.Label
	}
	record(tx, op)
	for _, name := range op.Nodes {
		tx.Emit(fleet.Event{Kind: "operation." + string(op.State), Node: name, Run: op.Steps[0].Run, Message: op.Name}.Labelled(label))
	}
}

// BeginReimage begins to reimage a node.
func BeginReimage(tx *control.Tx, user fleet.User, name string, image Image) (*control.Operation, error) {
	step, err := PlanReimage(tx, user, name, image)
	if err != nil {
		return nil, err
	}
	return begin(tx, user, StepReimage, step), nil
}

// PlanReimage returns the step that BeginReimage would begin, or its refusal. It changes nothing.
func PlanReimage(tx *control.Tx, user fleet.User, name string, image Image) (control.Step, error) {
	n, err := authorise(tx, user, name, StepReimage)
	if err != nil {
		return control.Step{}, err
	}
	owner := user.Name
	if t := n.Tenant(); t != nil {
		owner = t.Owner
	}
	step, ok := Reimage(tx.Site().Lab, n, image, owner)
	if !ok {
		return step, fleet.Refuse(fleet.Conflict, "node %s is of a class that is never reimaged", name).Try("have an admin give its class a command, under lab.reimage in the site's file")
	}
	if busy := n.Busy(); busy != "" {
		return step, fleet.Refuse(fleet.Conflict, "node %s cannot be reimaged now: %s", name, busy).Try("wait for that, or have an admin run: ostler node free %s", name)
	}
	return step, nil
}

// BeginPower begins to switch a node's power, or to read it.
func BeginPower(tx *control.Tx, user fleet.User, name, action string) (*control.Operation, error) {
	if !slices.Contains(PowerActions, action) {
		return nil, fleet.Refuse(fleet.Invalid, "unknown action %.80q", action).Try("use one of: %s", strings.Join(PowerActions, ", "))
	}
	n, err := authorise(tx, user, name, action)
	if err != nil {
		return nil, err
	}
	if n.Inventory.Power == nil {
		return nil, fleet.Refuse(fleet.Conflict, "node %s has no power controller", name).Try("have an admin give it one: ostler node set %s --bmc HOST", name)
	}
	return begin(tx, user, StepPower+" "+action, power(tx.Site().Lab, n, action)), nil
}

// ReadPower begins to read a node's power on ostler's own account, and returns the operation's id if it can.
func ReadPower(tx *control.Tx, n *control.Node) string {
	if n.Inventory.Power == nil || !tx.HasRunner() {
		return ""
	}
	return begin(tx, fleet.User{Name: "the server"}, StepPower+" "+PowerStatus, power(tx.Site().Lab, n, PowerStatus)).ID
}

func begin(tx *control.Tx, user fleet.User, name string, step control.Step) *control.Operation {
	op := &control.Operation{Name: name, Kind: Kind, Owner: user.Name, Nodes: step.Targets, Steps: []control.Step{step}}
	for _, target := range op.Nodes {
		tx.Emit(fleet.Event{Kind: "operation.began", Actor: user.Name, Node: target, Message: name})
	}
	tx.Begin(op)
	return op
}

// authorise admits a node's tenant and admins, and only while the node has no work of anyone else's.
func authorise(tx *control.Tx, user fleet.User, name, action string) (*control.Node, error) {
	n, err := tx.Node(name)
	if err != nil {
		return nil, err
	}
	tenant := n.Tenant()
	if user.Role != fleet.RoleAdmin && (tenant == nil || tenant.Owner != user.Name) {
		return nil, fleet.Refuse(fleet.Forbidden, "%s has no lease on node %s", user.Name, name).Try("take one first: ostler lease take %s", name)
	}
	if !tx.HasRunner() {
		return nil, fleet.Refuse(fleet.Conflict, "the site has no runner to reach node %s from", name).Try("have an admin make an agent one: ostler node set NAME --runner")
	}
	if action == PowerStatus {
		return n, nil
	}
	// The lease that the records show may have ended, so only an admin switches such a node.
	if err := tx.CheckConfirmed(name); err != nil && (action == StepReimage || user.Role != fleet.RoleAdmin) {
		return nil, err
	}
	var others string
	// An admin may fence a node that does not answer, whatever it was running.
	if runs := n.Load().Running + n.Load().Guests; runs > 0 && (n.Reachable() || action != powerOff || user.Role != fleet.RoleAdmin) {
		others = fmt.Sprintf("it has runs open, or guests: %d", runs)
	}
	for _, op := range n.Operations() {
		if op.Owner != user.Name {
			others = op.Owner + "'s " + op.Name + " has not ended"
		}
	}
	if tenant != nil && tenant.Owner != user.Name {
		others = "it is leased to " + tenant.Owner
	}
	if others != "" {
		return nil, fleet.Refuse(fleet.Conflict, "node %s has someone else's work: %s", name, others).Try("wait for that to end, or end it first")
	}
	return n, nil
}
