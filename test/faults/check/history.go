// Package check judges a history of the fault suite against ostler's promises.
//
// It does no I/O and reads no clock. Nor does it trust the servers' clocks, which are
// skewed, or the machine's speed: it reports only what no timing could excuse.
package check

import (
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Moment is a time since the run began, by the true clock.
type Moment = time.Duration

// A Span is the time within which something happened.
type Span struct{ From, To Moment }

// A History is all that is known of a run.
type History struct {
	Grace time.Duration // nodes.gracePeriod
	Lease time.Duration // the leader's
	Brake int           // how many nodes of a class job outcomes may hold

	Faults    []Fault
	Calls     []Call
	Marks     []Mark // in the order in which they were written
	Seen      []Seen
	Sightings []Sighting
	Heads     []Head // on PostgreSQL
	Final     Final
}

// A Head is a new term or a commit, as the database itself noted it.
type Head struct {
	Server       string
	Term, Commit int
}

// A Fault is one that was injected.
type Fault struct {
	Kind, Target string
	Span
}

// The faults that excuse something.
const (
	KillKeeper  = "kill-keeper"
	Suspend     = "suspend-server"
	ServerAhead = "server-clock-ahead"
	ServerBack  = "server-clock-back"
)

// A Verb is what a call asks for.
type Verb string

// The verbs.
const (
	Submit  Verb = "submit"
	Cancel  Verb = "cancel"
	Take    Verb = "take"
	Release Verb = "release"
	Down    Verb = "down"
	Inspect Verb = "inspect" // a read of a node, by the one client that brings it up
	Up      Verb = "up"
	Scale   Verb = "scale"
	Operate Verb = "operate"
)

// A Call is a client's request, repeated under one idempotency key until it was answered.
type Call struct {
	Verb Verb
	Span
	Refusal string // empty if it was acknowledged

	Name    string   // of a job or a VM; a hold's reason
	ID      string   // of a job or a lease
	Nodes   []string // taken, held, inspected or brought up
	Holds   []string // the reasons that an inspection found
	NoRetry bool
	By, Got int // of a scaling: the change, and the count in the reply
}

// A Mark is a line that a run wrote.
type Mark struct {
	At              Moment
	Run, Node, What string
	Job, Task       string // empty for an instance
	Detail          string
}

// What marks say.
const (
	Began       = "began"       // Detail is Orphan, or empty
	Ended       = "ended"       // Detail is its exit code
	Condemned   = "condemned"   // it has written a failure log that shows the node in Detail broken
	Twin        = "twin"        // a singleton found another alive
	Credentials = "credentials" // it was given a way to the server
)

// Orphan says that a run's keeper had started it and was dead before it could write a line.
const Orphan = "orphan"

// A Seen is an event as a client read it during the run. Its commit lies within the span.
type Seen struct {
	api.Event
	Span
	// Heard is a moment before the commit at which the event's node was still reachable.
	Heard Moment
}

// A Sighting is a VM at rest after an operation, as the server and the hypervisors have it.
type Sighting struct {
	Action    string
	Succeeded bool
	VM        api.VM
	Guests    []Guest // its domains
	Wrote     string  // what the guest last wrote to its disk before the operation
	Boot      string  // its boot id then
}

// A Guest is a domain on a hypervisor.
type Guest struct {
	Node, UUID string
	Power      fleet.PowerState
	Boot, Disk string
}

// Final is the site once it has settled.
type Final struct {
	Jobs    []api.Job
	Runs    []api.Run
	Leases  []api.Lease
	Nodes   []api.Node
	Events  []api.Event
	VMs     []api.VM
	Guests  []Guest
	Foreign []Guest // the domains that the site was never told of, as they were at the start
	Scaled  int     // the count of the role that is scaled, which begins at 0
}

// The names that the suite's site and the checker share.
const (
	BrokenCategory = "broken"  // its rule has markDown
	ScaledRole     = "elastic" // the only role whose instances anybody asks to stop
)
