package service

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

// The limits on a service. Each instance is sent the endpoints of all, which is what bounds their number.
const (
	MaxInstances = 1000
	MaxRoles     = 50
	MaxPorts     = 16
	maxName      = 63
)

// Names stand in the names of variables and folders.
var nameSyntax = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]*$`)

var ownVariables = []string{"OSTLER_SERVICE", "OSTLER_ROLE", "OSTLER_INSTANCE", "OSTLER_DATA", "OSTLER_HOST", "OSTLER_REGISTRY", "OSTLER_REGISTRY_ENV"}

type checker struct{ check.Checker }

// Check turns a service as a user asked for it into a Spec, or lists all that is wrong with it.
func Check(in api.ServiceSpec) (Spec, []fleet.Problem) {
	var c checker
	c.name("name", "service", in.Name, nil)
	spec := Spec{Name: in.Name, Fragile: choice(&c, "onThreshold", in.OnThreshold, "pause", StopService) == StopService}
	if len(in.Roles) == 0 || len(in.Roles) > MaxRoles {
		c.Fault("roles", fmt.Sprintf("a service needs 1 to %d roles, and this has %d", MaxRoles, len(in.Roles)), "list them as in: roles: [{name: web, count: 2, command: [nginx]}]")
		return spec, c.Problems
	}
	names := make(map[string]bool)
	for i, role := range in.Roles {
		c.In = fmt.Sprintf("roles[%d].", i)
		c.name("name", "role", role.Name, names)
		spec.Roles = append(spec.Roles, c.role(role))
	}
	for i := range spec.Roles {
		c.In = fmt.Sprintf("roles[%d].", i)
		c.order(&spec, &spec.Roles[i])
	}
	if c.In = ""; len(c.Problems) == 0 && spec.total() > MaxInstances {
		c.Fault("roles", fmt.Sprintf("the roles have %d instances together, and the limit is %d", spec.total(), MaxInstances), "split the service")
	}
	return spec, c.Problems
}

// name checks a name, which must differ from those taken even as part of a variable's.
func (c *checker) name(field, what, name string, taken map[string]bool) {
	switch key := fleet.VariableName(name); {
	case name == "":
		c.Fault(field, "the "+what+" has no name", "give it one, such as web")
	case len(name) > maxName || !nameSyntax().MatchString(name):
		c.Fault(field, fmt.Sprintf("%.80q cannot be a %s's name", name, what), fmt.Sprintf("use up to %d letters, digits and the marks _ and -, starting with a letter", maxName))
	case taken[key]:
		c.Fault(field, fmt.Sprintf("two %ss are named %s", what, name), "give each its own name; case, and - for _, make no difference")
	case taken != nil:
		taken[key] = true
	}
}

// choice reads one of some words. The first is the default.
func choice[T ~string](c *checker, field, text string, words ...T) T {
	if text != "" && !slices.Contains(words, T(text)) {
		var list []string
		for _, word := range words {
			list = append(list, string(word))
		}
		c.Fault(field, fmt.Sprintf("%s cannot be %.80q", field, text), "use one of: "+strings.Join(list, ", "))
	}
	return cmp.Or(T(text), words[0])
}

func (c *checker) number(field string, given *int, byDefault, least, most int) int {
	if given == nil {
		return byDefault
	}
	if *given < least || *given > most {
		remedy := fmt.Sprintf("use a number from %d to %d", least, most)
		if strings.HasSuffix(field, "hreshold") {
			remedy += "; 0 is no limit"
		}
		c.Fault(field, fmt.Sprintf("%s cannot be %d", field, *given), remedy)
	}
	return *given
}

func orZero[T any](given *T) T { return *cmp.Or(given, new(T)) }

func (c *checker) role(in api.RoleSpec) Role {
	failures, update := orZero(in.Failures), orZero(in.Update)
	role := Role{
		Name: in.Name, Count: c.number("count", in.Count, 1, 0, MaxInstances), Program: c.program(in), After: in.After, Singleton: in.Singleton,
		Placement:   choice(c, "placement", in.Placement, Sticky, Strict, Anywhere, Spread),
		WaitForNode: c.Duration("waitForNode", in.WaitForNode, 20*time.Second, 0),
		OnFailure:   choice(c, "onFailure", in.OnFailure, Replace, Reconfigure, RestartService, StopService),
		Limits: Limits{
			Threshold:     c.number("failures.threshold", failures.Threshold, 5, 0, 1_000_000),
			NodeThreshold: c.number("failures.nodeThreshold", failures.NodeThreshold, 3, 0, 1_000_000),
			HalfLife:      c.Duration("failures.halfLife", failures.HalfLife, 10*time.Minute, time.Second),
			StartWindow:   c.Duration("failures.startWindow", failures.StartWindow, 2*time.Second, 0),
			BackOff:       c.Duration("failures.backOff", failures.BackOff, 250*time.Millisecond, 10*time.Millisecond),
		},
		Update: Pace{
			Batch: c.number("update.batch", update.Batch, 1, 1, MaxInstances), MinReady: update.MinReady,
			Watch:    c.Duration("update.watch", update.Watch, 5*time.Second, 0),
			Deadline: c.Duration("update.deadline", update.Deadline, 10*time.Minute, time.Second),
		},
	}
	if role.Singleton && role.Count > 1 {
		c.Fault("count", fmt.Sprintf("a singleton cannot have %d instances", role.Count), "give it a count of 1, or leave singleton out")
	}
	switch least := c.number("update.minReady", update.MinReady, 0, 0, MaxInstances); {
	case !role.mayOverlap() && least > 0 && least >= role.Count:
		c.Fault("update.minReady", "update.minReady needs one more instance to stand in, which a role that is a singleton, is strict or restarts the service cannot have",
			"keep it below the role's count, or leave it out")
	case least > role.Count && role.Count > 0:
		c.Fault("update.minReady", fmt.Sprintf("update.minReady is %d, and the role's count only %d", least, role.Count), "lower it")
	}
	return role
}

func (c *checker) program(in api.RoleSpec) Program {
	p := Program{Command: in.Command, Env: in.Env, Workdir: in.Workdir, Request: c.Request(in.CPU, in.Memory), FlavorName: in.Flavor, Ports: c.ports(in.Ports)}
	p.Request.Devices, p.Secrets = c.Devices(in.GPUs, in.Resources), c.Secrets(in.Secrets, in.Env)
	if len(in.Command) == 0 || in.Command[0] == "" {
		c.Fault("command", "the role has no command", "give a program and its arguments, as in: command: [sleep, infinity]")
	}
	own := slices.Clone(ownVariables)
	for _, port := range p.Ports {
		own = append(own, "OSTLER_PORT_"+fleet.VariableName(port.Name))
	}
	c.Command(in.Command, in.Env, own...)
	c.Workdir(in.Workdir)

	if given := in.Readiness; given != nil {
		p.Readiness = c.probe("readiness", given, p.Ports, time.Second)
		p.Readiness.Within = c.Duration("readiness.within", given.Within, 2*time.Minute, shortest)
		if given.Failures != nil {
			c.Fault("readiness.failures", "failures is for liveness", "say how long an instance may take with readiness.within")
		}
	}
	if given := in.Liveness; given != nil {
		p.Liveness = c.probe("liveness", given, p.Ports, 5*time.Second)
		p.Liveness.Failures = c.number("liveness.failures", given.Failures, 3, 1, 1000)
		if given.Within != "" {
			c.Fault("liveness.within", "within is for readiness", "say how many failures in a row end an instance with liveness.failures")
		}
	}

	reload := orZero(in.Reload)
	if p.Reload.Command = reload.Command; len(reload.Command) == 0 {
		p.Reload.Signal = choice(c, "reload.signal", signalName(reload.Signal), "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGWINCH", "none")
	} else if c.errand("reload.command", reload.Command); reload.Signal != "" {
		c.Fault("reload", "reload has both a signal and a command", "keep one of the two")
	}
	return p
}

// signalName spells a signal as people do not always: HUP and sighup are SIGHUP.
func signalName(text string) string {
	if text == "" || text == "none" {
		return text
	}
	return "SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")
}

func (c *checker) ports(in []string) (ports []fleet.Port) {
	if len(in) > MaxPorts {
		c.Fault("ports", fmt.Sprintf("the role has %d ports, and the limit is %d", len(in), MaxPorts), "name fewer")
	}
	names := make(map[string]bool)
	for i, text := range in {
		field := fmt.Sprintf("ports[%d]", i)
		name, digits, fixed := strings.Cut(text, ":")
		number, _ := strconv.Atoi(strings.TrimSpace(digits))
		if _, err := strconv.Atoi(name); err == nil {
			c.Fault(field, fmt.Sprintf("port %.80s has no name", text), fmt.Sprintf("write http:%.5s for that very port, or just http for any free one", name))
		} else if c.name(field, "port", name, names); fixed && (number < 1 || number > 65535) {
			c.Fault(field, fmt.Sprintf("%.80q is not a port's number", digits), "use one from 1 to 65535, or give just the name for any free one")
		} else if fixed && slices.ContainsFunc(ports, func(p fleet.Port) bool { return p.Number == number }) {
			c.Fault(field, fmt.Sprintf("two ports have the number %d", number), "keep one of the two")
		}
		ports = append(ports, fleet.Port{Name: name, Number: number, Fixed: fixed})
	}
	return ports
}

// shortest keeps a check from being a busy loop.
const shortest = 10 * time.Millisecond

func (c *checker) probe(field string, in *api.CheckSpec, ports []fleet.Port, interval time.Duration) *fleet.Check {
	p := &fleet.Check{
		Command: in.Command, Port: in.TCP + in.HTTP,
		Interval: c.Duration(field+".interval", in.Interval, interval, shortest),
		Timeout:  c.Duration(field+".timeout", in.Timeout, 5*time.Second, shortest),
	}
	if in.HTTP != "" {
		p.Path = cmp.Or(in.Path, "/")
	}
	switch _, err := url.ParseRequestURI(p.Path); {
	case (p.Port == "") == (len(in.Command) == 0), in.TCP != "" && in.HTTP != "":
		c.Fault(field, field+" needs exactly one of tcp, http and command", "write it as {tcp: PORT}, {http: PORT, path: /healthz} or {command: [...]}, where PORT is one of the role's ports by name")
	case in.Path != "" && in.HTTP == "":
		c.Fault(field+".path", "path is for an http check", "leave it out")
	case len(in.Command) > 0:
		c.errand(field+".command", in.Command)
	case !slices.ContainsFunc(ports, func(port fleet.Port) bool { return port.Name == p.Port }):
		c.Fault(field, fmt.Sprintf("%s names the port %.80q, which the role does not have", field, p.Port), "give the name of one that is listed under ports")
	case in.HTTP != "" && (err != nil || p.Path[0] != '/'):
		c.Fault(field+".path", fmt.Sprintf("%.80q is not the path of a URL", p.Path), "write it as in /healthz")
	}
	return p
}

// errand checks a command that is run on an instance's behalf.
func (c *checker) errand(field string, command []string) {
	all := strings.Join(command, " ")
	if c.Text(field, all); command[0] == "" || len(all) >= int(check.MaxText) {
		c.Fault(field, field+" names no program, or is too long", "give a program and its arguments")
	}
}

// order checks that the roles which one comes after exist, and do not wait for it in turn.
func (c *checker) order(spec *Spec, role *Role) {
	for _, name := range role.After {
		if spec.role(name) == nil {
			c.Fault("after", fmt.Sprintf("after names %.80q, which is not one of the service's roles", name), "correct the name, or add that role")
		}
	}
	seen := make(map[string]bool)
	for next := slices.Clone(role.After); len(next) > 0; next = next[1:] {
		if before := spec.role(next[0]); before != nil && !seen[before.Name] {
			seen[before.Name], next = true, append(next, before.After...)
		}
	}
	if seen[role.Name] {
		c.Fault("after", fmt.Sprintf("role %.80s comes after itself, so it could never start", role.Name), "take it out of the circle that after makes")
	}
}
