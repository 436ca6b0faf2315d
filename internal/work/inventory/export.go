package inventory

import (
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Export returns what admins have said of each node, by name, without passwords.
// What agents report is left out, since to apply it would fix it in place.
func Export(s *control.State) []api.NodeSpec {
	specs := []api.NodeSpec{}
	for n := range s.Nodes() {
		i := n.Inventory
		spec := api.NodeSpec{Name: n.Name, ResourceClass: n.ResourceClass, Address: i.Address, Properties: i.Properties, Traits: i.Traits, Capabilities: i.Capabilities, Runner: i.Runner}
		if p := i.Power; p != nil {
			spec.Power = api.PowerSpec{Address: p.Address, User: p.User, CipherSuite: p.CipherSuite, Command: p.Command}
		}
		specs = append(specs, spec)
	}
	slices.SortFunc(specs, func(a, b api.NodeSpec) int { return fleet.CompareNames(a.Name, b.Name) })
	return specs
}
