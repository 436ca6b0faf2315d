package check

import (
	"fmt"

	"github.com/ostler-fleet/ostler/api"
)

// A Count is how often something that the promises speak of happened.
type Count struct {
	What       string
	Got, Least int
}

func (c Count) String() string { return fmt.Sprintf("%d %s", c.Got, c.What) }

// Progress counts what a history has put to the test. With less than the least of anything, it proves too little.
func Progress(h History) []Count {
	faults := len(h.Faults)
	runs := func(is func(api.Run) bool) int { return len(filter(h.Final.Runs, is)) }
	holds := func(by holder) int {
		return len(filter(h.events("node.down"), func(e api.Event) bool { return holderOf(e) == by }))
	}
	return []Count{
		{"jobs", len(h.acknowledged(Submit)), faults},
		{"runs that succeeded", runs(func(r api.Run) bool { return r.State == api.Succeeded }), faults},
		{"leases", len(h.acknowledged(Take)), faults},
		{"holds by people", len(h.acknowledged(Down)), faults / 2},
		{"holds for a verdict", holds(ledger), 1 + faults/50},
		{"holds with a release", holds(pattern), 1 + faults/50},
		{"instances", runs(func(r api.Run) bool { return r.Instance != "" }), faults / 4},
		{"VM operations that succeeded", len(filter(h.Sightings, func(s Sighting) bool { return s.Succeeded })), faults / 2},
		{"events read as they came", len(h.Seen), len(h.Final.Events) / 2},
		{"terms", len(h.events("server.started")), 1 + faults/50},
		{"brakings", len(h.events("brake.engaged")), faults / 100},
		{"runs given up", runs(func(r api.Run) bool { return r.Subcategory == "lease-expired" }), faults / 100},
		{"runs lost with a keeper", runs(func(r api.Run) bool { return r.Subcategory == "pod-missing" }), faults / 100},
		{"recoveries of VMs", len(h.events("vm.recovered")), faults / 100},
	}
}
