package baremetal

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/holds"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

// newUUID checks the UUID that a client has chosen, or chooses one.
func newUUID(chosen string) (string, error) {
	id, ok := inventory.ParseUUID(cmp.Or(chosen, uuid.NewString()))
	if !ok {
		return "", fleet.Refuse(fleet.Invalid, "%.80q is not a UUID", chosen).Try("give one such as %s", uuid.Nil)
	}
	return id, nil
}

// Enrol adds a node at a stage of enrolment. One whose name cannot be a node's here goes by its UUID.
func Enrol(tx *control.Tx, actor, chosen, stage string, s Settings) (*control.Node, error) {
	id, err := newUUID(chosen)
	if err != nil {
		return nil, err
	} else if err := inventory.CheckAlias("a node", s.Name); err != nil {
		return nil, err
	}
	name := s.Name
	if taken, _ := tx.Node(name); taken != nil || fleet.CheckName("node", name) != nil {
		name = id
	}
	sameUUID, _ := Find(tx.State, id)
	if sameName, _ := tx.Node(name); sameUUID != nil || sameName != nil {
		return nil, fleet.Refuse(fleet.Conflict, "there is already a node with the UUID %s", id).Try("leave the UUID out")
	}
	if s.Instance != "" || s.Protected || s.Protection != "" {
		return nil, fleet.Refuse(fleet.Invalid, "a new node cannot have an instance, or be protected").Try("create it first, and then set that")
	}
	blank := &Node{Node: fleet.Node{Name: name, Enrolment: fleet.Enrolment{UUID: id, Driver: s.Driver}}}
	d, e, err := checked(tx, nil, blank, s)
	if err != nil {
		return nil, err
	}
	n, _ := tx.Describe(name, d.Class, d.Inventory, actor)
	tx.SetEnrolment(n, e, actor, "enrolled as "+id)
	tx.SetStage(n, stage, actor)
	if s.Maintenance {
		err = Maintain(tx, actor, n, s.MaintenanceReason)
	}
	return n, err
}

// checked is described, with the checks that need the rest of the site. live is nil for a new node.
func checked(tx *control.Tx, live *control.Node, n *Node, s Settings) (inventory.Description, fleet.Enrolment, error) {
	d, e, err := described(n, s)
	if err != nil {
		return d, e, err
	}
	if live == nil || s.Name != n.Alias() {
		if other, _ := Find(tx.State, s.Name); other != nil && other != live {
			return d, e, fleet.Refuse(fleet.Conflict, "there is already a node named %s", s.Name).Try("choose another name")
		}
	}
	if _, was := n.Maintenance(); s.MaintenanceReason != was && len(s.MaintenanceReason) > inventory.MaxReason {
		return d, e, fleet.Refuse(fleet.Invalid, "the reason is longer than %d bytes", inventory.MaxReason).Try("shorten it")
	} else if s.MaintenanceReason != was && s.MaintenanceReason != "" && !s.Maintenance {
		return d, e, fleet.Refuse(fleet.Invalid, "a node that is not in maintenance has no reason for it").Try("set maintenance too")
	}
	if s.Chassis != "" && s.Chassis != n.Enrolment.Chassis {
		c, err := FindChassis(tx.SQL, s.Chassis)
		if inventory.IsMissing(err) {
			err = fleet.Refuse(fleet.Invalid, "there is no chassis %.80q", s.Chassis).Try("create it first")
		}
		e.Chassis = c.UUID
		return d, e, err
	}
	return d, e, nil
}

// Change replaces a node's settings, all or none.
func Change(tx *control.Tx, user fleet.User, n *control.Node, s Settings) error {
	if err := mayUse(user, n); err != nil {
		return err
	}
	was := Copy(n)
	old := was.Settings()
	others := s
	if others.TenantSettings = old.TenantSettings; user.Role != fleet.RoleAdmin && !reflect.DeepEqual(others, old) {
		return fleet.Refuse(fleet.Forbidden, "a node's tenant may change only its instance_uuid, instance_info and protection").Try("ask an admin")
	}
	d, e, err := checked(tx, n, was, s)
	if err != nil {
		return err
	}
	use, err := changedUse(tx.State, was, old, s)
	if err != nil {
		return err
	}
	lifting := old.Maintenance && !s.Maintenance
	if lifting {
		err := checkEndOfMaintenance(n)
		if err != nil {
			return err
		}
	}
	// Last of all that may refuse, since it changes the state when it does not.
	switch {
	case use.Lease == "" && use.Instance != "":
		use.Lease, err = take(tx, user, n, "instance "+use.Instance)
	case use.Lease != "" && use.Instance == "" && use.Deployment == "":
		use, e.InstanceInfo, err = fleet.Use{}, "", lease.ReleaseNodes(tx, user, []*control.Node{n})
	}
	if err != nil {
		return err
	}
	e.Use = use
	tx.Describe(n.Name, d.Class, d.Inventory, user.Name)
	tx.SetEnrolment(n, e, user.Name, "its enrolment was changed")
	if lifting {
		return EndMaintenance(tx, user.Name, n)
	} else if s.Maintenance && (!old.Maintenance || s.MaintenanceReason != old.MaintenanceReason && s.MaintenanceReason != "") {
		return Maintain(tx, user.Name, n, s.MaintenanceReason)
	}
	return nil
}

// changedUse returns what new settings make of a node's use, or refuses what its state forbids.
func changedUse(state *control.State, n *Node, old, s Settings) (fleet.Use, error) {
	use := n.Use()
	switch {
	case use.Deployment != "" && (old.ResourceClass != "" && s.ResourceClass != old.ResourceClass || s.Driver != old.Driver):
		return use, fleet.Refuse(fleet.Conflict, "node %s is %s, so its resource class and driver cannot change", n.Name, use.Deployment).Try("undeploy it first")
	case s.Protected && use.Deployment != fleet.Deployed:
		return use, fleet.Refuse(fleet.Conflict, "node %s is not active, so it cannot be protected", n.Name).Try("deploy it first")
	case s.Protected:
		use.Protected, use.Protection = true, s.Protection
	case s.Protection != old.Protection && s.Protection != "":
		return use, fleet.Refuse(fleet.Invalid, "a node that is not protected has no reason for it").Try("set protected too")
	default:
		use.Protected, use.Protection = false, ""
	}
	id, isUUID := inventory.ParseUUID(s.Instance)
	switch {
	case len(s.Protection) > inventory.MaxReason:
		return use, fleet.Refuse(fleet.Invalid, "the reason is longer than %d bytes", inventory.MaxReason).Try("shorten it")
	case s.Instance == old.Instance:
	case s.Instance == "" && use.Allocation != nil && use.Deployment != "":
		return use, fleet.Refuse(fleet.Conflict, "node %s is deployed for allocation %s", n.Name, use.Allocation.UUID).Try("undeploy it first")
	case s.Instance == "":
		use.Instance = ""
	case !isUUID:
		return use, fleet.Refuse(fleet.Invalid, "instance_uuid %.80q is not a UUID", s.Instance).Try("give one such as %s", uuid.Nil)
	case use.Instance != "":
		return use, fleet.Refuse(fleet.Conflict, "node %s already has the instance %s", n.Name, use.Instance).Try("choose another node")
	case instanceExists(state, id):
		return use, fleet.Refuse(fleet.Conflict, "another node has the instance %s", id).Try("give each node its own")
	default:
		use.Instance = id
	}
	return use, nil
}

func instanceExists(s *control.State, id string) bool {
	return slices.ContainsFunc(leased(s), func(n *Node) bool { return n.Instance() == id })
}

// take leases one node by name, and returns the lease's id.
func take(tx *control.Tx, user fleet.User, n *control.Node, why string) (string, error) {
	l, err := lease.Take(tx, user, lease.Ask{Names: []string{n.Name}, Description: why})
	return l.ID, err
}

// Maintain places a hold on a node.
func Maintain(tx *control.Tx, actor string, n *control.Node, reason string) error {
	_, err := tx.MarkDown(n.Name, actor, cmp.Or(strings.TrimSpace(reason), NoReason), false)
	return err
}

// EndMaintenance lifts a node's only hold, and leaves it at its stage of enrolment.
func EndMaintenance(tx *control.Tx, actor string, n *control.Node) error {
	held, _ := Copy(n).Maintenance()
	if !held {
		return nil
	}
	err := checkEndOfMaintenance(n)
	if err != nil {
		return err
	}
	_, err = tx.BringUp(n.Name, actor)
	return err
}

// checkEndOfMaintenance refuses a node that has several holds, since Ironic's API cannot say which is meant.
func checkEndOfMaintenance(n *control.Node) error {
	if n.HeldBy(fleet.HeldByCordon) {
		return fleet.Refuse(fleet.Conflict, "node %s was cordoned in Kubernetes", n.Name).Try("uncordon it there")
	}
	_, err := holds.Choose(n.Held(), holds.Choice{})
	return err
}

// Remove removes a node that nobody has.
func Remove(tx *control.Tx, actor string, n *control.Node) error {
	if err := checkUnprotected(Copy(n)); err != nil {
		return err
	}
	return tx.RemoveNode(n.Name, actor, false)
}

func checkUnprotected(n *Node) error {
	if n.Use().Protected {
		return fleet.Refuse(fleet.Forbidden, "node %s is protected", n.Name).Try("first run: baremetal node unset %s --protected", n.UUID())
	}
	return nil
}
