package inventory

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// enrolled returns a node's enrolment after an entry. tenant is the lease that the entry has given it, if any.
func enrolled(n fleet.Node, tenant *control.Tenant, in *api.EntryEnrolment) fleet.Enrolment {
	e := n.Enrolment
	e.UUID, _ = ParseUUID(in.UUID)
	if in.Name != n.Alias() {
		e.Aliased, e.Alias = in.Name != n.Name, in.Name
	}
	e.Driver, e.Description, e.Owner, e.Group, e.Extra = in.Driver, in.Description, in.Owner, in.Group, Values(in.Extra).Object()
	if e.Power, e.Literal = cmp.Or(e.Power, in.Power), nil; len(in.Literal) > 0 {
		e.Literal = in.Literal
	}
	if tenant == nil || e.Use.Lease == tenant.Lease {
		return e
	}
	e.Use = fleet.Use{Lease: tenant.Lease, Instance: in.Instance}
	if in.Deployed {
		e.Use.Deployment, e.Use.Protected, e.Use.Protection = fleet.Deployed, in.Protected, in.Protection
	}
	if in.Allocation != "" {
		e.Use.Allocation = &fleet.Allocation{UUID: in.Allocation, Owner: tenant.Owner, Class: n.ResourceClass, Node: e.UUID, Created: tenant.Since}
	}
	return e
}

// An identities says which node has each UUID and each alias.
type identities map[string]string

func identitiesOf(s *control.State) identities {
	ids := identities{}
	for n := range s.Nodes() {
		ids[UUID(&n.Node)], ids[n.Alias()] = n.Name, n.Name
	}
	return ids
}

// check checks an entry's enrolment, and claims its UUID and alias.
func (ids identities) check(entry api.NodeEntry) []fleet.Problem {
	in := entry.Enrolment
	if in == nil {
		return nil
	}
	e := enrolled(fleet.Node{Name: entry.Name}, nil, in)
	c := checker{CheckEnrolment(e, in.Driver)}
	if r, bad := errors.AsType[*fleet.Refusal](CheckAlias("a node", in.Name)); bad && in.Name != entry.Name {
		c.refuse("enrolment.name", r.Remedy, "%s", r.Cause)
	}
	for _, id := range []string{in.UUID, cmp.Or(in.Instance, e.UUID), cmp.Or(in.Allocation, e.UUID)} {
		if usual, _ := ParseUUID(id); usual != id {
			c.refuse("enrolment", "write it as Ironic does, in lower case with hyphens", "%.80q is not a UUID", id)
		}
	}
	for _, id := range []string{e.UUID, in.Name} {
		if other := ids[id]; id != "" && other != "" && other != entry.Name {
			c.refuse("enrolment", "leave one of the two out, or remove the other", "node %s already goes by %.80s", other, id)
		}
		ids[id] = entry.Name
	}
	return c.problems
}

func enrolmentAfter(n *control.Node, entry api.NodeEntry) fleet.Enrolment {
	if entry.Lease == nil {
		return enrolled(n.Node, nil, entry.Enrolment)
	}
	return enrolled(n.Node, n.Tenant(), entry.Enrolment)
}

func hasEnrolment(n *control.Node, entry api.NodeEntry) bool {
	in := entry.Enrolment
	return in == nil || reflect.DeepEqual(n.Enrolment, enrolmentAfter(n, entry)) && (in.Stage == "" || in.Stage == n.Stage())
}

// putEnrolment follows the entry's lease.
func putEnrolment(tx *control.Tx, actor string, entry api.NodeEntry, n *control.Node) {
	if entry.Enrolment == nil {
		return
	}
	tx.SetEnrolment(n, enrolmentAfter(n, entry), actor, "its enrolment was imported")
	if stage := entry.Enrolment.Stage; stage != "" {
		tx.SetStage(n, stage, actor)
	}
}
