package inventory

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

// A flavorChecker gathers one flavor from the several ways of saying each part.
type flavorChecker struct {
	checker
	fleet.Flavor
}

// CheckFlavor checks a flavor, in our spelling or in Nova's.
func CheckFlavor(in api.Flavor) (fleet.Flavor, []fleet.Problem) {
	c := flavorChecker{Flavor: fleet.Flavor{Name: in.Name}}
	c.name("flavor", in.Name)
	c.cpu("cpu", in.CPU)
	c.cpu("vcpus", in.VCPUs)
	c.memory("memory", in.Memory)
	c.memory("ram", inMebibytes(in.RAM))
	c.disk("disk", in.Disk)
	c.RequiredTraits, c.ForbiddenTraits = c.traits("traits", in.Traits), c.traits("forbidden_traits", in.ForbiddenTraits)
	c.each("resources", in.Resources, c.resource)
	c.each("capabilities", in.Capabilities, c.capability)
	c.each("extra_specs", in.ExtraSpecs, c.extraSpec)
	c.RequiredTraits, c.ForbiddenTraits = set(c.RequiredTraits), set(c.ForbiddenTraits)
	for _, trait := range c.RequiredTraits {
		if slices.Contains(c.ForbiddenTraits, trait) {
			c.refuse("forbidden_traits", "keep one of the two", "the trait %.80s is both required and forbidden", trait)
		}
	}
	if c.problems == nil && c.Class == "" && c.Size == (fleet.Resources{}) {
		c.refuse("resources", "name a class, as in resources: {gold: 1}, or give cpu or memory", "the flavor asks for neither a class nor a share")
	}
	return c.Flavor, c.problems
}

func (c *flavorChecker) each(field string, entries map[string]string, check func(field, key, value string)) {
	c.few(field, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		check(field+"."+key, key, strings.TrimSpace(entries[key]))
	}
}

// settle sets a size that may be given in several ways. Zero says nothing:
// Nova's flavors for whole machines state their size, and then ask for none of it.
func settle[T comparable](c *flavorChecker, field string, size *T, value T) {
	var zero T
	if *size == zero {
		*size = value
	} else if value != zero && value != *size {
		c.refuse(field, "keep one of the two", "%s is %v, and another key has said %v", field, value, *size)
	}
}

func (c *flavorChecker) cpu(field, text string) {
	cpu, err := fleet.ParseCPU(text)
	if err != nil && text != "" {
		c.refuse(field, "write cores, as 2 or 0.5", "%s: %s", field, err)
	}
	settle(c, field, &c.Size.CPU, cpu)
}

func (c *flavorChecker) memory(field, text string) {
	memory, err := fleet.ParseBytes(text)
	if err != nil && text != "" {
		c.refuse(field, "write a size, as 512Mi or 16Gi; ram is a whole number of MiB", "%s: %s", field, err)
	} else if memory > 0 && memory < fleet.MiB {
		c.refuse(field, "give it a unit, as 512Mi or 16Gi; ram is a whole number of MiB", "%s is only %d bytes", field, memory)
	}
	settle(c, field, &c.Size.Memory, memory)
}

func inMebibytes(text string) string {
	if wholeNumber().MatchString(text) {
		return text + "Mi"
	}
	return text
}

func (c *flavorChecker) disk(field, text string) {
	gb, whole := parseWhole(text)
	if !whole && text != "" {
		c.refuse(field, "write plain digits, as 480", "%s must be a whole number of GB, not %.40q", field, text)
	}
	settle(c, field, &c.DiskGB, gb)
}

func parseWhole(text string) (n int, ok bool) {
	digits, _, _ := strings.Cut(text, ".")
	n, _ = strconv.Atoi(digits)
	return n, wholeNumber().MatchString(text)
}

func (c *flavorChecker) resource(field, name, amount string) {
	switch name {
	case "VCPU":
		c.cpu(field, amount)
	case "MEMORY_MB":
		c.memory(field, inMebibytes(amount))
	case "DISK_GB":
		c.disk(field, amount)
	default:
		c.oneOf(field, name, amount)
	}
}

func (c *flavorChecker) oneOf(field, class, amount string) {
	c.class(field, strings.TrimPrefix(class, "CUSTOM_"))
	if n, whole := parseWhole(amount); !whole || n != 1 {
		c.refuse(field, "write 1, and ask for more with a lease's --count or a job's nodes", "a flavor asks for exactly 1 of a class, not %.40q of %.80s", amount, class)
	}
	switch {
	case class == "":
		c.refuse(field, "name it, as in resources: {gold: 1}", "the resource class has no name")
	case c.Class == "", match.Names(c.Class, class):
		c.Class = class
	case !match.Names(class, c.Class):
		c.refuse(field, "make a flavor for each", "a flavor asks for one class, and this asks for %.80s and %.80s", c.Class, class)
	}
}

func (c *flavorChecker) capability(field, name, condition string) {
	c.word(field, "capability", name)
	if err := match.CheckCondition(condition); err != nil {
		c.refuse(field, "write a value, or an operator and its operands, as in: >= 4, s!= bios, <or> uefi <or> bios", "capability %.80s: %s", name, err)
	} else if len(condition) > maxValue || !isPlain(condition) {
		c.refuse(field, "shorten it", "the condition on %.80s must be one line of at most %d bytes", name, maxValue)
	} else if other, twice := c.Capabilities[name]; twice && other != condition {
		c.refuse(field, "keep one of the two", "the capability %.80s is asked for as both %.80q and %.80q", name, other, condition)
	}
	c.Capabilities = merged(c.Capabilities, nil, map[string]string{name: condition})
}

func (c *flavorChecker) extraSpec(field, key, value string) {
	scope, name, scoped := strings.Cut(key, ":")
	switch name = strings.TrimSpace(name); {
	case key == "capabilities":
		all, ok := match.ParseCapabilities(value)
		if !ok {
			c.refuse(field, "write each as name:value, as in boot_mode:uefi", "%.80q names no capability", value)
		}
		for _, one := range all {
			c.capability(field, one.Name, strings.Join(one.Values, ","))
		}
	case key == match.CPUArch:
		c.capability(field, key, value)
	case scoped && scope == "capabilities":
		c.capability(field, name, value)
	case scoped && scope == "resources":
		c.resource(field, name, value)
	case scoped && scope == "trait":
		c.trait(field, name, value)
	default:
		c.refuse(field, "leave it out; those that choose a node begin with resources:, capabilities: or trait:", "the extra spec %.80q means nothing here", key)
	}
}

func (c *flavorChecker) trait(field, name, demand string) {
	c.word(field, "trait", name)
	switch strings.ToLower(demand) {
	case "required":
		c.RequiredTraits = append(c.RequiredTraits, name)
	case "forbidden":
		c.ForbiddenTraits = append(c.ForbiddenTraits, name)
	default:
		c.refuse(field, "write required or forbidden", "the trait %.80s cannot be %.40q", name, demand)
	}
}
