package inventory

import (
	"cmp"
	"encoding/json"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

// Masked stands for a password.
const Masked = "******"

// The drivers that a node may have. Only the first pretends.
const (
	DriverFake   = "fake-hardware"
	DriverIPMI   = "ipmi"
	DriverManual = "manual-management"
)

// Drivers are all of them.
var Drivers = []string{DriverFake, DriverIPMI, DriverManual}

// Driver returns a node's driver.
func Driver(n *fleet.Node) string {
	if n.Inventory.Power != nil {
		return cmp.Or(n.Enrolment.Driver, DriverIPMI)
	}
	return cmp.Or(n.Enrolment.Driver, DriverManual)
}

// Values are a JSON object whose members are a client's own.
type Values map[string]json.RawMessage

// ValuesOf returns a copy of a stored object. It is never nil.
func ValuesOf(o fleet.Object) Values {
	v := Values{}
	_ = json.Unmarshal([]byte(o), &v) // only "" fails
	return v
}

// Object returns the values as they are stored.
func (v Values) Object() fleet.Object {
	if len(v) == 0 {
		return ""
	}
	text, _ := json.Marshal(v) // each was read as JSON
	return fleet.Object(text)
}

// Text returns a string's content, and any other value as it is written. Null is empty.
func (v Values) Text(key string) (text string) {
	if json.Unmarshal(v[key], &text) != nil {
		return string(v[key])
	}
	return text
}

// Put sets a member to a string, unless that is empty.
func (v Values) Put(key, text string) {
	if text != "" {
		v[key], _ = json.Marshal(text) // strings always marshal
	}
}

// Mask returns the values without their secrets.
func (v Values) Mask() Values {
	masked := maps.Clone(v)
	for key := range v {
		if secretName().MatchString(key) || key == "configdrive" {
			masked.Put(key, Masked)
		}
	}
	return masked
}

const capabilitiesKey = "capabilities"

func isSize(property string) bool {
	return property == match.CPUs || property == match.MemoryMB || property == match.LocalGB
}

// PropertyValues returns a node's properties and capabilities as Ironic has them.
func PropertyValues(n *fleet.Node) Values {
	v := Values{}
	for name, text := range match.Properties(n) {
		literal, said := n.Enrolment.Literal[name]
		if (literal || !said && isSize(name)) && json.Valid([]byte(text)) {
			v[name] = json.RawMessage(text)
		} else {
			v[name], _ = json.Marshal(text) // strings always marshal
		}
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(n.Inventory.Capabilities)) {
		for _, value := range n.Inventory.Capabilities[name] {
			pairs = append(pairs, name+":"+value)
		}
	}
	v.Put(capabilitiesKey, strings.Join(pairs, ","))
	return v
}

// ReadProperties has a change set Ironic's properties. It returns what fleet.Enrolment.Literal is to be.
func ReadProperties(v Values, change *api.NodeChange) (literal map[string]bool, err error) {
	change.Properties, change.Capabilities, change.ClearCapabilities = map[string]string{}, map[string][]string{}, true
	for name, raw := range v {
		if name == capabilitiesKey {
			continue
		}
		isLiteral := raw[0] != '"'
		if change.Properties[name] = v.Text(name); isLiteral {
			compact, _ := json.Marshal(raw) // it was read as JSON
			change.Properties[name] = string(compact)
		}
		if isLiteral != isSize(name) {
			literal = merged(literal, nil, map[string]bool{name: isLiteral})
		}
	}
	var object Values
	if json.Unmarshal(v[capabilitiesKey], &object) == nil {
		for name := range object {
			change.Capabilities[name] = []string{object.Text(name)}
		}
		return literal, nil
	}
	all, ok := match.ParseCapabilities(v.Text(capabilitiesKey))
	if !ok {
		return nil, fleet.Refuse(fleet.Invalid, "%.80q names no capability", v.Text(capabilitiesKey)).Try("write each as name:value, as in boot_mode:uefi")
	}
	for _, c := range all {
		change.Capabilities[c.Name] = c.Values
	}
	return literal, nil
}

// The keys of driver_info that make a power controller.
const (
	ipmiAddress  = "ipmi_address"
	ipmiPort     = "ipmi_port"
	ipmiUser     = "ipmi_username"
	ipmiPassword = "ipmi_password"
	ipmiCipher   = "ipmi_cipher_suite"
)

// DriverValues returns a node's driver_info, secrets and all, but for the password of its BMC.
func DriverValues(n *fleet.Node) Values {
	v := ValuesOf(n.Enrolment.DriverInfo)
	p := n.Inventory.Power
	if p == nil {
		return v
	}
	v.Put(ipmiAddress, p.Address)
	if host, port, err := net.SplitHostPort(p.Address); err == nil {
		number, _ := strconv.Atoi(port) // checked when it was stored
		v.Put(ipmiAddress, host)
		v[ipmiPort] = json.RawMessage(strconv.Itoa(number))
	}
	if v.Put(ipmiUser, p.User); p.Password != "" {
		v.Put(ipmiPassword, Masked)
	}
	if p.CipherSuite != 0 {
		v[ipmiCipher] = json.RawMessage(strconv.Itoa(p.CipherSuite))
	}
	return v
}

// ReadDriverInfo has a change set the BMC that driver_info describes, and returns the rest.
// A masked password leaves the stored one to the usual rule.
func ReadDriverInfo(v Values, change *api.NodeChange) (rest Values, err error) {
	address := v.Text(ipmiAddress)
	if change.BMC = &address; address == "" {
		return v, nil
	}
	if port := v.Text(ipmiPort); port != "" {
		address = net.JoinHostPort(address, port)
	}
	cipher, err := strconv.Atoi(cmp.Or(v.Text(ipmiCipher), "0"))
	if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "%s is not a number", ipmiCipher).Try("most BMCs take 3 or 17; or leave it out")
	}
	change.BMCUser, change.BMCCipherSuite = new(v.Text(ipmiUser)), &cipher
	if password := v.Text(ipmiPassword); password != Masked {
		change.BMCPassword = &password
	}
	return merged(v, []string{ipmiAddress, ipmiPort, ipmiUser, ipmiPassword, ipmiCipher}, nil), nil
}
