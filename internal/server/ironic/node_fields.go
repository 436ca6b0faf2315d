package ironic

import (
	"cmp"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/baremetal"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

type node = *baremetal.Node

var nodes = resource[node]{
	name:   "nodes",
	uuid:   node.UUID,
	order:  func(a, b node) int { return cmp.Or(a.Joined.Compare(b.Joined), fleet.CompareNames(a.Name, b.Name)) },
	fields: nodeFields(),
	brief:  []string{"uuid", "name", "instance_uuid", "power_state", "provision_state", "maintenance"},
	filters: map[string]filter[node]{
		"chassis_uuid":    equal(1, func(n node) string { return n.Enrolment.Chassis }),
		"instance_uuid":   equal(1, node.Instance),
		"associated":      whether(func(n node) bool { return n.Tenant != nil }),
		"maintenance":     whether(inMaintenance),
		"provision_state": equal(9, node.Provision, provisionStates...),
		"driver":          equal(16, func(n node) string { return inventory.Driver(&n.Node) }),
		"resource_class":  equal(21, func(n node) string { return n.ResourceClass }),
		"fault":           equal(42, func(node) string { return "" }, "power failure", "clean failure", "rescue abort failure"),
		"conductor":       equal(49, func(node) string { return conductor }),
		"owner":           equal(50, func(n node) string { return n.Enrolment.Owner }),
		"conductor_group": {46, func(group string) (func(node) bool, error) {
			return func(n node) bool { return strings.EqualFold(n.Enrolment.Group, group) }, nil
		}},
		"description_contains": {51, func(part string) (func(node) bool, error) {
			return func(n node) bool { return strings.Contains(n.Enrolment.Description, part) }, nil
		}},
	},
}

// provisionStates has Ironic's too that no node here is ever in, since scripts look for nodes in them.
var provisionStates = []string{fleet.StageEnroll, fleet.StageManageable, fleet.StageAvailable, fleet.Deploying, fleet.Deployed, fleet.DeployFailed,
	"verifying", "inspecting", "inspect wait", "inspect failed", "cleaning", "clean wait", "clean failed", "wait call-back", "deleting", "error",
	"adopting", "adopt failed", "rescue", "rescuing", "rescue wait", "rescue failed", "unrescuing", "unrescue failed"}

func inMaintenance(n node) bool {
	held, _ := n.Maintenance()
	return held
}

func powerState(state string) *string {
	if state == "" {
		return nil
	}
	return new("power " + state)
}

func nodeFields() map[string]field[node] {
	of := func(since int, get func(node) any) field[node] {
		return field[node]{since, func(_ *call, n node) any { return get(n) }}
	}
	always := func(since int, value any) field[node] { return of(since, func(node) any { return value }) }
	fields := map[string]field[node]{
		"uuid":                 of(1, func(n node) any { return n.UUID() }),
		"name":                 of(sinceNames, func(n node) any { return text(n.Alias()) }),
		"created_at":           of(1, func(n node) any { return instant(n.Joined) }),
		"updated_at":           of(1, func(n node) any { return instant(n.Enrolment.Updated) }),
		"provision_updated_at": of(1, func(n node) any { return instant(n.Enrolment.Provisioned) }),
		"driver":               of(1, func(n node) any { return inventory.Driver(&n.Node) }),
		"properties":           of(1, func(n node) any { return inventory.PropertyValues(&n.Node) }),
		"extra":                of(1, func(n node) any { return inventory.ValuesOf(n.Enrolment.Extra) }),
		"chassis_uuid":         of(1, func(n node) any { return text(n.Enrolment.Chassis) }),
		"instance_uuid":        of(1, func(n node) any { return text(n.Instance()) }),
		"instance_info":        of(1, func(n node) any { return n.InstanceInfo().Mask() }),
		"last_error":           of(1, func(n node) any { return text(n.Enrolment.LastError) }),
		"maintenance":          of(1, func(n node) any { return inMaintenance(n) }),
		"maintenance_reason":   of(1, func(n node) any { _, reason := n.Maintenance(); return text(reason) }),
		"power_state":          of(1, func(n node) any { return powerState(n.Enrolment.Power) }),
		"target_power_state":   of(1, func(n node) any { return powerState(n.Switching) }),
		"resource_class":       of(21, func(n node) any { return text(n.ResourceClass) }),
		"traits":               of(sinceTraits, func(n node) any { return list(n.Inventory.Traits) }),
		"conductor_group":      of(46, func(n node) any { return n.Enrolment.Group }),
		"protected":            of(48, func(n node) any { return n.Use().Protected }),
		"protected_reason":     of(48, func(n node) any { return text(n.Use().Protection) }),
		"owner":                of(50, func(n node) any { return text(n.Enrolment.Owner) }),
		"description":          of(51, func(n node) any { return text(n.Enrolment.Description) }),
		"allocation_uuid": of(sinceAllocations, func(n node) any {
			if a := n.Use().Allocation; a != nil {
				return a.UUID
			}
			return nil
		}),
		"target_provision_state": of(1, func(n node) any {
			if state := n.Provision(); state == fleet.Deploying || state == fleet.DeployFailed {
				return fleet.Deployed
			}
			return nil
		}),
		"provision_state": {1, func(c *call, n node) any {
			if c.version < sinceAvailable && n.Provision() == fleet.StageAvailable {
				return nil
			}
			return n.Provision()
		}},
		"driver_info": {1, func(c *call, n node) any {
			if c.user.Role != fleet.RoleAdmin {
				return object{}
			}
			return inventory.DriverValues(&n.Node).Mask()
		}},
		"states": {14, func(c *call, n node) any { return c.links("nodes/" + n.UUID() + "/states") }},

		// These tell of what ostler does not do. Clients expect to find them.
		"console_enabled": always(1, false), "reservation": always(1, nil), "driver_internal_info": always(3, object{}),
		"inspection_started_at": always(6, nil), "inspection_finished_at": always(6, nil), "clean_step": always(7, object{}),
		"raid_config": always(12, object{}), "target_raid_config": always(12, object{}), "fault": always(42, nil),
		"deploy_step": always(44, object{}), "automated_clean": always(47, nil), "conductor": always(49, conductor),
		"network_interface": always(20, "noop"), "storage_interface": always(33, "noop"),
	}
	for name, since := range map[string]int{"boot": 31, "console": 31, "deploy": 31, "inspect": 31, "management": 31, "power": 31, "raid": 31, "vendor": 31, "rescue": 38, "bios": 40} {
		fields[name+"_interface"] = of(since, func(n node) any {
			switch {
			case n.Enrolment.Driver == inventory.DriverFake:
				return "fake"
			case name == "deploy" || name == "power":
				return conductor
			}
			return "no-" + name
		})
	}
	return fields
}
