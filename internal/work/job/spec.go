package job

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/work/check"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

// The limits on a job.
const (
	MaxArray    = 1_000_000
	MaxNodes    = 1000
	MaxName     = 200
	MaxPriority = 1_000_000
)

// DefaultQueue takes the jobs that name no other.
const DefaultQueue = fleet.DefaultQueue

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
	// Retry says that the job is safe to repeat, and asks for a second opinion on every unexplained failure.
	Retry bool `json:"retry,omitempty"`
	// Attached is set if the submitter follows the job's output.
	Attached bool `json:"attached,omitempty"`

	// On and Selector choose its nodes. The selector's name is its text.
	On       string        `json:"on,omitempty"`
	Selector *fleet.Flavor `json:"selector,omitempty"`
	// Class is its priority class as that was at submission. Until then it has only a name.
	Class fleet.PriorityClass `json:"class,omitzero"`
	After []string            `json:"after,omitempty"` // ids, once it has been submitted

	Files   *fleet.Files      `json:"files,omitempty"`
	Secrets []fleet.SecretUse `json:"secrets,omitempty"`

	// FlavorName is the name that the job gave, and Flavor that flavor as it was at submission.
	FlavorName string        `json:"flavor_name,omitempty"`
	Flavor     *fleet.Flavor `json:"flavor,omitempty"`
	Whole      *Whole        `json:"whole,omitempty"`
	Pod        *Pod          `json:"pod,omitempty"`

	// RetryPolicy is the name that the job gave, and Policy the policy that it began with.
	RetryPolicy string        `json:"retry_policy,omitempty"`
	Policy      *retry.Policy `json:"policy,omitempty"`

	// Again is set in a job that repeats part of another.
	Again *Again `json:"again,omitempty"`
	// Found is set in a job that was made for an adopted run. Too little is known of it to run it again.
	Found bool `json:"found,omitempty"`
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

// demand returns what a run of the job asks of a node, whatever its history.
func (s *Spec) demand(request fleet.Resources) place.Demand {
	d := place.Demand{Request: request, Flavor: s.Flavor, Selector: s.Selector, On: s.On, Urgency: s.Class.Priority}
	if p := s.Pod; p != nil {
		d.Pod, d.Cluster, d.Namespace = true, p.Cluster, p.Namespace
	}
	return d
}

func (s *Spec) provisioned() bool { return s.Files != nil || len(s.Secrets) > 0 }

func (s *Spec) shape(request fleet.Resources, again bool) control.Shape {
	shape := control.Shape{Queue: s.Queue, Urgency: s.Class.Priority, Priority: s.Priority, Again: again, Request: request, Flavor: s.FlavorName, Line: s.On}
	if s.provisioned() {
		shape.Line += "/+"
	}
	if s.Selector != nil {
		shape.Line += "/" + s.Selector.Name
	}
	if p := s.Pod; p != nil {
		shape.Line += "/pod/" + p.Cluster + "/" + p.Namespace
	}
	return shape
}

// hasOwnFolder reports whether each run works where no other run of the job does, so that two may safely overlap.
func (s *Spec) hasOwnFolder() bool {
	if s.Pod != nil {
		return !s.Pod.mountsSharedVolume()
	}
	return s.Workdir == ""
}

// program returns what makes two jobs the same work.
func (s *Spec) program() []string {
	if p := s.Pod; p != nil {
		return append([]string{p.Image, p.Spec}, s.Command...)
	}
	return s.Command
}

// Title returns the job's name, or else the start of what it runs.
func (s *Spec) Title() string {
	what := strings.Join(s.Command, " ")
	if s.Whole != nil {
		what = cmp.Or(what, s.Whole.Playbook)
	} else if s.Pod != nil {
		what = cmp.Or(what, s.Pod.Image, "a pod")
	}
	return cmp.Or(s.Name, fmt.Sprintf("%.80s", strings.Join(strings.Fields(fmt.Sprintf("%.400s", what)), " ")))
}

func (s *Spec) firstAttempt() int {
	if s.Again != nil {
		return s.Again.Attempt
	}
	return 1
}

// Check turns a job as a user asked for it into a Spec, or lists all that is wrong with it.
func Check(in api.JobSpec) (Spec, []fleet.Problem) {
	var c check.Checker
	spec := Spec{
		Name: in.Name, Command: in.Command, Env: in.Env, Workdir: in.Workdir, Priority: in.Priority,
		Array: 1, Queue: cmp.Or(in.Queue, DefaultQueue), NoRetry: in.Retry != nil && !*in.Retry, RetryPolicy: in.RetryPolicy,
		FlavorName: in.Flavor, Whole: checkWhole(&c, in), Files: checkFiles(&c, in), Secrets: c.Secrets(in.Secrets, in.Env),
	}
	spec.Retry = in.Retry != nil && *in.Retry
	spec.Attached = in.Attached && (in.Array == nil || *in.Array == 1)
	if spec.NoRetry && spec.RetryPolicy != "" {
		c.Fault("retryPolicy", "the job names a retry policy, and forbids retries", "keep one of the two")
	}
	if len(in.Name) > MaxName {
		c.Fault("name", fmt.Sprintf("name is longer than %d bytes", MaxName), "shorten it")
	}
	var podRequest fleet.Resources
	spec.Pod, podRequest = checkPod(&c, in)
	if len(in.Command) > 0 && in.Command[0] == "" || len(in.Command) == 0 && in.Playbook == "" && spec.Pod == nil {
		c.Fault("command", "the job has no command", "give a program and its arguments, as in: command: [echo, hello]")
	}
	c.Command(in.Command, in.Env, "OSTLER_JOB", "OSTLER_TASK", "OSTLER_TASKS")
	c.Workdir(in.Workdir)
	spec.Request, spec.Timeout = cmp.Or(c.Request(in.CPU, in.Memory), podRequest), c.Limit("timeout", in.Timeout)
	checkPlacement(&c, in, &spec)
	if in.Priority < -MaxPriority || in.Priority > MaxPriority {
		c.Fault("priority", fmt.Sprintf("priority %d is out of range", in.Priority), fmt.Sprintf("use a number from %d to %d", -MaxPriority, MaxPriority))
	}
	if in.Array != nil {
		spec.Array = *in.Array
	}
	switch {
	case spec.Array < 1:
		c.Fault("array", fmt.Sprintf("an array of %d tasks has nothing to run", spec.Array), "ask for 1 or more, or leave array out")
	case spec.Array > MaxArray:
		c.Fault("array", fmt.Sprintf("an array of %d tasks is over the limit of %d", spec.Array, MaxArray), "split it into several jobs")
	}
	return spec, c.Problems
}

// checkPlacement checks the keys that say where and when a job runs.
func checkPlacement(c *check.Checker, in api.JobSpec, spec *Spec) {
	spec.On, spec.Class.Name, spec.After = in.On, in.PriorityClass, in.After
	if devices := c.Devices(in.GPUs, in.Resources); devices != "" {
		spec.Request.Devices = devices
	}
	if in.Selector != "" {
		var err error
		if spec.Selector, err = match.ParseSelector(in.Selector); err != nil {
			c.Fault("selector", "selector: "+err.Error(), "write terms with commas between, as in: class=gpu,cpus>=16,ssd,!slow")
		}
	}
	if len(in.After) > maxAfter {
		c.Fault("after", fmt.Sprintf("a job may wait for at most %d others", maxAfter), "make them the tasks of one array")
	}
	for _, key := range []given{{"gpus", in.GPUs != 0}, {"resources", len(in.Resources) > 0}, {"on", in.On != ""}, {"selector", in.Selector != ""}, {"priorityClass", in.PriorityClass != ""}} {
		if key.given && in.Nodes != nil {
			c.Fault(key.name, key.name+" is not for a job that takes whole nodes", "leave it out; a flavor chooses its nodes, and priority its turn")
		}
	}
}

// checkWhole checks the keys of a job that takes whole nodes, and returns nil for any other.
func checkWhole(c *check.Checker, in api.JobSpec) *Whole {
	if in.Nodes == nil {
		for _, key := range []given{{"resource_class", in.ResourceClass != ""}, {"playbook", in.Playbook != ""}, {"os_type", in.OSType != ""},
			{"os_version", in.OSVersion != ""}, {"ssh_key", in.SSHKey != ""}, {"unlock_on_failure", in.UnlockOnFailure != nil}} {
			if key.given {
				c.Fault(key.name, key.name+" is for a job that takes whole nodes", "say how many with nodes, or leave it out")
			}
		}
		return nil
	}
	w := &Whole{
		Nodes: *in.Nodes, Class: in.ResourceClass, Playbook: in.Playbook, Keep: in.UnlockOnFailure != nil && !*in.UnlockOnFailure,
		Image: machine.Image{OS: in.OSType, Version: in.OSVersion, SSHKey: strings.TrimSpace(in.SSHKey)},
	}
	if w.Nodes < 1 || w.Nodes > MaxNodes {
		c.Fault("nodes", fmt.Sprintf("a job cannot take %d nodes", w.Nodes), fmt.Sprintf("ask for 1 to %d", MaxNodes))
	}
	if in.Flavor == "" && w.Class == "" {
		c.Fault("nodes", "the job does not say which nodes it wants", "give it a flavor or a resource_class")
	}
	if in.Array != nil && *in.Array > 1 {
		c.Fault("array", "a job that takes whole nodes cannot be an array", "submit one job for each task")
	}
	if len(in.Secrets) > 0 {
		c.Fault("secrets", "a job that takes whole nodes cannot take secrets, since its archives and failure logs are kept unmasked", "keep them on the runner, as in Ansible's vault")
	}
	if in.RetryPolicy != "" {
		c.Fault("retryPolicy", "a job that takes whole nodes is not retried by policy", "leave it out, and use: ostler job retry")
	}
	if c.Text("playbook", w.Playbook); w.Playbook != "" && !path.IsAbs(w.Playbook) {
		c.Fault("playbook", fmt.Sprintf("playbook %.80q is not an absolute path", w.Playbook), "give the file's full path on the runner")
	}
	c.Problems = append(c.Problems, w.Image.Check()...)
	return w
}
