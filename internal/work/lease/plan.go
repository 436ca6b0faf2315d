package lease

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

// A Request says which nodes a lease wants. Its JSON is a stored format.
type Request struct {
	Count  int           `json:"count"`
	Flavor *fleet.Flavor `json:"flavor,omitempty"`
	Class  string        `json:"class,omitempty"`
	Names  []string      `json:"names,omitempty"`
	// Classes, if there are any, are those of which each node must have one. It must have all of Properties.
	Classes    []string          `json:"classes,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	// Down are the nodes that an admin named although they were out of service.
	Down []string `json:"down,omitempty"`
	// Avoid are nodes to do without, if enough others are in service.
	Avoid    []string `json:"avoid,omitempty"`
	Priority int      `json:"priority,omitempty"`
}

// A candidate is a node as leases see it.
type candidate struct {
	*fleet.Node
	out     string // why it is out of service: down, unreachable, serving or unconfirmed
	taken   string // why it cannot be had now: "leased" or "busy"
	running bool   // it has ordinary runs, which will end
	turn    int64
}

func (c candidate) idle() bool { return c.out == "" && c.taken == "" && !c.running }

// barred reports whether the node is out of service, and the request may not have it all the same.
func (c candidate) barred(r Request) bool {
	return c.out == serving || c.out == unconfirmed || c.out != "" && !slices.Contains(r.Down, c.Name)
}

func (r Request) matches(n *fleet.Node) bool {
	if r.Classes != nil && !slices.Contains(r.Classes, n.ResourceClass) {
		return false
	}
	for name, value := range r.Properties {
		if match.Properties(n)[name] != value {
			return false
		}
	}
	return !n.Inventory.Runner && !n.Facts.InKubernetes() && (r.Names == nil || slices.Contains(r.Names, n.Name)) &&
		(r.Class == "" || r.Class == n.ResourceClass) && (r.Flavor == nil || match.Why(r.Flavor, n) == "")
}

// An answer is the nodes that a request gets, or why it gets none.
type answer struct {
	nodes []string
	why   string
	free  int // how many it could have had
}

// plan answers requests in order, each all or nothing. One that must wait
// reserves the nodes that it could have, so that smaller ones behind it cannot
// starve it. One that too few nodes are in service for reserves none.
func plan(requests []Request, nodes []candidate) (answers []answer, reserved map[string]bool) {
	nodes = slices.Clone(nodes)
	// Nodes take turns, so a broken one is not simply the first that is free.
	slices.SortFunc(nodes, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), fleet.CompareNames(a.Name, b.Name))
	})
	reserved = make(map[string]bool)
	for _, r := range requests {
		var usable []*candidate
		hindered := make(map[string][]string)
		for i := range nodes {
			switch n := &nodes[i]; {
			case !r.matches(n.Node):
			case n.barred(r):
				hindered[n.out] = append(hindered[n.out], n.Name)
			default:
				usable = append(usable, n)
			}
		}
		if others := slices.DeleteFunc(slices.Clone(usable), func(n *candidate) bool { return slices.Contains(r.Avoid, n.Name) }); len(others) >= r.Count {
			usable = others
		}
		var free, draining []*candidate
		for _, n := range usable {
			switch {
			case n.taken != "":
				hindered[n.taken] = append(hindered[n.taken], n.Name)
			case n.running:
				draining, hindered[running] = append(draining, n), append(hindered[running], n.Name)
			default:
				free = append(free, n)
			}
		}

		a := answer{free: len(free)}
		if len(free) >= r.Count {
			for _, n := range free[:r.Count] {
				n.taken, a.nodes = leased, append(a.nodes, n.Name)
			}
			slices.SortFunc(a.nodes, fleet.CompareNames)
		} else if a.why = explain(r, len(free), hindered); len(usable) >= r.Count {
			wanted := slices.Concat(free, draining)
			for _, n := range wanted[:min(len(wanted), r.Count)] {
				n.taken, reserved[n.Name] = awaited, true
			}
		}
		answers = append(answers, a)
	}
	return answers, reserved
}

// The reasons that a node cannot be had, as they follow "is" or "are".
const (
	leased      = "leased"
	busy        = "still being worked on"
	running     = "running jobs"
	serving     = "running services or VMs"
	awaited     = "kept for a lease that asked first"
	unconfirmed = "unconfirmed since a restore"
	down        = "down"
	unreachable = "unreachable"
)

func explain(r Request, free int, hindered map[string][]string) string {
	var reasons []string
	for _, why := range []string{leased, awaited, busy, running, serving, unconfirmed, down, unreachable} {
		switch names := hindered[why]; {
		case len(names) == 1:
			reasons = append(reasons, names[0]+" is "+why)
		case len(names) > 3:
			reasons = append(reasons, fmt.Sprintf("%d are %s", len(names), why))
		case len(names) > 1:
			slices.SortFunc(names, fleet.CompareNames)
			reasons = append(reasons, strings.Join(names, ", ")+" are "+why)
		}
	}
	switch {
	case reasons != nil:
		return fmt.Sprintf("it needs %d and finds %d free: %s", r.Count, free, strings.Join(reasons, "; "))
	case free == 0:
		return "no node matches"
	}
	return fmt.Sprintf("it needs %d, and no more than %d can match", r.Count, free)
}
