package place

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func node(name string, slots, running int, memory, used fleet.Bytes) Node {
	return Node{Name: name, State: fleet.NodeUp, Slots: slots, Running: running, Capacity: fleet.Resources{Memory: memory}, Used: fleet.Resources{Memory: used}}
}

func in(state fleet.NodeState, n Node) Node { n.State = state; return n }

func wants(memory fleet.Bytes) Demand { return Demand{Request: fleet.Resources{Memory: memory}} }

func TestChoose(t *testing.T) {
	recent := node("a", 1, 0, 0, 0)
	recent.Turn = 9
	for _, tt := range []struct {
		name   string
		demand Demand
		count  int
		nodes  []Node
		want   []int
	}{
		{"equals take turns", Demand{}, 3, []Node{node("n10", 2, 0, 0, 0), node("n2", 2, 0, 0, 0)}, []int{1, 0, 1}},
		{"the last used goes last", Demand{}, 1, []Node{recent, node("b", 1, 0, 0, 0)}, []int{1}},
		{"load is a share of the slots", Demand{}, 1, []Node{node("a", 2, 1, 0, 0), node("b", 8, 2, 0, 0)}, []int{1}},
		{"memory runs out before slots", wants(4), 5, []Node{node("a", 8, 0, 10, 0)}, []int{0, 0}},
		{"nothing asked of an overcommitted node", Demand{}, 1, []Node{node("a", 2, 1, 10, 20)}, []int{0}},
		{"down and silent nodes get nothing", Demand{}, 1, []Node{in(fleet.NodeDown, recent), in(fleet.NodeUnreachable, recent)}, nil},
	} {
		if got := Choose(tt.demand, tt.count, tt.nodes); !slices.Equal(got, tt.want) {
			t.Errorf("%s: %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestExplain(t *testing.T) {
	full := node("full", 1, 1, fleet.GiB, 0)
	for want, nodes := range map[string][]Node{
		"no nodes have joined":                nil,
		"":                                    {full, node("free", 1, 0, fleet.GiB, 0)},
		"4 nodes have no free slot":           {full, full, full, full},
		"a does not have 64Mi of memory free": {node("a", 2, 1, fleet.GiB, fleet.GiB)},
		"full has no free slot; a and b are down":    {in(fleet.NodeDown, node("b", 1, 0, fleet.GiB, 0)), full, in(fleet.NodeDown, node("a", 1, 0, fleet.GiB, 0))},
		"a is too small for 64Mi of memory":          {in(fleet.NodeDown, node("a", 1, 0, fleet.MiB, 0))},
		"has-never-reported-its-size is unreachable": {in(fleet.NodeUnreachable, Node{Name: "has-never-reported-its-size"})},
	} {
		if got := Explain(wants(64*fleet.MiB), nodes); got != want {
			t.Errorf("Explain() = %q, want %q", got, want)
		}
		if _, impossible := Impossible(wants(64*fleet.MiB), nodes); impossible != (want == "a is too small for 64Mi of memory") {
			t.Errorf("%q: Impossible() = %v", want, impossible)
		}
	}
}

func TestWaryNodes(t *testing.T) {
	work, other := Demand{Work: fleet.Workload{Name: "w"}}, Demand{Work: fleet.Workload{Name: "other"}}
	failing := node("a", 4, 0, 0, 0)
	failing.Failing.Work = []fleet.Workload{work.Work}
	slowed, paused, probation := failing, failing, node("a", 4, 0, 0, 0)
	slowed.Slowed, paused.Paused, probation.Probation = true, true, true
	for _, tt := range []struct {
		node   Node
		demand Demand
		takes  int
		why    string
	}{
		{failing, work, 4, ""},
		{slowed, work, 1, ""},
		{slowed, other, 4, ""},
		{paused, work, 0, "a is paused after failing this work"},
		{paused, other, 4, ""},
		{probation, other, 1, ""},
		{probation, Demand{Final: true}, 0, "a is on probation, and takes only work that may be retried"},
		{failing, Demand{Work: work.Work, Witness: true}, 0, "a has been failing too"},
		{failing, Demand{Work: other.Work, Witness: true}, 4, ""},
		{failing, Demand{Avoid: []string{"a"}}, 0, "a has been tried"},
	} {
		nodes := []Node{tt.node}
		if takes, why := len(Choose(tt.demand, 9, nodes)), Explain(tt.demand, nodes); takes != tt.takes || why != tt.why {
			t.Errorf("%+v takes %d of %+v: %q", tt.node, takes, tt.demand, why)
		}
	}
}

func TestChooseNeverOvercommitsAndNeverIdles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := func(name string) int { return rapid.IntRange(0, 6).Draw(t, name) }
		nodes := make([]Node, small("nodes"))
		for i := range nodes {
			state := rapid.SampledFrom([]fleet.NodeState{fleet.NodeUp, fleet.NodeUp, fleet.NodeDown, fleet.NodeUnreachable}).Draw(t, "state")
			nodes[i] = in(state, node(fmt.Sprint(i), small("slots"), small("running"), fleet.Bytes(2*small("memory")), fleet.Bytes(small("used"))))
		}
		demand, count := wants(fleet.Bytes(small("request"))), 3*small("count")
		chosen := Choose(demand, count, nodes)
		for _, i := range chosen {
			n := &nodes[i]
			n.Running, n.Used = n.Running+1, n.Used.Add(demand.Request)
			if n.State != fleet.NodeUp || n.Running > n.Slots || demand.Request.Memory > 0 && n.Used.Memory > n.Capacity.Memory {
				t.Fatalf("placed a run on %+v", n)
			}
		}
		if len(chosen) > count || len(chosen) < count && Explain(demand, nodes) == "" {
			t.Fatalf("placed %d of %d, leaving %+v", len(chosen), count, nodes)
		}
	})
}
