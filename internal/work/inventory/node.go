// Package inventory holds what admins say of nodes, and the flavors that ask
// for them: their checks, their commands, and the reader of a lab's spreadsheet.
package inventory

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

// Every node is kept in memory, so what is said of one is bounded.
const (
	maxItems = 200
	maxWord  = 255
	maxValue = 4096
)

// A Description is a checked node.
type Description struct {
	Name, Class string
	Inventory   fleet.Inventory
}

// A checker gathers the problems of one resource.
type checker struct{ problems []fleet.Problem }

func (c *checker) refuse(field, remedy, format string, args ...any) {
	c.problems = append(c.problems, fleet.Problem{Field: field, Cause: fmt.Sprintf(format, args...), Remedy: remedy})
}

// CheckNode checks a node. No problem quotes a password. What is empty is nil
// in the result, as it is once stored, so that the two compare equal.
func CheckNode(spec api.NodeSpec) (Description, []fleet.Problem) {
	var c checker
	c.name("node", spec.Name)
	c.class("resource_class", spec.ResourceClass)
	if spec.Address != "" && !isHost(spec.Address) {
		c.refuse("address", "write a host name or an IP address, with no user or port", "%s cannot be a node's address", quoteAddress(spec.Address))
	}
	inventory := fleet.Inventory{
		Address: spec.Address, Runner: spec.Runner, Properties: c.properties(spec.Properties),
		Traits: c.traits("traits", spec.Traits), Capabilities: c.capabilities(spec.Capabilities), Power: c.power(spec.Power),
	}
	return Description{spec.Name, spec.ResourceClass, inventory}, c.problems
}

func (c *checker) name(what, name string) {
	if name == "" {
		c.refuse("name", "give it one, with the key name", "the %s has no name", what)
	} else if r, bad := errors.AsType[*fleet.Refusal](fleet.CheckName(what, name)); bad {
		c.refuse("name", r.Remedy, "%s", r.Cause)
	}
}

func (c *checker) class(field, class string) {
	if n := utf8.RuneCountInString(class); n > fleet.MaxResourceClass {
		c.refuse(field, "shorten it", "the resource class has %d characters, and may have at most %d", n, fleet.MaxResourceClass)
	} else if !isPlain(class) {
		c.refuse(field, "leave out control characters, and spaces at its ends", "%q cannot be a resource class", class)
	}
}

func isPlain(s string) bool {
	return utf8.ValidString(s) && s == strings.TrimSpace(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

var (
	wordSyntax  = lazy.Regexp(`^[\pL\pN_][\pL\pM\pN_./+-]*$`)
	hostSyntax  = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	wholeNumber = lazy.Regexp(`^\d{1,9}(\.0{1,2})?$`)
	fraction    = lazy.Regexp(`^\d{1,9}\.\d{1,2}$`)
	secretName  = lazy.Regexp(`(?i)passw|pass_?phrase|pwd|secret|credential|kennwort|mot.de.passe|contraseña|` +
		`(^|[^a-z]|bmc|ipmi|ilo|drac|root|admin)(pass|pw|creds?|token|pin)($|[^a-z])|(private|api).?key`)
)

// word checks the name of a property, a trait or a capability.
func (c *checker) word(field, what, word string) {
	if len(word) > maxWord || !wordSyntax().MatchString(word) {
		c.refuse(field, fmt.Sprintf("use up to %d letters, digits and the marks _ . / + -", maxWord), "%.80q cannot be the name of a %s", word, what)
	}
}

func (c *checker) few(field string, n int) {
	if n > maxItems {
		c.refuse(field, "keep those that flavors ask for", "%s has %d items, and may have at most %d", field, n, maxItems)
	}
}

func (c *checker) properties(in map[string]string) map[string]string {
	c.few("properties", len(in))
	for _, name := range slices.Sorted(maps.Keys(in)) {
		field, value := "properties."+name, in[name]
		c.word(field, "property", name)
		switch {
		case secretName().MatchString(name):
			c.refuse(field, "give a BMC's password under power, or with --bmc-password-file", "the property %.80s looks like a password, and every viewer can read properties", name)
		case name == "capabilities":
			c.refuse(field, "give each under capabilities, or with --capability", "capabilities are not a property")
		case len(value) > maxValue || strings.ContainsRune(value, 0):
			c.refuse(field, "shorten it", "the property %.80s must be text of at most %d bytes", name, maxValue)
		case wholeNumber().MatchString(value), name == match.CPUs && fraction().MatchString(value):
		case name == match.CPUs, name == match.MemoryMB, name == match.LocalGB:
			c.refuse(field, "write plain digits with no unit or separator, as in cpus: 4, memory_mb: 16384, local_gb: 480", "%s must be a number, not %.40q", name, value)
		}
	}
	if len(in) == 0 {
		return nil
	}
	return maps.Clone(in)
}

func (c *checker) traits(field string, in []string) []string {
	c.few(field, len(in))
	for i, trait := range in {
		c.word(fmt.Sprintf("%s[%d]", field, i), "trait", trait)
	}
	return set(in)
}

// set returns the distinct items in order, or nil.
func set(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func (c *checker) capabilities(in map[string][]string) map[string][]string {
	if len(in) == 0 {
		return nil
	}
	c.few("capabilities", len(in))
	out := make(map[string][]string)
	for _, name := range slices.Sorted(maps.Keys(in)) {
		field := "capabilities." + name
		c.word(field, "capability", name)
		c.few(field, len(in[name]))
		for _, value := range in[name][:min(len(in[name]), maxItems)] {
			for value := range strings.SplitSeq(value, ",") {
				switch value = strings.TrimSpace(value); {
				case len(value) > maxWord || !isPlain(value) || strings.Contains(value, "="):
					c.refuse(field, "put commas between values, as in uefi,bios", "%.80q cannot be a value of the capability %.80s", value, name)
					fallthrough
				case value != "" && !slices.Contains(out[name], value):
					out[name] = append(out[name], value)
				}
			}
		}
		if out[name] == nil {
			c.refuse(field, "give it one or more, as boot_mode has uefi,bios", "the capability %.80s has no value", name)
		}
	}
	return out
}

// wholePower is the field of a problem that lies between the parts of a power controller.
const wholePower = "power"

func (c *checker) power(p api.PowerSpec) *fleet.Power {
	forBMC := p.User != "" || p.Password != "" || p.CipherSuite != 0
	switch {
	case p.Address == "" && forBMC:
		c.refuse(wholePower, "give the BMC's address too", "power has a BMC's user, password or cipher suite, and no BMC")
	case p.Address == "" && len(p.Command) == 0:
		return nil
	}
	if p.Address != "" && !isEndpoint(p.Address) {
		c.refuse("power.address", "write HOST or HOST:PORT, and give the user and password separately", "%s cannot be a BMC's address", quoteAddress(p.Address))
	}
	if len(p.User) > fleet.MaxBMCUser || !isPlain(p.User) {
		c.refuse("power.user", "check it against the BMC's settings", "a BMC's user is plain text of at most %d bytes", fleet.MaxBMCUser)
	}
	if len(p.Password) > fleet.MaxBMCPassword || strings.ContainsFunc(p.Password, unicode.IsControl) {
		c.refuse("power.password", "check it against the BMC's settings", "a BMC's password is one line of at most %d bytes", fleet.MaxBMCPassword)
	}
	if p.CipherSuite < 0 || p.CipherSuite > fleet.MaxCipherSuite {
		c.refuse("power.cipher_suite", "most BMCs take 3 or 17; or leave it out", "there is no cipher suite %d", p.CipherSuite)
	}
	power := &fleet.Power{Address: p.Address, User: p.User, Password: p.Password, CipherSuite: p.CipherSuite}
	if len(p.Command) > 0 {
		if whole := strings.Join(p.Command, " "); p.Command[0] == "" || len(whole) > maxValue || strings.ContainsRune(whole, 0) {
			c.refuse("power.command", "list the program and its arguments", "the power command must name a program, in at most %d bytes of text", maxValue)
		}
		power.Command = slices.Clone(p.Command)
	}
	return power
}

func isHost(s string) bool {
	if ip, err := netip.ParseAddr(s); err == nil {
		return ip.Zone() == "" || hostSyntax().MatchString(ip.Zone())
	}
	// Digits and dots alone are an address gone wrong.
	return len(s) <= fleet.MaxNameLength && hostSyntax().MatchString(s) && strings.Trim(s, "0123456789.") != ""
}

func isEndpoint(s string) bool {
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		return isHost(s)
	}
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0 && isHost(host)
}

// quoteAddress quotes an address, but for the user and password that may come before an @.
func quoteAddress(s string) string {
	if i := strings.LastIndex(s, "@"); i >= 0 {
		s = "..." + s[i:]
	}
	return fmt.Sprintf("%.80q", s)
}
