// Package match says whether a node is of the sort that a flavor asks for.
package match

import "github.com/ostler-fleet/ostler/internal/fleet"

// Why says why a node does not match a flavor, as "is of class silver, not
// gold", or "" if it does. Whether the node is up or free is not its concern.
func Why(f *fleet.Flavor, n *fleet.Node) string {
	if f.Class != "" && f.Class != n.ResourceClass {
		return "is of another class"
	}
	return ""
}
