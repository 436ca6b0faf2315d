package fleet

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A State is how far a run or a job has come. It only moves forward.
type State string

// The states of runs and jobs.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Preempted State = "preempted"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Queued && s != Running }

// A Run is one attempt at a task. It starts at most once; a retry is a new run.
type Run struct {
	ID      string
	Kind    string // the kind of work, as "job"
	Work    string // the id of that work
	Task    int
	Attempt int
	Cause   Cause // empty for a task's first run
	Request Resources
	Whole   bool     // it has its node to itself
	Devices []Device // its own, of its node's

	// Queue and Class are those of its job. They are not stored.
	Queue string
	Class PriorityClass

	// Instance is set if it is one of a service's. Its Task is then the same for each run in that place.
	Instance *Instance

	// VM is the name of the VM that it was an attempt to boot. It is not stored.
	VM string

	// Pod is a Kubernetes run's, as "namespace/name". Its Node is the cluster until the pod is given one.
	Pod      string
	Returned Return
	Exclude  []string // the members that its pod must keep off. It is not stored.

	// A step of an operation runs on a runner, against its Targets.
	Operation, Step string
	Targets         []string
	// Unsettled is set while a step or an instance that has been given up may still be going.
	Unsettled bool

	Agent  string
	Node   string
	Keeper string // the only keeper that may start it
	// Behind is set while it is assigned ahead, to the run whose slot it waits for.
	Behind string

	State    State
	Stopping bool // it has been ordered to stop
	Reported bool // its node has told how it ended

	Assigned time.Time
	Started  time.Time // by the node's clock; zero until its outcome is known
	Ended    time.Time

	ExitCode   *int // nil unless it is known to have exited
	Signal     string
	Message    string
	Label      Label
	BlamedBy   BlamedBy
	Scratch    string // the folder on its node that it left behind
	OutputSize int64
	Archive    string // the checksum of what a step left
	Kept       *Kept  // nil unless it started, and was to keep files or left any
	// Last is how an instance stood when it ended, and Reason its evidence's. They are not stored.
	Last   *Status
	Reason string
	// Disrupted is as in its Outcome. It is not stored.
	Disrupted bool
}

// ReportedKind is the kind of work of the runs that another scheduler's jobs become.
const ReportedKind = "report"

// Event returns an event about the run.
func (r *Run) Event(kind, message string) Event {
	e := Event{Kind: kind, Work: r.Work, Run: r.ID, Node: r.Node, Message: message}
	switch {
	case r.Instance != nil:
		e.Work, e.Service = "", r.Instance.Service
	case r.VM != "":
		e.Work, e.VM = "", r.VM
	case r.Kind == SightedKind:
		e.Work = ""
	}
	return e
}

// Name says which of its work's runs this is.
func (r *Run) Name() string {
	switch {
	case r.Instance != nil:
		return r.Instance.Name()
	case r.VM != "":
		return "boot"
	case r.Kind == SightedKind:
		return "pod " + r.Pod
	}
	return fmt.Sprintf("task %d", r.Task)
}

// Yielding reports whether the run is being preempted, or has been. It has its label from the moment that it is told to stop.
func (r *Run) Yielding() bool { return r.Label.Category == CategoryPreemption }

// BlameIsOpen reports whether the run has failed, and no rule or verdict has said whose fault that was.
func (r *Run) BlameIsOpen() bool {
	return r.State == Failed && r.BlamedBy != ByRule && r.BlamedBy != ByVerdict
}

// A Cause is why a task was run again.
type Cause string

// The causes of a further attempt.
const (
	AfterLoss     Cause = "lost"           // the run before was lost with its node or its keeper
	SecondOpinion Cause = "second-opinion" // the blame for the run before is unknown
	GivenBack     Cause = "given-back"     // a node was at fault for it
	ByPolicy      Cause = "policy"
	StartupRetry  Cause = "startup" // the run before was returned
)

// BlamedBy says where a run's blame comes from. It is empty while that is unknown.
type BlamedBy string

// The sources of blame.
const (
	ByRule    BlamedBy = "rule"    // its category states it
	ByVerdict BlamedBy = "verdict" // its node was convicted
	ByOpinion BlamedBy = "opinion" // the same work failed elsewhere too
)

// The places in a step's scratch folder that are read when it ends.
const (
	ArchiveFolder  = "archive"
	FailureLogFile = ArchiveFolder + "/ansible_failures.yaml"
)

// A Launch is all that a node needs to start a run.
type Launch struct {
	Command []string `json:"command"`
	// Env holds NAME=value pairs. Of two with one name, the later wins.
	Env     []string      `json:"env,omitempty"`
	Workdir string        `json:"workdir,omitempty"` // empty for the run's scratch folder
	Request Resources     `json:"request,omitzero"`  // its memory is also its limit
	Timeout time.Duration `json:"timeout,omitempty"`

	Cargo   *Files      `json:"cargo,omitempty"`
	Secrets []SecretUse `json:"secrets,omitempty"`

	// Attached is set if a command is passing its output on, so that none of it should be dropped.
	Attached bool `json:"attached,omitempty"`
	// Lodging is set for a service's instance.
	Lodging *Lodging `json:"lodging,omitempty"`

	// Pod is set for a run on Kubernetes.
	Pod *PodLaunch `json:"pod,omitempty"`

	// The rest is for steps against other nodes.

	// Trusted runs it as the agent's own user, out of reach of users' work.
	Trusted bool `json:"trusted,omitempty"`
	// Self makes Command the arguments of the agent's own program.
	Self bool `json:"self,omitempty"`
	// Files are written before it starts, by their paths in its scratch folder.
	Files map[string]string `json:"files,omitempty"`
	// Paths are further variables, each set to the full form of a path in its scratch folder.
	Paths map[string]string `json:"paths,omitempty"`
	// MaxArchive, unless zero, has the folder ArchiveFolder made in its scratch
	// folder, and up to so much of what it leaves there returned with its outcome.
	MaxArchive Bytes `json:"max_archive,omitempty"`
}

// Environ returns variables as a Launch has them.
func Environ(variables map[string]string) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

// An Outcome is how a run ended, as the one who saw it end tells it.
type Outcome struct {
	Run     string    `json:"run"`
	Started time.Time `json:"started,omitzero"` // zero if it never started
	Ended   time.Time `json:"ended"`
	// Stopped is set when an order to stop reached the run before it ended by itself.
	Stopped bool `json:"stopped,omitempty"`
	// Recalled is set, with Stopped, for a run that was assigned ahead and never started.
	Recalled bool `json:"recalled,omitempty"`
	// Internal is set when the failure bypasses the rules. Evidence.Message explains it.
	Internal   Internal `json:"internal,omitempty"`
	Evidence   Evidence `json:"evidence"`
	OutputSize int64    `json:"output_size,omitempty"` // bytes printed, kept or not
	// Archive is what a step left in ArchiveFolder, as a gzipped tar, if it left anything.
	// The server stores it before the outcome reaches the writer, and puts its checksum in ArchiveSum.
	Archive    []byte `json:"archive,omitempty"`
	ArchiveSum string `json:"-"`
	// NeedsArchive is set if the step fails unless its archive is stored.
	NeedsArchive bool `json:"needs_archive,omitempty"`
	// Kept is set if it was to keep files, or left any. The server has them before it has the outcome.
	Kept *Kept `json:"kept,omitempty"`
	// FailureLog is the start of a step's FailureLogFile, however large its archive.
	FailureLog []byte `json:"failure_log,omitempty"`
	// Scratch is where a failed run left its scratch folder, on its node.
	Scratch string `json:"scratch,omitempty"`
	// Status is an instance's last, if it started.
	Status *Status `json:"status,omitempty"`

	// These are of a pod, which can have Failed with no reason and no container that has.
	Pod      string `json:"pod,omitempty"`
	Member   string `json:"member,omitempty"`
	Failed   bool   `json:"failed,omitempty"`
	Returned Return `json:"returned,omitempty"`
	// Disrupted is set if Kubernetes deleted the pod on account of its node, as in a drain or when the node has gone.
	Disrupted bool `json:"disrupted,omitempty"`
}

// State returns the final state that the outcome gives its run.
func (o Outcome) State() State {
	decisive, _ := o.Evidence.Decisive()
	switch {
	case o.Internal != "":
		return Failed
	case o.Stopped:
		return Cancelled
	case o.Failed || o.Evidence.Reason != "" || decisive.Failed():
		return Failed
	default:
		return Succeeded
	}
}
