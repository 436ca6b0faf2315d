package place

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func soundNode(name string) Node {
	return Node{Name: name, State: fleet.NodeUp, Of: &fleet.Node{Name: name}, Slots: 1, Capacity: fleet.Resources{Memory: fleet.GiB}}
}

func TestOutlook(t *testing.T) {
	tests := []struct {
		name   string
		change func(*Node)
		demand Demand
		kept   bool
		want   string // part of the obstacle, if there is one
	}{
		{name: "busy", change: func(n *Node) { n.Running = 1 }},
		{name: "paused", change: func(n *Node) { n.Paused = true }},
		{name: "kept for a larger job", change: func(n *Node) { n.Claims = []Claim{{Key: "other", Whole: true}} }},
		{name: "leased for a time", change: func(n *Node) { n.Taken = true }},
		{name: "leased for good", change: func(n *Node) { n.Taken = true }, kept: true, want: "ostler lease list"},
		{name: "down", change: func(n *Node) { n.State = fleet.NodeDown }, demand: Demand{On: "n1"}, want: "ostler node up n1"},
		{name: "silent", change: func(n *Node) { n.State = fleet.NodeUnreachable }, want: "n1 is unreachable"},
		{name: "no agent", change: func(n *Node) { n.Agentless = true }, want: "no node has an agent"},
		{name: "filled by instances", change: func(n *Node) { n.Staying = 1 }, want: "services, VMs"},
		{name: "removed", demand: Demand{On: "gone"}, want: "gone has been removed"},
		{name: "too small", demand: Demand{Request: fleet.Resources{Memory: 2 * fleet.GiB}}, want: "too small"},
		{name: "no match", demand: Demand{Selector: &fleet.Flavor{Class: "gold"}}, want: "does not match the selector"},
		{name: "no runner", demand: Demand{Step: true}, want: "--runner"},
		{name: "no cluster", demand: Demand{Pod: true}, want: "--kubernetes"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			n := soundNode("n1")
			if tt.change != nil {
				tt.change(&n)
			}
			got, found := NewOutlook([]Node{n}, map[string]bool{"n1": tt.kept}).Obstacle(tt.demand)
			if found != (tt.want != "") || !strings.Contains(got.Cause+"; "+got.Remedy, tt.want) || found && got.Cause == "" {
				t.Errorf("got %+v, %v, want %q", got, found, tt.want)
			}
		})
	}
}

func TestAnOutlookIsCheapWhileWorkOnlyQueues(t *testing.T) {
	var nodes []Node
	for i := range 10_000 {
		nodes = append(nodes, soundNode(fmt.Sprint("n", i)))
	}
	nodes[9_999].Capacity.Memory = 2 * fleet.GiB
	o := NewOutlook(nodes, nil)
	for i := range 5_000 {
		o.Obstacle(Demand{Request: fleet.Resources{Memory: fleet.GiB + fleet.Bytes(i)}})
	}
	for _, n := range nodes {
		o.Obstacle(Demand{On: n.Name})
	}
	if spent := outlookBudget - o.budget; spent > 3*len(nodes) {
		t.Errorf("it took %d looks at a node", spent)
	}
}
