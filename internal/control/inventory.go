package control

import (
	"reflect"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Describe adds a node that has no agent, or replaces what an admin has said of
// one that is there. It returns the node, and "created", "updated" or "unchanged".
func (tx *Tx) Describe(name, class string, inventory fleet.Inventory, by string) (*Node, string) {
	n, event, result := tx.nodes[name], fleet.Event{Kind: "node.changed", Actor: by, Message: "its inventory was changed"}, "updated"
	switch {
	case n == nil:
		n = tx.addNode(fleet.Node{Name: name, Joined: tx.Now})
		event.Kind, event.Message, result = "node.added", "added to the inventory", "created"
	case n.ResourceClass == class && reflect.DeepEqual(n.Inventory, inventory):
		return n, "unchanged"
	}
	n.ResourceClass, n.Inventory = class, inventory
	tx.SQL.PutNode(n.Node)
	tx.nodeChanged(n, event)
	return n, result
}
