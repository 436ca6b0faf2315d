package baremetal

import (
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
	"github.com/ostler-fleet/ostler/internal/work/lease"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

// verbs gives the provision states from which each verb may start.
var verbs = map[string][]string{
	"manage":  {fleet.StageEnroll, fleet.StageAvailable},
	"provide": {fleet.StageManageable},
	"active":  {fleet.StageAvailable, fleet.DeployFailed},
	"rebuild": {fleet.Deployed, fleet.DeployFailed},
	"deleted": {fleet.Deployed, fleet.DeployFailed},
}

// Provision moves a node to another provision state.
func Provision(tx *control.Tx, user fleet.User, n *control.Node, verb string) error {
	if err := mayUse(user, n); err != nil {
		return err
	}
	was := Copy(n)
	from, known := verbs[verb]
	switch {
	case !known:
		return fleet.Refuse(fleet.Invalid, "ostler does not offer the provision target %.80q", verb).Try("use manage, provide, active, rebuild or deleted")
	case !slices.Contains(from, was.Provision()):
		return fleet.Refuse(fleet.Invalid, "node %s is in the state %q, where %q cannot be done", n.Name, was.Provision(), verb).Try("it needs one of: %s", strings.Join(from, ", "))
	case verb == "deleted":
		return undeploy(tx, user, n)
	case verb == "active" || verb == "rebuild":
		return deploy(tx, user, n)
	case user.Role != fleet.RoleAdmin:
		return fleet.Refuse(fleet.Forbidden, "only an admin may %s a node", verb).Try("ask one")
	case verb == "provide":
		tx.SetStage(n, fleet.StageAvailable, user.Name)
	default:
		tx.SetStage(n, fleet.StageManageable, user.Name)
	}
	return nil
}

func isFake(n *control.Node) bool { return n.Enrolment.Driver == inventory.DriverFake }

// deploy reimages a node, which it leases first if nobody has it.
func deploy(tx *control.Tx, user fleet.User, n *control.Node) (err error) {
	was := Copy(n)
	if held, _ := was.Maintenance(); held {
		return fleet.Refuse(fleet.Invalid, "node %s is in maintenance, so it cannot be deployed", n.Name).Try("end its maintenance first")
	} else if err := checkUnprotected(was); err != nil {
		return err
	}
	var image machine.Image
	if !isFake(n) {
		if image, err = imageOf(was.InstanceInfo()); err != nil {
			return err
		} else if _, err := machine.PlanReimage(tx, user, n.Name, image); err != nil {
			return err
		}
	}
	e := n.Enrolment
	if e.Use, e.InstanceInfo = was.Use(), was.InstanceInfo().Object(); e.Use.Lease == "" {
		e.Use.Lease, err = take(tx, user, n, "deployment")
	} else {
		_, err = lease.Of(tx, user, n) // a job's nodes are the job's to reimage
	}
	if err != nil {
		return err
	}
	if e.LastError, e.Provisioned = "", tx.Now; isFake(n) {
		e.Use.Deployment = fleet.Deployed
	} else {
		op, err := machine.BeginReimage(tx, user, n.Name, image)
		if err != nil {
			return err
		}
		e.Use.Deployment, e.Use.Operation = fleet.Deploying, op.ID
	}
	tx.SetEnrolment(n, e, user.Name, "its provision state is now "+e.Use.Deployment)
	return nil
}

func imageOf(info inventory.Values) (machine.Image, error) {
	image := machine.Image{OS: info.Text("os_type"), Version: info.Text("os_version"), SSHKey: info.Text("ssh_key")}
	for _, key := range []string{"image_source", "boot_iso", "configdrive"} {
		if info.Text(key) != "" {
			return image, fleet.Refuse(fleet.Invalid, "ostler deploys with the site's reimage command, which cannot be given instance_info's %s", key).
				Try("remove it, and set os_type, os_version and ssh_key")
		}
	}
	if problems := image.Check(); problems != nil {
		return image, fleet.RefuseProblems(problems)
	}
	return image, nil
}

// undeploy gives a node back. As after any lease, its disks stay as they are until it is reimaged.
func undeploy(tx *control.Tx, user fleet.User, n *control.Node) error {
	if err := checkUnprotected(Copy(n)); err != nil {
		return err
	} else if err := lease.ReleaseNodes(tx, user, []*control.Node{n}); err != nil {
		return err
	}
	e := n.Enrolment
	e.Use, e.InstanceInfo, e.LastError, e.Provisioned = fleet.Use{}, "", "", tx.Now
	tx.SetEnrolment(n, e, user.Name, "it is undeployed")
	return nil
}

// Switch turns a node's power on or off, or cycles it.
func Switch(tx *control.Tx, user fleet.User, n *control.Node, action string) error {
	if err := mayUse(user, n); err != nil {
		return err
	} else if !isFake(n) {
		_, err := machine.BeginPower(tx, user, n.Name, action)
		return err
	}
	e := n.Enrolment
	e.Power = strings.Replace(action, "cycle", "on", 1)
	tx.SetEnrolment(n, e, user.Name, "its fake power is "+e.Power)
	return nil
}
