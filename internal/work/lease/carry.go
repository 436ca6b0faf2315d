package lease

import (
	"cmp"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Carried reports whether a node already has the lease that another program had on it.
func Carried(n *control.Node, e api.EntryLease) bool {
	t := n.Tenant()
	return t != nil && t.Holder == e.Holder && t.Description == e.Description && cmp.Or(e.Owner, t.Owner) == t.Owner
}

// CheckCarry says why Carry cannot give a node a lease. n is nil if the node is yet to be added.
func CheckCarry(s *control.State, n *control.Node, actor string, e api.EntryLease) error {
	if err := fleet.CheckName("user", cmp.Or(e.Owner, actor)); err != nil {
		return err
	} else if err := checkWords(e.Holder, e.Description); err != nil {
		return err
	}
	if n == nil || Carried(n, e) {
		return nil
	}
	if t := n.Tenant(); t != nil {
		if t.Holder == e.Holder && t.Owner == cmp.Or(e.Owner, actor) && bookOf(s).leases[t.Lease].For == nil {
			return nil
		}
		return fleet.Refuse(fleet.Conflict, "node %s is already leased to %s", n.Name, cmp.Or(t.Holder, t.Owner)).
			Try("leave the node out, or release it first: ostler lease release %s", fleet.ShortID(t.Lease))
	}
	// Leases that wait do not count, since the node was taken before they asked.
	c, named := candidateOf(s, n), []string{n.Name}
	if answers, _ := plan([]Request{{Count: 1, Names: named, Down: named}}, []candidate{c}); answers[0].nodes == nil {
		return fleet.Refuse(fleet.Conflict, "node %s cannot be leased: %s", n.Name, answers[0].why).Try("leave the node out, or try again once it is free")
	}
	return nil
}

// Carry gives a node the lease that another program had on it, once CheckCarry has passed.
func Carry(tx *control.Tx, n *control.Node, actor string, e api.EntryLease) {
	b := bookOf(tx.State)
	if t := n.Tenant(); t != nil {
		b.reword(tx, b.leases[t.Lease], []string{n.Name}, actor, e.Holder, e.Description)
		return
	}
	owner := cmp.Or(e.Owner, actor)
	tx.SQL.AddUser(owner, tx.Now) // who may not have a token yet
	l := queue(tx, actor, Lease{Owner: owner, Holder: e.Holder, Description: e.Description, Request: Request{Count: 1, Names: []string{n.Name}}})
	b.waiting = slices.DeleteFunc(b.waiting, func(w *Lease) bool { return w == l })
	if b.grant(tx, l, []string{n.Name}); !e.Since.IsZero() && e.Since.Before(tx.Now) {
		l.Asked, l.Granted = e.Since, e.Since
		b.extend(tx, l)
	}
}
