package control

import (
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// A Class sums up the nodes of one resource class.
type Class struct {
	Name           string
	Nodes          []*Node // in no order
	States         map[fleet.NodeState]int
	Leased         int
	Slots, Running int
	// Held counts against the brake's Limit. Braked are those that it keeps in service.
	Held, Limit, Braked int
}

// Condition sums up whether the node takes work.
func (n *Node) Condition() fleet.NodeState {
	return n.State(n.Reachable(), n.slowed || n.probation || n.doubted)
}

// Running counts the runs that take the node's slots.
func (n *Node) Running() int { return len(n.runs) + len(n.strays) }

// Braked reports whether the node is convicted, and in service only because of the brake.
func (n *Node) Braked() bool { return n.probation && n.standing.Phase == blame.Braked }

func (n *Node) heldByOutcomes() bool {
	return n.standing.Phase == blame.Held || n.HeldBy(fleet.HeldByReimage) || n.HeldBy(fleet.HeldByTenant)
}

// Classes returns every class that has a node, by name.
func (s *State) Classes() []*Class {
	classes, machines := make(map[string]*Class), make(map[string]int)
	for n := range s.Nodes() {
		c := classes[n.ResourceClass]
		if c == nil {
			c = &Class{Name: n.ResourceClass, States: make(map[fleet.NodeState]int)}
			classes[c.Name] = c
		}
		c.Nodes = append(c.Nodes, n)
		if c.States[n.Condition()]++; n.IsCluster() { // its members have the slots and the runs
			continue
		}
		machines[c.Name]++
		c.Slots, c.Running = c.Slots+n.Facts.Slots, c.Running+n.Running()
		if n.tenant != nil {
			c.Leased++
		}
		if n.heldByOutcomes() {
			c.Held++
		} else if n.Braked() {
			c.Braked++
		}
	}
	for _, c := range classes {
		c.Limit = s.site.Blame.Brake.Limit(machines[c.Name])
	}
	return slices.SortedFunc(maps.Values(classes), func(a, b *Class) int { return strings.Compare(a.Name, b.Name) })
}
