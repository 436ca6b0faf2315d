// Package check holds the checks that every kind of work makes of a program that a user asks it to run.
package check

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

const (
	// MaxText bounds the command and environment together. It is what Linux
	// takes in one argument, and it travels to a node with every run.
	MaxText = 128 * fleet.KiB
	// MinMemory is too little for any program to start in, so less is a forgotten unit.
	MinMemory = fleet.MiB
)

// A Checker gathers the problems of one resource.
type Checker struct {
	// In begins the path of each field, as "roles[0].".
	In       string
	Problems []fleet.Problem
}

// Fault notes a problem.
func (c *Checker) Fault(field, cause, remedy string) {
	c.Problems = append(c.Problems, fleet.Problem{Field: c.In + field, Cause: cause, Remedy: remedy})
}

// Text refuses what could not reach a program as it was given.
func (c *Checker) Text(field, text string) {
	if strings.ContainsRune(text, 0) {
		c.Fault(field, fmt.Sprintf("%.80s holds a NUL character, which no program can be given", field), "remove it")
	} else if !utf8.ValidString(text) {
		c.Fault(field, fmt.Sprintf("%.80s holds bytes that are not UTF-8", field), `have a shell make them, as with $(printf '\351')`)
	}
}

var everyRunsVariables = []string{"OSTLER_ATTEMPT", "OSTLER_NODE", "OSTLER_RUN", "OSTLER_SCRATCH", "OSTLER_TERMINATION_LOG"}

// Command checks a command and its environment. own are the variables that this kind of work sets.
func (c *Checker) Command(command []string, env map[string]string, own ...string) {
	all := strings.Join(command, " ")
	c.Text("command", all)
	size := len(all)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		size += len(name) + len("= ") + len(env[name])
		switch field := "env." + name; {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			c.Fault(field, fmt.Sprintf("%.80q cannot name a variable in env", name), "use a name that is not empty and has no = in it")
		case slices.Contains(everyRunsVariables, name), slices.Contains(own, name):
			c.Fault(field, fmt.Sprintf("env sets %s, which ostler sets for each run", name), "use another name")
		default:
			c.Text(field, name+"="+env[name])
		}
	}
	if size >= int(MaxText) {
		c.Fault("command", fmt.Sprintf("command and env take %s together, and the limit is %s", fleet.Bytes(size), MaxText), "put the long part in a file that the nodes can read")
	}
}

// Workdir checks a working folder.
func (c *Checker) Workdir(dir string) {
	if dir != "" && !path.IsAbs(dir) {
		c.Fault("workdir", fmt.Sprintf("workdir %.80q is not an absolute path", dir), "give the folder's full path on the node")
	}
	c.Text("workdir", dir)
}

// Request reads the keys cpu and memory.
func (c *Checker) Request(cpu, memory string) fleet.Resources {
	r := fleet.Resources{
		CPU:    amount(c, "cpu", cpu, fleet.ParseCPU, "write cores, as 2 or 0.5, or thousandths, as 500m"),
		Memory: amount(c, "memory", memory, fleet.ParseBytes, "write a size such as 64Mi or 2Gi"),
	}
	if 0 < r.Memory && r.Memory < MinMemory {
		c.Fault("memory", fmt.Sprintf("memory of %d bytes is too little for a program to start in", r.Memory), "give it a unit, as in 64Mi; the least is 1Mi")
	}
	return r
}

// Devices reads the keys gpus and resources.
func (c *Checker) Devices(gpus int, resources map[string]int) fleet.Counts {
	all := make(map[string]int)
	add := func(field, name string, count int) {
		if name = cmp.Or(fleet.FromExtended(name), name); count < 0 || count > 1_000_000 {
			c.Fault(field, fmt.Sprintf("%.80s cannot be %d", field, count), "ask for 1 or more, or leave it out")
		} else if err := fleet.CheckResource(name); err != nil {
			c.Fault(field, err.Error(), "see what a node has with: ostler node show NODE")
		} else if all[name] > 0 && count > 0 {
			c.Fault(field, name+" is asked for twice", "keep one of the two")
		} else {
			all[name] += count
		}
	}
	add("gpus", fleet.GPU, gpus)
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		add("resources."+name, name, resources[name])
	}
	return fleet.CountsOf(all)
}

const durationRemedy = "write a duration such as 30s, 5m or 2h"

// Limit reads a length of time that need not be set.
func (c *Checker) Limit(field, text string) time.Duration {
	return amount(c, field, text, fleet.ParseDuration, durationRemedy)
}

// Duration reads a length of time that has a default, and a least value.
func (c *Checker) Duration(field, text string, byDefault, least time.Duration) time.Duration {
	if text == "" {
		return byDefault
	}
	d, err := fleet.ParseDuration(text)
	if err != nil {
		c.Fault(field, fmt.Sprintf("%s: %.200s", field, err), durationRemedy)
	} else if d < least {
		c.Fault(field, fmt.Sprintf("%s must be at least %s", field, fleet.FormatDuration(least)), "raise it, or leave it out for "+fleet.FormatDuration(byDefault))
	}
	return d
}

// Fits refuses a request that none of the nodes could ever meet.
func (c *Checker) Fits(d place.Demand, nodes []place.Node) {
	largest, impossible := place.Impossible(d, nodes)
	if !impossible {
		return
	}
	field := "memory"
	if d.Request.CPU > largest.CPU {
		field = "cpu"
	}
	for name, count := range d.Request.Devices.All {
		if largest.Devices.Of(name) == 0 {
			c.Fault("resources", fmt.Sprintf("no node has any %s", name), fmt.Sprintf("declare them on their nodes with: ostler agent --resource %s=%d", name, count))
			return
		}
	}
	c.Fault(field, fmt.Sprintf("no node can ever fit %s: the most that a node has is %s", d.Request, largest), "ask for less, or add a larger node")
}

// amount reads an optional quantity. Zero could mean none or no limit, so it is refused.
func amount[T ~int64](c *Checker, field, text string, parse func(string) (T, error), remedy string) T {
	if text == "" {
		return 0
	}
	value, err := parse(text)
	if err != nil {
		c.Fault(field, fmt.Sprintf("%s: %.200s", field, err), remedy)
	} else if value == 0 {
		c.Fault(field, field+" is zero", "leave it out to set no "+field)
	}
	return value
}
