package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

var ironicFormat = listingFormat{"baremetal node list --long -f json", []string{"Provisioning State", "UUID"}, readIronic}

type ironicNode struct {
	UUID        string `json:"UUID" yaml:"UUID"`
	Name        string `json:"Name" yaml:"Name"`
	Driver      string `json:"Driver" yaml:"Driver"`
	Class       string `json:"Resource Class" yaml:"Resource Class"`
	Description string `json:"Description" yaml:"Description"`
	Owner       string `json:"Owner" yaml:"Owner"`
	Group       string `json:"Conductor Group" yaml:"Conductor Group"`
	State       string `json:"Provisioning State" yaml:"Provisioning State"`
	Power       string `json:"Power State" yaml:"Power State"`
	Maintenance *bool  `json:"Maintenance" yaml:"Maintenance"`
	Reason      string `json:"Maintenance Reason" yaml:"Maintenance Reason"`
	Instance    string `json:"Instance UUID" yaml:"Instance UUID"`
	Allocation  string `json:"Allocation UUID" yaml:"Allocation UUID"`
	Protection  string `json:"Protected Reason" yaml:"Protected Reason"`

	// The client prints "" for a field that its server is too old to have, so these have no one type.
	Protected  any `json:"Protected" yaml:"Protected"`
	Retired    any `json:"Retired" yaml:"Retired"`
	Traits     any `json:"Traits" yaml:"Traits"`
	Properties any `json:"Properties" yaml:"Properties"`
	DriverInfo any `json:"Driver Info" yaml:"Driver Info"`
	Extra      any `json:"Extra" yaml:"Extra"`
}

// recast reads a loosely typed field as what it should be.
func recast(from, into any) error {
	if from == nil || from == "" {
		return nil
	}
	text, err := json.Marshal(from)
	return errors.Join(err, json.Unmarshal(text, into))
}

func readIronic(s *Sheet, item Item) (entry api.NodeEntry, err error) {
	var n ironicNode
	if err := item.Decode(&n); err != nil {
		return entry, err
	} else if n.Driver == "" || n.UUID == "" || n.Maintenance == nil || !slices.Contains(item.Keys, "Provisioning State") {
		return entry, errors.New("the node lacks its Driver, UUID, Maintenance or Provisioning State, as when --long is left out")
	}
	e := &api.EntryEnrolment{UUID: n.UUID, Name: n.Name, Driver: n.Driver, Description: n.Description, Owner: n.Owner, Group: n.Group}
	entry.Name, entry.ResourceClass, entry.ClearTraits, entry.Enrolment = n.Name, &n.Class, true, e
	if fleet.CheckName("node", n.Name) != nil {
		entry.Name = n.UUID
	}
	var properties, driverInfo Values
	if errors.Join(recast(n.Traits, &entry.Traits), recast(n.Properties, &properties), recast(n.DriverInfo, &driverInfo), recast(n.Extra, &e.Extra)) != nil {
		return entry, errors.New("the node's Traits must be a list, and its Properties, Driver Info and Extra objects")
	} else if e.Literal, err = ReadProperties(properties, &entry.NodeChange); err != nil {
		return entry, err
	}
	if driverInfo.Text(ipmiAddress) != "" {
		if _, err := ReadDriverInfo(driverInfo, &entry.NodeChange); err != nil {
			return entry, err
		} else if password := driverInfo.Text(ipmiPassword); password == Masked {
			s.skip(item.Line, "the BMC password of %.80s, which Ironic hides; give it with: ostler node set --bmc-password-file", entry.Name)
		} else if password == "" {
			entry.BMCPassword = nil
		}
	}
	if !slices.Contains(Drivers, n.Driver) {
		if e.Driver = DriverManual; entry.BMC != nil {
			e.Driver = DriverIPMI
		}
		s.skip(item.Line, "the driver %.80s of %.80s, which gets %s", n.Driver, entry.Name, e.Driver)
	}
	if n.Power == "power on" || n.Power == "power off" {
		e.Power = strings.TrimPrefix(n.Power, "power ")
	}
	n.readStanding(s, item.Line, &entry)
	return entry, nil
}

// readStanding keeps every node that Ironic would not give out from being given out here.
func (n ironicNode) readStanding(s *Sheet, line int, entry *api.NodeEntry) {
	e := entry.Enrolment
	if *n.Maintenance {
		entry.Hold = cmp.Or(Clip(strings.TrimSpace(n.Reason), MaxReason), InMaintenance)
	} else if n.Retired == true {
		entry.Hold = "retired in Ironic"
	}
	switch n.State {
	case fleet.StageAvailable, "":
	case fleet.Deployed:
		e.Deployed, e.Protected, e.Protection = true, n.Protected == true, Clip(n.Protection, MaxReason)
	case fleet.StageEnroll, fleet.StageManageable:
		e.Stage = n.State
	default:
		e.Stage = fleet.StageManageable
		s.skip(line, "the state %.40q of %.80s, which becomes manageable", n.State, entry.Name)
	}
	if e.Instance, e.Allocation = cmp.Or(n.Instance, n.Allocation), n.Allocation; e.Instance != "" || e.Deployed {
		entry.Lease = &api.EntryLease{Holder: "ironic", Description: strings.TrimSpace("instance " + e.Instance)}
	}
}
