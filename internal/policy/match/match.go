// Package match says whether a node is of the sort that a flavor asks for.
package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Why says why a node does not match a flavor, as "is of class silver, not
// gold", or "" if it does. Whether the node is up or free is not its concern.
// It allocates nothing for a node that matches.
func Why(f *fleet.Flavor, n *fleet.Node) string {
	switch {
	case n.Inventory.Runner:
		return "is a runner"
	case f.Class == "":
		if why := tooSmall(f, n); why != "" {
			return why
		}
	case n.ResourceClass != "":
		if !Names(f.Class, n.ResourceClass) {
			return "is of class " + n.ResourceClass + ", not " + f.Class
		}
	case f.Size == fleet.Resources{} && f.DiskGB == 0:
		return "has no class, and the flavor states no size to match its properties with"
	default:
		if why := tooSmall(f, n); why != "" {
			return "has no class, and " + why
		}
	}
	if why := lacksCapability(f, n); why != "" {
		return why
	}
	for _, trait := range f.RequiredTraits {
		if !hasTrait(n, trait) {
			return "lacks the trait " + trait
		}
	}
	for _, trait := range f.ForbiddenTraits {
		if hasTrait(n, trait) {
			return "has the forbidden trait " + trait
		}
	}
	return ""
}

func tooSmall(f *fleet.Flavor, n *fleet.Node) string {
	for _, need := range [...]struct {
		property string
		least    float64
	}{{CPUs, cores(f.Size.CPU)}, {MemoryMB, mebibytes(f.Size.Memory)}, {LocalGB, float64(f.DiskGB)}} {
		switch has, known := size(n, need.property); {
		case need.least == 0:
		case !known:
			return "has no property " + need.property
		case has < need.least:
			return fmt.Sprintf("has %s %s, under %s", need.property, decimal(has), decimal(need.least))
		}
	}
	return ""
}

// lacksCapability speaks of the first by name, so that it always gives the same answer.
func lacksCapability(f *fleet.Flavor, n *fleet.Node) string {
	var first string
	var one [1]string
	for name, text := range f.Capabilities {
		if (first == "" || name < first) && !parseCondition(text).metBy(capability(n, name, &one)) {
			first = name
		}
	}
	if first == "" {
		return ""
	}
	if has := capability(n, first, &one); len(has) > 0 {
		return "has " + first + " " + strings.Join(has, ",") + ", not " + f.Capabilities[first]
	}
	return "lacks the capability " + first
}

// capability returns the values of a capability or, failing that, a property's value in one.
func capability(n *fleet.Node, name string, one *[1]string) []string {
	if values := n.Inventory.Capabilities[name]; len(values) > 0 {
		return values
	}
	if one[0] = property(n, name); one[0] != "" {
		return one[:]
	}
	return nil
}

func hasTrait(n *fleet.Node, asked string) bool {
	return slices.ContainsFunc(n.Inventory.Traits, func(trait string) bool { return Names(asked, trait) })
}

// Names reports whether what a flavor asks for is the name of a class or a
// trait, as it stands or as Nova writes it: CUSTOM_IRONIC_GOLD for ironic-gold.
func Names(asked, name string) bool {
	rest, custom := strings.CutPrefix(asked, "CUSTOM_")
	if asked == name || !custom {
		return asked == name
	}
	var last byte
	for i := range len(name) {
		c := name[i]
		switch {
		case 'a' <= c && c <= 'z':
			c -= 'a' - 'A'
		case 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		case last == '_':
			continue
		default:
			c = '_'
		}
		if rest == "" || rest[0] != c {
			return false
		}
		rest, last = rest[1:], c
	}
	return rest == ""
}
