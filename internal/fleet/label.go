package fleet

// The categories that ostler sets itself, and that no rule may give.
const (
	CategoryInternal   = "internal"
	CategoryPreemption = "preemption"
)

// An Internal is a subcategory of CategoryInternal: a failure that ostler
// detected itself. The names are Armada's, so that its retry policies carry over.
type Internal string

// The internal failures of a process.
const (
	LeaseExpired      Internal = "lease-expired"       // its node was silent for the whole grace period
	PodMissing        Internal = "pod-missing"         // its keeper died, or its node rebooted
	ExternallyDeleted Internal = "externally-deleted"  // an admin removed its node
	StuckTerminating  Internal = "stuck-terminating"   // it outlasted SIGKILL
	ActiveDeadline    Internal = "active-deadline"     // it outlasted SIGKILL after its timeout
	JobCreationFailed Internal = "job-creation-failed" // its folders or limits could not be set up
	JobRejected       Internal = "job-rejected"        // no node can ever fit it
)

// The further internal failures of a pod.
const (
	MaxRunsExceeded   Internal = "max-runs-exceeded"   // it has failed to start as often as it may
	IssueHandlerError Internal = "issue-handler-error" // it started while it was being given up
)

// The failures of a run whose work succeeded, and whose files did not all reach the server.
const (
	OutputIncomplete  Internal = "output-incomplete"  // some were over a limit, or could not be read
	OutputUndelivered Internal = "output-undelivered" // they could not be packed, sent or stored
)

// Blame says whose fault a failure was.
type Blame string

// The parties that can be blamed.
const (
	BlameJob      Blame = "job"
	BlameNode     Blame = "node"
	BlamePlatform Blame = "platform"
	BlameUnknown  Blame = "unknown"
)

// An Action says what becomes of what a failed run leaves: its pod, or its scratch folder.
type Action string

// The actions that a category can state.
const (
	Retain Action = "Retain"
	Delete Action = "Delete"
)

// A Label is what the rules say of some evidence.
type Label struct {
	Category    string
	Subcategory string
	Hint        string
	Action      Action
	Blame       Blame
	// MarkDown says that this one failure proves its node broken. Blame is then BlameNode.
	MarkDown bool
	// Rule names the rule that matched, as `category "oom" rule 0: onConditions [OOMKilled]`.
	// It is empty when none did.
	Rule string
}

// Label returns the label of an internal failure, which bypasses the rules.
func (i Internal) Label() Label {
	blame := BlamePlatform
	switch i {
	case JobRejected, SecretRefused, OutputIncomplete:
		blame = BlameJob
	case JobCreationFailed:
		blame = BlameUnknown // a mistyped working folder and a full disk look alike
	}
	label := Label{Category: CategoryInternal, Subcategory: string(i), Action: Retain, Blame: blame}
	if i == OutputIncomplete || i == OutputUndelivered {
		label.Hint = "Its files are still on its node. Unless they are in its own workdir, get them soon with: ostler job fetch JOB --all --to DIR"
	}
	return label
}
