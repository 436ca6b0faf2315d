package inventory

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

type texts = map[string]string

func fields(problems []fleet.Problem) string {
	var all []string
	for _, p := range problems {
		all = append(all, p.Field)
	}
	return strings.Join(all, " ")
}

func TestCheckNode(t *testing.T) {
	for _, c := range []struct {
		spec api.NodeSpec
		want string
	}{
		{api.NodeSpec{ResourceClass: strings.Repeat("é", 80), Address: "::1", Power: api.PowerSpec{Address: "[::1]:623"}}, ""},
		{api.NodeSpec{ResourceClass: strings.Repeat("a", 81)}, "resource_class"},
		{api.NodeSpec{Address: "-oProxyCommand=x"}, "address"},
		{api.NodeSpec{Address: "10.0.0.256"}, "address"},
		{api.NodeSpec{Properties: texts{"cpus": "four", "memory_mb": "16.384", "bypass": "1"}}, "properties.cpus properties.memory_mb"},
		{api.NodeSpec{Properties: texts{"ipmi_password": "hunter2"}}, "properties.ipmi_password"},
		{api.NodeSpec{Traits: []string{"ok", "not ok"}}, "traits[1]"},
		{api.NodeSpec{Capabilities: map[string][]string{"boot_mode": {" , "}}}, "capabilities.boot_mode"},
		{api.NodeSpec{Power: api.PowerSpec{Password: "hunter2"}}, "power"},
		{api.NodeSpec{Power: api.PowerSpec{Address: "b", Command: []string{"pdu"}}}, ""},
		{api.NodeSpec{Power: api.PowerSpec{Address: "root:hunter2@b", CipherSuite: 99}}, "power.address power.cipher_suite"},
		{api.NodeSpec{Power: api.PowerSpec{Address: "b:0", Password: strings.Repeat("hunter2", 3)}}, "power.address power.password"},
	} {
		c.spec.Name = "n"
		if _, problems := CheckNode(c.spec); fields(problems) != c.want || strings.Contains(fmt.Sprint(problems), "hunter2") {
			t.Errorf("%+v: got %v, want %q", c.spec, problems, c.want)
		}
	}
}

func TestAPasswordStaysWithItsBMC(t *testing.T) {
	bmc := fleet.Power{Address: "b", User: "u", Password: "p"}
	for _, c := range []struct {
		change api.NodeChange
		want   *fleet.Power
	}{
		{api.NodeChange{ResourceClass: new("gold")}, &bmc},
		{api.NodeChange{BMC: new("b"), BMCUser: new("v")}, &fleet.Power{Address: "b", User: "v", Password: "p"}},
		{api.NodeChange{BMC: new("b:624")}, &fleet.Power{Address: "b:624", User: "u"}},
		{api.NodeChange{BMC: new("c"), BMCPassword: new("q")}, &fleet.Power{Address: "c", User: "u", Password: "q"}},
		{api.NodeChange{PowerCommand: []string{"pdu"}}, &fleet.Power{Command: []string{"pdu"}}},
		{api.NodeChange{BMC: new("")}, nil},
		{api.NodeChange{ClearPower: true}, nil},
	} {
		d, problems := Changed(fleet.Node{Name: "n", Inventory: fleet.Inventory{Power: new(bmc)}}, c.change)
		if problems != nil || !reflect.DeepEqual(d.Inventory, fleet.Inventory{Power: c.want}) {
			t.Errorf("got %+v and %v, want %+v", d.Inventory.Power, problems, c.want)
		}
	}
}

func TestCheckFlavor(t *testing.T) {
	gold, size := texts{"gold": "1"}, fleet.Resources{CPU: 4 * fleet.Core, Memory: 16 * fleet.GiB}
	for _, c := range []struct {
		in       api.Flavor
		want     fleet.Flavor
		problems string
	}{
		{in: api.Flavor{CPU: "4", Memory: "16Gi"}, want: fleet.Flavor{Size: size}},
		{in: api.Flavor{Resources: gold, ExtraSpecs: texts{"capabilities": "boot_mode:bios", "resources:CUSTOM_GOLD": "1"}},
			want: fleet.Flavor{Class: "gold", Capabilities: texts{"boot_mode": "bios"}}},
		{in: api.Flavor{VCPUs: "4", RAM: "16384", Disk: "40", ExtraSpecs: texts{
			"resources:CUSTOM_GOLD": "1", "resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0",
			"capabilities:nics": ">= 2", "trait:A": "required", "trait:B": "forbidden"}},
			want: fleet.Flavor{Class: "CUSTOM_GOLD", Size: size, DiskGB: 40, Capabilities: texts{"nics": ">= 2"}, RequiredTraits: []string{"A"}, ForbiddenTraits: []string{"B"}}},
		{in: api.Flavor{}, problems: "resources"},
		{in: api.Flavor{Resources: texts{"gold": "2"}}, problems: "resources.gold"},
		{in: api.Flavor{Resources: texts{"gold": "0"}}, problems: "resources.gold"},
		{in: api.Flavor{Resources: texts{"gold": "1", "silver": "1"}}, problems: "resources.silver"},
		{in: api.Flavor{CPU: "1", VCPUs: "2", Memory: "512"}, problems: "vcpus memory"},
		{in: api.Flavor{Resources: gold, Capabilities: texts{"nics": ">= many"}}, problems: "capabilities.nics"},
		{in: api.Flavor{Resources: gold, Traits: []string{"A"}, ExtraSpecs: texts{"hw:numa_nodes": "1", "trait:A": "forbidden", "trait:B": "preferred"}},
			problems: "extra_specs.hw:numa_nodes extra_specs.trait:B forbidden_traits"},
	} {
		c.in.Name, c.want.Name = "f", "f"
		got, problems := CheckFlavor(c.in)
		if fields(problems) != c.problems || problems == nil && !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %+v and %v", c.in, got, problems)
		}
	}
}
