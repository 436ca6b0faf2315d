package job

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

// The limits on a job.
const (
	MaxArray    = 1_000_000
	MaxNodes    = 1000
	MaxName     = 200
	MaxPriority = 1_000_000
	// MaxText bounds the command and environment together. It is what Linux
	// takes in one argument, and it travels to a node with every run.
	MaxText = 128 * fleet.KiB
	// MinMemory is too little for any program to start in, so less is a forgotten unit.
	MinMemory = fleet.MiB
)

// DefaultQueue takes the jobs that name no other.
const DefaultQueue = "default"

// A Spec is a job that has been checked. It never changes.
type Spec struct {
	Name     string            `json:"name,omitempty"`
	Command  []string          `json:"command"`
	Env      map[string]string `json:"env,omitempty"`
	Workdir  string            `json:"workdir,omitempty"`
	Request  fleet.Resources   `json:"request,omitzero"`
	Timeout  time.Duration     `json:"timeout,omitempty"`
	Priority int               `json:"priority,omitempty"`
	Array    int               `json:"array"`
	Queue    string            `json:"queue"`
	NoRetry  bool              `json:"no_retry,omitempty"`

	// FlavorName is the name that the job gave, and Flavor that flavor as it was at submission.
	FlavorName string        `json:"flavor_name,omitempty"`
	Flavor     *fleet.Flavor `json:"flavor,omitempty"`
	Whole      *Whole        `json:"whole,omitempty"`

	// RetryPolicy is the name that the job gave, and Policy the policy that it began with.
	RetryPolicy string        `json:"retry_policy,omitempty"`
	Policy      *retry.Policy `json:"policy,omitempty"`

	// Again is set in a job that repeats part of another.
	Again *Again `json:"again,omitempty"`
}

// Again says which part of a finished job is to be run again.
type Again struct {
	Job     string `json:"job"`
	Tasks   Tasks  `json:"tasks"`
	Attempt int    `json:"attempt"` // the number of each task's first run here
}

// tasks returns the tasks that the job runs.
func (s *Spec) tasks() Tasks {
	if s.Again != nil {
		return s.Again.Tasks
	}
	return Tasks{{0, s.Array}}
}

func (s *Spec) firstAttempt() int {
	if s.Again != nil {
		return s.Again.Attempt
	}
	return 1
}

// Check turns a job as a user asked for it into a Spec, or lists all that is wrong with it.
func Check(in api.JobSpec) (Spec, []fleet.Problem) {
	var c checker
	spec := Spec{
		Name: in.Name, Command: in.Command, Env: in.Env, Workdir: in.Workdir, Priority: in.Priority,
		Array: 1, Queue: cmp.Or(in.Queue, DefaultQueue), NoRetry: in.Retry != nil && !*in.Retry, RetryPolicy: in.RetryPolicy,
		FlavorName: in.Flavor, Whole: c.whole(in),
	}
	if spec.NoRetry && spec.RetryPolicy != "" {
		c.fault("retryPolicy", "the job names a retry policy, and forbids retries", "keep one of the two")
	}
	if len(in.Name) > MaxName {
		c.fault("name", fmt.Sprintf("name is longer than %d bytes", MaxName), "shorten it")
	}
	if len(in.Command) > 0 && in.Command[0] == "" || len(in.Command) == 0 && in.Playbook == "" {
		c.fault("command", "the job has no command", "give a program and its arguments, as in: command: [echo, hello]")
	}
	c.command(in.Command, in.Env)
	if in.Workdir != "" && !path.IsAbs(in.Workdir) {
		c.fault("workdir", fmt.Sprintf("workdir %.80q is not an absolute path", in.Workdir), "give the folder's full path on the node")
	}
	c.text("workdir", in.Workdir)
	spec.Request.CPU = amount(&c, "cpu", in.CPU, fleet.ParseCPU, "write cores, as 2 or 0.5, or thousandths, as 500m")
	spec.Request.Memory = amount(&c, "memory", in.Memory, fleet.ParseBytes, "write a size such as 64Mi or 2Gi")
	if m := spec.Request.Memory; 0 < m && m < MinMemory {
		c.fault("memory", fmt.Sprintf("memory of %d bytes is too little for a program to start in", m), "give it a unit, as in 64Mi; the least is 1Mi")
	}
	spec.Timeout = amount(&c, "timeout", in.Timeout, fleet.ParseDuration, "write a duration such as 30s, 5m or 2h")
	if in.Priority < -MaxPriority || in.Priority > MaxPriority {
		c.fault("priority", fmt.Sprintf("priority %d is out of range", in.Priority), fmt.Sprintf("use a number from %d to %d", -MaxPriority, MaxPriority))
	}
	if in.Array != nil {
		spec.Array = *in.Array
	}
	switch {
	case spec.Array < 1:
		c.fault("array", fmt.Sprintf("an array of %d tasks has nothing to run", spec.Array), "ask for 1 or more, or leave array out")
	case spec.Array > MaxArray:
		c.fault("array", fmt.Sprintf("an array of %d tasks is over the limit of %d", spec.Array, MaxArray), "split it into several jobs")
	}
	return spec, c.problems
}

type checker struct{ problems []fleet.Problem }

func (c *checker) fault(field, cause, remedy string) {
	c.problems = append(c.problems, fleet.Problem{Field: field, Cause: cause, Remedy: remedy})
}

func (c *checker) command(command []string, env map[string]string) {
	all := strings.Join(command, " ")
	c.text("command", all)
	size := len(all)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		size += len(name) + len("= ") + len(env[name])
		switch field := "env." + name; {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			c.fault(field, fmt.Sprintf("%.80q cannot name a variable in env", name), "use a name that is not empty and has no = in it")
		case slices.Contains(ownVariables, name):
			c.fault(field, fmt.Sprintf("env sets %s, which ostler sets for each run", name), "use another name")
		default:
			c.text(field, name+"="+env[name])
		}
	}
	if size >= int(MaxText) {
		c.fault("command", fmt.Sprintf("command and env take %s together, and the limit is %s", fleet.Bytes(size), MaxText), "put the long part in a file that the nodes can read")
	}
}

// whole checks the keys of a job that takes whole nodes, and returns nil for any other.
func (c *checker) whole(in api.JobSpec) *Whole {
	if in.Nodes == nil {
		for _, key := range []struct {
			name  string
			given bool
		}{{"resource_class", in.ResourceClass != ""}, {"playbook", in.Playbook != ""}, {"os_type", in.OSType != ""},
			{"os_version", in.OSVersion != ""}, {"ssh_key", in.SSHKey != ""}, {"unlock_on_failure", in.UnlockOnFailure != nil}} {
			if key.given {
				c.fault(key.name, key.name+" is for a job that takes whole nodes", "say how many with nodes, or leave it out")
			}
		}
		return nil
	}
	w := &Whole{
		Nodes: *in.Nodes, Class: in.ResourceClass, Playbook: in.Playbook, Keep: in.UnlockOnFailure != nil && !*in.UnlockOnFailure,
		Image: machine.Image{OS: in.OSType, Version: in.OSVersion, SSHKey: strings.TrimSpace(in.SSHKey)},
	}
	if w.Nodes < 1 || w.Nodes > MaxNodes {
		c.fault("nodes", fmt.Sprintf("a job cannot take %d nodes", w.Nodes), fmt.Sprintf("ask for 1 to %d", MaxNodes))
	}
	if in.Flavor == "" && w.Class == "" {
		c.fault("nodes", "the job does not say which nodes it wants", "give it a flavor or a resource_class")
	}
	if in.Array != nil && *in.Array > 1 {
		c.fault("array", "a job that takes whole nodes cannot be an array", "submit one job for each task")
	}
	if in.RetryPolicy != "" {
		c.fault("retryPolicy", "a job that takes whole nodes is not retried by policy", "leave it out, and use: ostler job retry")
	}
	if c.text("playbook", w.Playbook); w.Playbook != "" && !path.IsAbs(w.Playbook) {
		c.fault("playbook", fmt.Sprintf("playbook %.80q is not an absolute path", w.Playbook), "give the file's full path on the runner")
	}
	c.problems = append(c.problems, w.Image.Check()...)
	return w
}

// text refuses what could not reach a program as it was given.
func (c *checker) text(field, text string) {
	if strings.ContainsRune(text, 0) {
		c.fault(field, fmt.Sprintf("%.80s holds a NUL character, which no program can be given", field), "remove it")
	} else if !utf8.ValidString(text) {
		c.fault(field, fmt.Sprintf("%.80s holds bytes that are not UTF-8", field), `have a shell make them, as with $(printf '\351')`)
	}
}

var ownVariables = []string{
	"OSTLER_JOB", "OSTLER_TASK", "OSTLER_TASKS", "OSTLER_ATTEMPT", "OSTLER_NODE", "OSTLER_RUN", "OSTLER_SCRATCH", "OSTLER_TERMINATION_LOG",
}

// amount reads an optional quantity. Zero could mean none or no limit, so it is refused.
func amount[T ~int64](c *checker, field, text string, parse func(string) (T, error), remedy string) T {
	if text == "" {
		return 0
	}
	value, err := parse(text)
	if err != nil {
		c.fault(field, fmt.Sprintf("%s: %.200s", field, err), remedy)
	} else if value == 0 {
		c.fault(field, field+" is zero", "leave it out to set no "+field)
	}
	return value
}
