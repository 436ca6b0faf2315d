package baremetal

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

// keepFailed is how long an allocation that got no node is kept at least, unless it is deleted.
const keepFailed = 24 * time.Hour

func leased(s *control.State) (nodes []*Node) {
	for n := range s.Nodes() {
		if n.Tenant() != nil {
			nodes = append(nodes, Copy(n))
		}
	}
	return nodes
}

// Allocations returns those that have one of the nodes, and those that got none.
func Allocations(r store.Reader, nodes []*Node) ([]fleet.Allocation, error) {
	all, err := store.Select(r, store.JSONColumn[fleet.Allocation], `SELECT allocation FROM failed_allocations`)
	for _, n := range nodes {
		if a := n.Use().Allocation; a != nil {
			all = append(all, *a)
		}
	}
	return all, err
}

// Pick returns the allocation that has a UUID or a name.
func Pick(all []fleet.Allocation, ref string) (fleet.Allocation, error) {
	id, isUUID := inventory.ParseUUID(ref)
	if i := slices.IndexFunc(all, func(a fleet.Allocation) bool { return isUUID && a.UUID == id || ref != "" && a.Name == ref }); i >= 0 {
		return all[i], nil
	}
	return fleet.Allocation{}, fleet.Refuse(fleet.NotFound, "there is no allocation %.80q", ref).Try("see them with: baremetal allocation list")
}

// checkAllocation checks an allocation that is new or has changed.
func checkAllocation(all []fleet.Allocation, a fleet.Allocation) error {
	if other, err := Pick(all, a.Name); err == nil && other.UUID != a.UUID {
		return fleet.Refuse(fleet.Conflict, "there is already an allocation named %s", a.Name).Try("choose another name")
	} else if len(a.Extra) > inventory.MaxObject || len([]rune(a.Class)) > fleet.MaxResourceClass {
		return fleet.Refuse(fleet.Invalid, "extra may have %d bytes, and resource_class %d characters", inventory.MaxObject, fleet.MaxResourceClass).Try("shorten them")
	}
	return inventory.CheckAlias("an allocation", a.Name)
}

// Allocate leases a node that suits an allocation, or records why none does.
// With backfill, it makes an allocation of that node's deployment instead.
func Allocate(tx *control.Tx, user fleet.User, a fleet.Allocation, backfill string) (fleet.Allocation, error) {
	all, err := Allocations(tx.SQL, leased(tx.State))
	if err != nil {
		return a, err
	} else if a.UUID, err = newUUID(a.UUID); err != nil {
		return a, err
	} else if _, err := Pick(all, a.UUID); err == nil {
		return a, fleet.Refuse(fleet.Conflict, "there is already an allocation with the UUID %s", a.UUID).Try("leave the UUID out")
	} else if err := checkAllocation(all, a); err != nil {
		return a, err
	}
	if a.Owner, a.Created = user.Name, tx.Now; backfill != "" {
		return adopt(tx, user, a, backfill)
	} else if a.Class == "" {
		return a, fleet.Refuse(fleet.Invalid, "an allocation needs a resource_class").Try("give one")
	} else if instanceExists(tx.State, a.UUID) {
		return a, fleet.Refuse(fleet.Conflict, "a node has the instance %s", a.UUID).Try("leave the UUID out")
	}
	ask := lease.Ask{Class: a.Class, Count: 1, Description: "allocation " + cmp.Or(a.Name, a.UUID)}
	var pool []*control.Node
	if pool, a.Candidates, err = candidates(tx.State, a.Candidates); err != nil {
		return a, err
	}
	if a.Updated = tx.Now; len(a.Candidates)+len(a.Traits) > 0 {
		for _, n := range pool {
			if !n.Inventory.Runner && suits(n, a) {
				ask.Names = append(ask.Names, n.Name)
			}
		}
		if ask.Names == nil {
			return fail(tx, a, "no candidate has its resource class and all of its traits"), nil
		}
	}
	// As a user, since an admin would be given a candidate that is down.
	l, err := lease.Take(tx, fleet.User{Name: user.Name, Role: fleet.RoleUser}, ask)
	if r, ok := errors.AsType[*fleet.Refusal](err); ok && r.Code == fleet.Conflict {
		return fail(tx, a, r.Cause), nil
	} else if err != nil {
		return a, err
	}
	n, _ := tx.Node(l.Nodes[0])
	e := n.Enrolment
	a.Node = inventory.UUID(&n.Node)
	e.Use, e.InstanceInfo = fleet.Use{Lease: l.ID, Instance: a.UUID, Allocation: &a}, "" // an earlier tenant's key must not be installed
	tx.SetEnrolment(n, e, user.Name, "it has "+ask.Description)
	return a, nil
}

// candidates returns the nodes that refs name and their UUIDs, or for no refs every node.
func candidates(s *control.State, refs []string) (nodes []*control.Node, ids []string, err error) {
	if len(refs) == 0 {
		return slices.Collect(s.Nodes()), nil, nil
	}
	known := make(map[string]*control.Node)
	for n := range s.Nodes() {
		known[n.Alias()], known[inventory.UUID(&n.Node)] = n, n
	}
	for _, ref := range refs {
		if id, isUUID := inventory.ParseUUID(ref); isUUID && known[ref] == nil {
			ref = id
		}
		n := known[ref]
		if n == nil || ref == "" {
			return nil, nil, fleet.Refuse(fleet.Invalid, "there is no node %.80q to be a candidate", ref).Try("see the nodes with: baremetal node list")
		}
		nodes, ids = append(nodes, n), append(ids, inventory.UUID(&n.Node))
	}
	return nodes, ids, nil
}

func suits(n *control.Node, a fleet.Allocation) bool {
	return n.ResourceClass == a.Class && !slices.ContainsFunc(a.Traits, func(asked string) bool {
		return !slices.ContainsFunc(n.Inventory.Traits, func(trait string) bool { return match.Names(asked, trait) })
	})
}

func fail(tx *control.Tx, a fleet.Allocation, why string) fleet.Allocation {
	a.Error = "no node of class " + a.Class + " can be allocated: " + why
	tx.SQL.Exec(`DELETE FROM failed_allocations WHERE created_at < $1`, tx.Now.Add(-keepFailed))
	saveFailed(tx, a)
	tx.Emit(fleet.Event{Kind: "allocation.failed", Actor: a.Owner, Message: a.UUID + ": " + a.Error})
	return a
}

func saveFailed(tx *control.Tx, a fleet.Allocation) {
	tx.SQL.Exec(`INSERT INTO failed_allocations (uuid, allocation, created_at) VALUES ($1, $2, $3)
		ON CONFLICT (uuid) DO UPDATE SET allocation = excluded.allocation`, a.UUID, store.JSON(&a), a.Created)
}

func adopt(tx *control.Tx, user fleet.User, a fleet.Allocation, ref string) (fleet.Allocation, error) {
	nodes, ids, err := candidates(tx.State, []string{ref})
	if err != nil {
		return a, err
	}
	n := nodes[0]
	e := n.Enrolment
	e.Use, a.Class, a.Node, a.Candidates = Copy(n).Use(), cmp.Or(a.Class, n.ResourceClass), ids[0], nil
	switch err := mayUse(user, n); {
	case err != nil:
		return a, err
	case e.Use.Deployment != fleet.Deployed:
		return a, fleet.Refuse(fleet.Conflict, "node %s is not active, so it has no deployment to make an allocation of", n.Name).Try("name it as a candidate instead")
	case e.Use.Allocation != nil || e.Use.Instance != "" && e.Use.Instance != a.UUID:
		return a, fleet.Refuse(fleet.Conflict, "node %s already has the instance %s", n.Name, e.Use.Instance).Try("unless that is an allocation, give it as the UUID")
	case !suits(n, a):
		return a, fleet.Refuse(fleet.Conflict, "node %s lacks the allocation's resource class or traits", n.Name).Try("leave them out")
	}
	a.Owner = n.Tenant().Owner
	e.Use.Instance, e.Use.Allocation = a.UUID, &a
	tx.SetEnrolment(n, e, user.Name, "it has allocation "+cmp.Or(a.Name, a.UUID))
	return a, nil
}

// owned returns an allocation that the user may change, and all of them.
func owned(tx *control.Tx, user fleet.User, ref string) (a fleet.Allocation, all []fleet.Allocation, err error) {
	if all, err = Allocations(tx.SQL, leased(tx.State)); err != nil {
		return a, nil, err
	} else if a, err = Pick(all, ref); err == nil {
		err = user.Authorise("change", "allocation "+a.UUID, a.Owner)
	}
	return a, all, err
}

// ChangeAllocation has edit change an allocation's name or extra.
func ChangeAllocation(tx *control.Tx, user fleet.User, ref string, edit func(*fleet.Allocation) error) (fleet.Allocation, error) {
	a, all, err := owned(tx, user, ref)
	if err != nil {
		return a, err
	} else if err := edit(&a); err != nil {
		return a, err
	} else if err := checkAllocation(all, a); err != nil {
		return a, err
	}
	a.Updated = tx.Now
	if n, _ := Find(tx.State, a.Node); n != nil {
		e := n.Enrolment
		e.Use, e.InstanceInfo = Copy(n).Use(), Copy(n).InstanceInfo().Object()
		e.Use.Allocation = &a
		tx.SetEnrolment(n, e, user.Name, "its allocation was changed")
	} else {
		saveFailed(tx, a)
		tx.Emit(fleet.Event{Kind: "allocation.changed", Actor: user.Name, Message: a.UUID})
	}
	return a, nil
}

// Deallocate removes an allocation, and gives its node back.
func Deallocate(tx *control.Tx, user fleet.User, ref string) error {
	a, _, err := owned(tx, user, ref)
	if err != nil {
		return err
	}
	n, _ := Find(tx.State, a.Node)
	if n == nil {
		tx.SQL.Exec(`DELETE FROM failed_allocations WHERE uuid = $1`, a.UUID)
		tx.Emit(fleet.Event{Kind: "allocation.removed", Actor: user.Name, Message: a.UUID})
		return nil
	} else if state := Copy(n).Use().Deployment; state == fleet.Deployed || state == fleet.Deploying {
		return fleet.Refuse(fleet.Conflict, "the allocation's node %s is %s", n.Name, state).Try("undeploy the node, which removes the allocation too")
	}
	return undeploy(tx, user, n)
}
