package baremetal

import (
	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

// Settings are all that a client may say of a node, under Ironic's names. Empty text is null.
type Settings struct {
	Name              string           `json:"name"`
	Driver            string           `json:"driver"`
	ResourceClass     string           `json:"resource_class"`
	Description       string           `json:"description"`
	Owner             string           `json:"owner"`
	Group             string           `json:"conductor_group"`
	Chassis           string           `json:"chassis_uuid"`
	Properties        inventory.Values `json:"properties"`
	DriverInfo        inventory.Values `json:"driver_info"`
	Extra             inventory.Values `json:"extra"`
	Maintenance       bool             `json:"maintenance"`
	MaintenanceReason string           `json:"maintenance_reason"`
	TenantSettings
}

// TenantSettings are those that a node's tenant may change.
type TenantSettings struct {
	Instance     string           `json:"instance_uuid"`
	InstanceInfo inventory.Values `json:"instance_info"`
	Protected    bool             `json:"protected"`
	Protection   string           `json:"protected_reason"`
}

// Settings returns the node's settings, which may hold secrets.
func (n *Node) Settings() Settings {
	e, use := n.Enrolment, n.Use()
	s := Settings{
		Name: n.Alias(), Driver: inventory.Driver(&n.Node), ResourceClass: n.ResourceClass, Description: e.Description, Owner: e.Owner, Group: e.Group, Chassis: e.Chassis,
		Properties: inventory.PropertyValues(&n.Node), DriverInfo: inventory.DriverValues(&n.Node), Extra: inventory.ValuesOf(e.Extra),
		TenantSettings: TenantSettings{n.Instance(), n.InstanceInfo(), use.Protected, use.Protection},
	}
	s.Maintenance, s.MaintenanceReason = n.Maintenance()
	return s
}

// InstanceInfo returns what the node's next deployment is to install. What an earlier tenant said, such as their key, is gone.
func (n *Node) InstanceInfo() inventory.Values {
	if said := n.Enrolment.Use.Lease; said != "" && (n.Tenant == nil || n.Tenant.Lease != said) {
		return inventory.Values{}
	}
	return inventory.ValuesOf(n.Enrolment.InstanceInfo)
}

// described returns the records that new settings make of a node, checked.
func described(n *Node, s Settings) (d inventory.Description, e fleet.Enrolment, err error) {
	e = n.Enrolment
	if s.Name != n.Alias() {
		if err := inventory.CheckAlias("a node", s.Name); err != nil {
			return d, e, err
		}
		e.Aliased, e.Alias = s.Name != n.Name, s.Name
	}
	if s.Driver != inventory.Driver(&n.Node) {
		e.Driver = s.Driver
	}
	change := api.NodeChange{ResourceClass: &s.ResourceClass}
	if e.Literal, err = inventory.ReadProperties(s.Properties, &change); err != nil {
		return d, e, err
	}
	// What the agent reports stays the agent's to report.
	for name, value := range match.Properties(&n.Node) {
		if _, said := n.Inventory.Properties[name]; !said && change.Properties[name] == value {
			delete(change.Properties, name)
		}
		change.RemoveProperties = append(change.RemoveProperties, name)
	}
	rest, err := inventory.ReadDriverInfo(s.DriverInfo, &change)
	if err != nil {
		return d, e, err
	}
	e.Description, e.Owner, e.Group, e.Chassis = s.Description, s.Owner, s.Group, s.Chassis
	e.Extra, e.DriverInfo, e.InstanceInfo = s.Extra.Object(), rest.Object(), s.InstanceInfo.Object()
	d, problems := inventory.Changed(n.Node, change)
	if problems = append(problems, inventory.CheckEnrolment(e, s.Driver)...); problems != nil {
		return d, e, fleet.RefuseProblems(problems)
	}
	return d, e, nil
}
