package lease

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Of returns the lease that has a node, if the user may change it.
func Of(tx *control.Tx, user fleet.User, n *control.Node) (Lease, error) {
	if n.Tenant() == nil {
		return Lease{}, fleet.Refuse(fleet.Conflict, "node %s is not leased", n.Name).Try("see what you have with: ostler lease list")
	}
	l, err := owned(tx, user, n.Tenant().Lease)
	if err != nil {
		return Lease{}, err
	}
	return *l, nil
}

// ReleaseNodes gives nodes back, all or none, from whichever leases have them. A lease ends with its last node.
func ReleaseNodes(tx *control.Tx, user fleet.User, nodes []*control.Node) error {
	var ids []string
	parts := make(map[string][]string)
	for _, n := range nodes {
		l, err := Of(tx, user, n)
		if err != nil {
			return err
		}
		if parts[l.ID] == nil {
			ids = append(ids, l.ID)
		}
		parts[l.ID] = append(parts[l.ID], n.Name)
	}
	b := bookOf(tx.State)
	for _, id := range ids {
		l := b.leases[id]
		if !b.shed(tx, l, parts[id]) {
			b.end(tx, l, Released, user.Name)
			continue
		}
		for _, n := range nodes {
			if t := n.Tenant(); t != nil && t.Lease == id {
				tx.Let(n, nil)
				tx.Emit(fleet.Event{Kind: "node.released", Actor: user.Name, Node: n.Name, Message: "from " + l.title() + ", which keeps its other nodes"})
			}
		}
	}
	return nil
}

// ReleasePart gives back some of one lease's nodes. Those that it no longer has are passed over, so it is safe to repeat.
func ReleasePart(tx *control.Tx, user fleet.User, ref string, names []string) (Lease, error) {
	l, err := owned(tx, user, ref)
	if err != nil {
		return Lease{}, err
	}
	var nodes []*control.Node
	for _, name := range names {
		n, err := tx.Node(name)
		if err != nil {
			return Lease{}, err
		} else if t := n.Tenant(); t != nil && t.Lease == l.ID {
			nodes = append(nodes, n)
		}
	}
	err = ReleaseNodes(tx, user, nodes)
	return *l, err
}

// shed takes nodes off a lease's record, unless they are all that it has.
func (b *book) shed(tx *control.Tx, l *Lease, names []string) bool {
	kept := slices.DeleteFunc(slices.Clone(l.Nodes), func(name string) bool { return slices.Contains(names, name) })
	if len(kept) == 0 {
		return false
	}
	for _, name := range names {
		tx.SQL.Exec(`DELETE FROM leased_nodes WHERE node = $1`, name)
	}
	l.Nodes = kept
	b.board.update(l)
	save(tx, l)
	return true
}

// CheckReword says why Reword would refuse.
func CheckReword(tx *control.Tx, user fleet.User, n *control.Node, holder, description string) error {
	if err := checkWords(holder, description); err != nil {
		return err
	}
	_, err := Of(tx, user, n)
	return err
}

// Reword changes whom and what a leased node is for. If its lease has other nodes, it gets a lease of its own.
func Reword(tx *control.Tx, user fleet.User, n *control.Node, holder, description string) error {
	if err := CheckReword(tx, user, n, holder, description); err != nil {
		return err
	}
	b := bookOf(tx.State)
	b.reword(tx, b.leases[n.Tenant().Lease], []string{n.Name}, user.Name, holder, description)
	return nil
}

func (b *book) reword(tx *control.Tx, l *Lease, names []string, actor, holder, description string) {
	if l.Holder == holder && l.Description == description {
		return
	}
	was, split := l.title(), b.shed(tx, l, names)
	if split {
		l = new(*l)
		l.ID, l.Nodes, l.Request = store.NewID(), names, Request{Count: len(names), Names: names}
		b.leases[l.ID] = l
	}
	l.Holder, l.Description = holder, description
	message := was + " is now " + l.title() + l.forWhom()
	if seq := tx.Emit(fleet.Event{Kind: "lease.changed", Actor: actor, Node: names[0], Message: message}); split {
		l.Seq = seq
	}
	b.occupy(tx.State, l)
	if save(tx, l); split {
		for _, name := range names {
			tx.SQL.Exec(`INSERT INTO leased_nodes (node, lease) VALUES ($1, $2)`, name, l.ID)
		}
	}
}
