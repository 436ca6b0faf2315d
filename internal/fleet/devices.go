package fleet

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// GPU is the name of the one countable resource that ostler knows by name.
const GPU = "gpu"

// MaxDevices bounds how many of one resource a node has.
const MaxDevices = 1024

// Counts are amounts of countable resources, as "fpga=1,gpu=2". They are
// text, in order and without zeros, so that Resources can be compared and be a key.
type Counts string

// CountsOf returns amounts by name as Counts.
func CountsOf(amounts map[string]int) Counts {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amounts[name] != 0 {
			parts = append(parts, name+"="+strconv.Itoa(amounts[name]))
		}
	}
	return Counts(strings.Join(parts, ","))
}

// All yields each name with its amount.
func (c Counts) All(yield func(name string, amount int) bool) {
	for part := range strings.SplitSeq(string(c), ",") {
		name, text, _ := strings.Cut(part, "=")
		if amount, err := strconv.Atoi(text); err == nil && !yield(name, amount) {
			return
		}
	}
}

// Map returns the amounts by name. It is never nil.
func (c Counts) Map() map[string]int { return maps.Collect(c.All) }

// Apart returns the amounts as files give them: the GPUs, and the others, which are nil if there are none.
func (c Counts) Apart() (gpus int, others map[string]int) {
	others = c.Map()
	gpus = others[GPU]
	if delete(others, GPU); len(others) == 0 {
		others = nil
	}
	return gpus, others
}

// Of returns the amount of one resource.
func (c Counts) Of(resource string) int {
	for name, amount := range c.All {
		if name == resource {
			return amount
		}
	}
	return 0
}

func (c Counts) merge(o Counts, with func(mine, other int) int) Counts {
	if o == "" {
		return c
	}
	all := c.Map()
	for name, amount := range o.All {
		all[name] = with(all[name], amount)
	}
	return CountsOf(all)
}

func (c Counts) within(room Counts) bool {
	if c == "" {
		return true
	}
	for name, amount := range c.All {
		if amount > max(room.Of(name), 0) {
			return false
		}
	}
	return true
}

var (
	resourceSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9./_-]*$`)
	deviceSyntax   = regexp.MustCompile(`^[A-Za-z0-9/][A-Za-z0-9./:_-]*$`)
)

// CheckResource refuses what cannot name a countable resource.
func CheckResource(name string) error {
	if slices.Contains([]string{"cpu", "memory", "slots", "gpus"}, name) {
		return fmt.Errorf("%s has a setting of its own, and cannot name a resource", name)
	} else if len(name) > 100 || !resourceSyntax.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a resource, which takes lower-case letters, digits and . / _ -", name)
	}
	return nil
}

// A Device is one of a node's countable resources, as "gpu=1".
type Device string

// Split returns its resource and its id.
func (d Device) Split() (resource, id string) {
	resource, id, _ = strings.Cut(string(d), "=")
	return resource, id
}

func (d Device) String() string { return strings.Replace(string(d), "=", " ", 1) }

// Devices are all that a node has, with spaces between. They are text so that Facts can be compared.
type Devices string

// ParseDevices reads what an agent declares. Each is "NAME=COUNT", for the ids from 0, or "NAME=ID,ID", where one id has a comma after it.
func ParseDevices(declared []string) (Devices, error) {
	var all, names []string
	for _, text := range declared {
		name, list, _ := strings.Cut(text, "=")
		if err := CheckResource(name); err != nil {
			return "", err
		} else if slices.Contains(names, name) {
			return "", fmt.Errorf("%s is declared twice", name)
		}
		names = append(names, name)
		ids := strings.Split(strings.TrimSuffix(list, ","), ",")
		if count, err := strconv.Atoi(list); err == nil && count >= 0 {
			ids = make([]string, min(count, MaxDevices+1))
			for i := range ids {
				ids[i] = strconv.Itoa(i)
			}
		}
		for i, id := range ids {
			switch {
			case i == MaxDevices:
				return "", fmt.Errorf("a node may have at most %d of %s", MaxDevices, name)
			case len(id) > 100 || !deviceSyntax.MatchString(id):
				return "", fmt.Errorf("%.80q is not a count of %s, or a list of ids", list, name)
			case slices.Contains(ids[:i], id):
				return "", fmt.Errorf("%s %s is declared twice", name, id)
			}
			all = append(all, name+"="+id)
		}
	}
	return Devices(strings.Join(all, " ")), nil
}

// List returns them in the order in which they were declared.
func (d Devices) List() (all []Device) {
	for device := range strings.FieldsSeq(string(d)) {
		all = append(all, Device(device))
	}
	return all
}

// CountDevices returns how many there are of each resource.
func CountDevices(devices []Device) Counts {
	amounts := make(map[string]int)
	for _, d := range devices {
		resource, _ := d.Split()
		amounts[resource]++
	}
	return CountsOf(amounts)
}

// DeviceEnv returns the variables that tell a run which of a node's devices are its own.
// On a node with GPUs, one that has none is shown none.
func DeviceEnv(node Devices, own []Device) (env []string) {
	for resource := range CountDevices(node.List()).All {
		var ids []string
		for _, d := range own {
			if of, id := d.Split(); of == resource {
				ids = append(ids, id)
			}
		}
		if resource == GPU {
			env = append(env, "CUDA_VISIBLE_DEVICES="+strings.Join(ids, ","))
		}
		if ids != nil {
			env = append(env, "OSTLER_DEVICES_"+VariableName(resource)+"="+strings.Join(ids, ","))
		}
	}
	return env
}

// nvidiaGPU is what a GPU is called in Kubernetes.
const nvidiaGPU = "nvidia.com/gpu"

// ExtendedName returns a resource's name in Kubernetes.
func ExtendedName(resource string) string {
	if resource == GPU {
		return nvidiaGPU
	}
	return resource
}

// FromExtended returns ostler's name for a resource of Kubernetes', or "" if it is not a countable one.
func FromExtended(name string) string {
	switch {
	case name == nvidiaGPU:
		return GPU
	case !strings.Contains(name, "/"), strings.Contains(name, "kubernetes.io/"), CheckResource(name) != nil:
		return ""
	}
	return name
}
