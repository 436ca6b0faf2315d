package match

import (
	"maps"
	"reflect"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

var (
	described = fleet.Inventory{
		Properties:   map[string]string{CPUs: "4", MemoryMB: "16384"},
		Traits:       []string{"fast-disk"},
		Capabilities: map[string][]string{"boot_mode": {"uefi", "bios"}, "nics": {"10"}},
	}
	facts   = fleet.Facts{Platform: "linux/arm64", Capacity: fleet.Resources{CPU: 8 * fleet.Core, Memory: 2 * fleet.GiB}}
	gold    = fleet.Node{ResourceClass: "ironic-gold", Inventory: described}
	plain   = fleet.Node{Inventory: described}
	agent   = fleet.Node{Facts: facts}
	limited = fleet.Node{Facts: facts, Inventory: fleet.Inventory{Properties: map[string]string{CPUs: "2"}}}
)

func sized(class string, cpus fleet.CPU, gib fleet.Bytes) fleet.Flavor {
	return fleet.Flavor{Class: class, Size: fleet.Resources{CPU: cpus * fleet.Core, Memory: gib * fleet.GiB}}
}

func asking(name, condition string) fleet.Flavor {
	return fleet.Flavor{Capabilities: map[string]string{name: condition}}
}

func TestWhy(t *testing.T) {
	for _, c := range []struct {
		flavor fleet.Flavor
		node   fleet.Node
		want   string
	}{
		{sized("ironic-gold", 0, 0), gold, ""},
		{sized("CUSTOM_IRONIC_GOLD", 0, 0), gold, ""},
		{sized("ironic-gold", 64, 64), gold, ""},
		{sized("silver", 1, 1), gold, "is of class ironic-gold, not silver"},
		{sized("gold", 0, 0), plain, "has no class, and the flavor states no size to match its properties with"},
		{sized("gold", 4, 16), plain, ""},
		{sized("gold", 4, 17), plain, "has no class, and has memory_mb 16384, under 17408"},
		{fleet.Flavor{Class: "gold", DiskGB: 1}, plain, "has no class, and has no property local_gb"},
		{sized("", 4, 1), gold, ""},
		{sized("", 8, 2), agent, ""},
		{sized("", 8, 2), limited, "has cpus 2, under 8"},
		{sized("", 1, 1), fleet.Node{Facts: facts, Inventory: fleet.Inventory{Runner: true}}, "is a runner"},
		{asking("cpu_arch", "aarch64"), agent, ""},
		{asking("boot_mode", "uefi"), agent, "lacks the capability boot_mode"},
		{asking("boot_mode", "pxe"), gold, "has boot_mode uefi,bios, not pxe"},
		{fleet.Flavor{Capabilities: map[string]string{"c": "1", "a": "1", "b": "1"}}, gold, "lacks the capability a"},
		{fleet.Flavor{RequiredTraits: []string{"CUSTOM_FAST_DISK"}, ForbiddenTraits: []string{"gpu"}}, gold, ""},
		{fleet.Flavor{RequiredTraits: []string{"gpu"}}, gold, "lacks the trait gpu"},
		{fleet.Flavor{ForbiddenTraits: []string{"fast-disk"}}, gold, "has the forbidden trait fast-disk"},
	} {
		if got := Why(&c.flavor, &c.node); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.flavor, got, c.want)
		}
		if allocations := testing.AllocsPerRun(10, func() { Why(&c.flavor, &c.node) }); c.want == "" && allocations > 0 {
			t.Errorf("%+v: a match makes %v allocations", c.flavor, allocations)
		}
	}
}

func TestConditions(t *testing.T) {
	for name, conditions := range map[string]map[string]bool{
		"boot_mode": {
			"bios": true, "BIOS": false, "bios, uefi": true, "bios,pxe": false, "<in> ef": true, "<in> x": false,
			"<all-in> bios uefi": true, "<all-in> bios pxe": false, "<or> pxe <or> uefi": true, "<or> pxe <or> ipxe": false,
			"s== uefi": true, "s!= bios": true, "s< bios": false, "s<= bios": true, "s> uefi": false, ">= 0": false,
		},
		"nics": {"== 10.0": true, "!= 10": false, ">= 9": true, "s>= 9": false, "<=9": false, "= 9": true, "= 11": false, "> 10": false, "< 11": true, "s!= 10": false},
		CPUs:   {">= 4": true, ">= 5": false},
	} {
		for text, want := range conditions {
			f := asking(name, text)
			if err := CheckCondition(text); err != nil || (Why(&f, &gold) == "") != want {
				t.Errorf("%s %s: %q, %v; want a match: %v", name, text, Why(&f, &gold), err, want)
			}
			if want && testing.AllocsPerRun(10, func() { Why(&f, &gold) }) > 0 {
				t.Errorf("%s %s allocates", name, text)
			}
		}
	}
	for _, text := range []string{"", ",", "<or>", ">= many", "== NaN"} {
		if CheckCondition(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestNames(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"CUSTOM_BAREMETAL_WITH_GPU", "baremetal.with-GPU"}: true,
		{"CUSTOM_A_B", "a -_é.b"}:                           true,
		{"CUSTOM_A", "CUSTOM_A"}:                            true,
		{"CUSTOM_CUSTOM_A", "CUSTOM_A"}:                     true,
		{"CUSTOM_A", "ab"}:                                  false,
		{"CUSTOM_AB", "a"}:                                  false,
		{"a-b", "A.B"}:                                      false,
	} {
		if Names(pair[0], pair[1]) != want {
			t.Errorf("Names(%q) is not %v", pair, want)
		}
	}
}

func TestAnAdminsPropertiesCoverTheAgents(t *testing.T) {
	if got := Properties(&limited); !maps.Equal(got, map[string]string{CPUs: "2", MemoryMB: "2048", CPUArch: "aarch64"}) {
		t.Error(got)
	}
}

func TestParseCapabilities(t *testing.T) {
	got, ok := ParseCapabilities("boot_mode:uefi, bios; nics = 2,boot_mode:pxe,")
	if want := []Capability{{"boot_mode", []string{"uefi", "bios", "pxe"}}, {"nics", []string{"2"}}}; !ok || !reflect.DeepEqual(got, want) {
		t.Error(got, ok)
	}
	if _, ok := ParseCapabilities("uefi,a:b"); ok {
		t.Error("a value with no name was accepted")
	}
}
