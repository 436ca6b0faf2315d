// Package baremetal is nodes, holds, leases and reimages as bare metal clients
// think of them: enrolment, maintenance, allocations and deployments.
//
// It keeps nothing that says who has a node or whether it may be given out.
// Those are always a lease and a hold, so every API agrees on them.
package baremetal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

// A Node is a copy of a live node, which is cheap to make and may be kept.
type Node struct {
	fleet.Node
	Tenant    *control.Tenant
	Switching string // on or off, while its power is being switched
}

// Copy copies a live node.
func Copy(n *control.Node) *Node {
	c := &Node{Node: n.Node, Tenant: n.Tenant()}
	c.Holds = slices.Clone(n.Holds)
	for _, op := range n.Operations() {
		if action, ok := strings.CutPrefix(op.Name, machine.StepPower+" "); ok {
			c.Switching = strings.Replace(action, "cycle", "on", 1)
		}
	}
	return c
}

// All copies every node, in no order.
func All(s *control.State) (nodes []*Node) {
	for n := range s.Nodes() {
		nodes = append(nodes, Copy(n))
	}
	return nodes
}

// UUID returns the node's UUID.
func (n *Node) UUID() string { return inventory.UUID(&n.Node) }

// Use returns what the node's lease has made of it. A lease that was taken in another way is an allocation.
func (n *Node) Use() fleet.Use {
	t := n.Tenant
	switch {
	case t == nil:
		return fleet.Use{}
	case n.Enrolment.Use.Lease == t.Lease:
		return n.Enrolment.Use
	}
	id := inventory.DeriveUUID(t.Lease, n.Name)
	return fleet.Use{Lease: t.Lease, Instance: id, Allocation: &fleet.Allocation{UUID: id, Owner: t.Owner, Class: n.ResourceClass, Node: n.UUID(), Created: t.Since}}
}

// Instance returns the UUID of the node's instance. Every leased node has one, since clients tell a free node by that.
func (n *Node) Instance() string {
	use := n.Use()
	if use.Lease != "" && use.Instance == "" {
		return inventory.DeriveUUID(use.Lease, n.Name)
	}
	return use.Instance
}

// Provision returns the node's provision state.
func (n *Node) Provision() string { return cmp.Or(n.Use().Deployment, n.Stage()) }

// NoReason is the reason of a hold that was placed without one.
const NoReason = inventory.InMaintenance

// Maintenance reports whether the node has a hold other than that of its enrolment, and gives the reasons.
func (n *Node) Maintenance() (held bool, reason string) {
	var reasons []string
	for _, h := range n.Holds {
		if h.Owner == fleet.HeldByEnrolment {
			continue
		}
		if held = true; h.Reason != NoReason {
			reasons = append(reasons, h.Reason)
		}
	}
	return held, strings.Join(reasons, "; ")
}

// Find returns the node that has a UUID or a name.
func Find(s *control.State, ref string) (*control.Node, error) {
	id, isUUID := inventory.ParseUUID(ref)
	if n, _ := s.Node(ref); n != nil && n.Alias() == ref {
		return n, nil
	}
	for n := range s.Nodes() {
		if isUUID && inventory.UUID(&n.Node) == id || ref != "" && n.Alias() == ref {
			return n, nil
		}
	}
	return nil, fleet.Refuse(fleet.NotFound, "there is no node %.80q", ref).Try("see the nodes with: baremetal node list")
}

// mayUse admits a node's tenant, and admins.
func mayUse(user fleet.User, n *control.Node) error {
	if t := n.Tenant(); user.Role == fleet.RoleAdmin || t != nil && user.Manages(t.Owner) {
		return nil
	}
	return fleet.Refuse(fleet.Forbidden, "%s does not hold node %s", user.Name, n.Name).Try("allocate it first, or ask an admin")
}
