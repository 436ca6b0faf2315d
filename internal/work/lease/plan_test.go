package lease

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// lab reads nodes as "a1" or "a1:down", whose class is their first letter.
func lab(text string) (nodes []candidate) {
	for word := range strings.FieldsSeq(text) {
		name, state, _ := strings.Cut(word, ":")
		c := candidate{Node: &fleet.Node{Name: name, ResourceClass: name[:1]}, running: state == "running"}
		switch state {
		case down:
			c.out = state
		case leased:
			c.taken = state
		case "recent":
			c.turn = 1
		case "runner":
			c.Inventory.Runner = true
		}
		nodes = append(nodes, c)
	}
	return nodes
}

func TestPlan(t *testing.T) {
	of := func(class string, count int) Request { return Request{Class: class, Count: count} }
	for _, tt := range []struct {
		name, nodes string
		requests    []Request
		want        string
		reserved    int
	}{
		{"in order", "a1 a2 a3", []Request{of("a", 2), of("a", 1)}, "[a1 a2] [a3]", 0},
		{"all or nothing", "a1 a2:leased", []Request{of("a", 2)}, "it needs 2 and finds 1 free: a2 is leased", 1},
		{"nodes take turns", "a1:recent a2", []Request{of("a", 1)}, "[a2]", 0},
		{"a large one is not starved", "a1 a2:leased b1", []Request{of("a", 2), of("a", 1), of("b", 1)},
			"it needs 2 and finds 1 free: a2 is leased it needs 1 and finds 0 free: a2 is leased; a1 is kept for a lease that asked first [b1]", 1},
		{"nor by jobs", "a1:running a2:running", []Request{of("a", 1)}, "it needs 1 and finds 0 free: a1, a2 are running jobs", 1},
		{"one that cannot be met blocks nothing", "a1 a2:down", []Request{of("a", 2), of("a", 1)}, "it needs 2 and finds 1 free: a2 is down [a1]", 0},
		{"too many", "a1", []Request{of("a", 2)}, "it needs 2, and no more than 1 can match", 0},
		{"a runner is never leased", "a1:runner", []Request{of("a", 1)}, "no node matches", 0},
		{"a down node by name", "a1:down", []Request{{Count: 1, Names: []string{"a1"}}}, "it needs 1 and finds 0 free: a1 is down", 0},
		{"and by an admin", "a1:down", []Request{{Count: 1, Names: []string{"a1"}, Down: []string{"a1"}}}, "[a1]", 0},
		{"it waits for other nodes", "a1 a2:leased", []Request{{Count: 1, Avoid: []string{"a1"}}}, "it needs 1 and finds 0 free: a2 is leased", 0},
		{"unless there are none", "a1 a2:down", []Request{{Count: 1, Avoid: []string{"a1"}}}, "[a1]", 0},
	} {
		answers, reserved := plan(tt.requests, lab(tt.nodes))
		var got []string
		for _, a := range answers {
			if got = append(got, a.why); a.nodes != nil {
				got[len(got)-1] = fmt.Sprint(a.nodes)
			}
		}
		if strings.Join(got, " ") != tt.want || len(reserved) != tt.reserved {
			t.Errorf("%s: %q, with %v reserved", tt.name, got, reserved)
		}
	}
}
