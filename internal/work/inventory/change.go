package inventory

import (
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Changed returns what is said of a node after a change, checked. It leaves n as it was.
func Changed(n fleet.Node, change api.NodeChange) (Description, []fleet.Problem) {
	old := n.Inventory
	if change.ClearTraits {
		old.Traits = nil
	}
	if change.ClearCapabilities {
		old.Capabilities = nil
	}
	if change.ClearPower {
		old.Power = nil
	}
	kept := slices.DeleteFunc(slices.Clone(old.Traits), func(t string) bool { return slices.Contains(change.RemoveTraits, t) })
	d, problems := CheckNode(api.NodeSpec{
		Name:          n.Name,
		ResourceClass: given(change.ResourceClass, n.ResourceClass),
		Address:       given(change.Address, old.Address),
		Runner:        given(change.Runner, old.Runner),
		Properties:    merged(old.Properties, change.RemoveProperties, change.Properties),
		Traits:        set(append(kept, change.Traits...)),
		Capabilities:  merged(old.Capabilities, change.RemoveCapabilities, change.Capabilities),
		Power:         changedPower(given(old.Power, fleet.Power{}), change),
	})
	d.Inventory.Reported = old.Reported
	return d, problems
}

func given[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

func merged[V any](old map[string]V, remove []string, add map[string]V) map[string]V {
	all := make(map[string]V)
	maps.Copy(all, old)
	for _, name := range remove {
		delete(all, name)
	}
	maps.Copy(all, add)
	return all
}

// changedPower lets a BMC and a command replace each other, unless they are given together.
func changedPower(old fleet.Power, change api.NodeChange) api.PowerSpec {
	address := given(change.BMC, old.Address)
	switch {
	case len(change.PowerCommand) > 0:
		old, address = fleet.Power{Command: change.PowerCommand}, given(change.BMC, "")
	case address == "":
		old = fleet.Power{Command: old.Command}
	case address != old.Address:
		old.Command = nil
	}
	return api.PowerSpec{
		Address: address, User: given(change.BMCUser, old.User), Password: given(change.BMCPassword, keptPassword(&old, address)),
		CipherSuite: given(change.BMCCipherSuite, old.CipherSuite), Command: old.Command,
	}
}

// keptPassword returns the stored password, unless that would send it to another BMC.
func keptPassword(old *fleet.Power, address string) string {
	if old == nil || old.Address != address {
		return ""
	}
	return old.Password
}
