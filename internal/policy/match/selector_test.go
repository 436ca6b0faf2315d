package match

import (
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestSelectors(t *testing.T) {
	n := &fleet.Node{
		ResourceClass: "gpu", Inventory: fleet.Inventory{Traits: []string{"ssd"}, Properties: map[string]string{"rack": "a 1"}},
		Facts: fleet.Facts{Platform: "linux/amd64", Capacity: fleet.Resources{CPU: 16 * fleet.Core}, Labels: "a=b\ntopology.kubernetes.io/zone=west"},
	}
	for text, want := range map[string]string{
		"class=gpu, cpu_arch == x86_64,cpus>=16,ssd,!slow,rack=a 1": "yes", "topology.kubernetes.io/zone!=east": "yes",
		"class=cpu": "no", "cpus>16": "no", "!ssd": "no", "nvme": "no", "row!=1": "no",
		"cpus>many": "refused", "rack=": "refused", "a=1,,b=2": "refused", "!a=b": "refused", "a=1,a=2": "refused", "two words": "refused",
	} {
		got := "no"
		if f, err := ParseSelector(text); err != nil {
			got = "refused"
		} else if Why(f, n) == "" {
			got = "yes"
		}
		if got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}
