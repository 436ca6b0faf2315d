package fleet

import "time"

// A Doubt is something that a restored database and the fleet do not agree on, or that cannot be checked yet.
type Doubt struct {
	Kind string // as "vm"
	ID   string // names it among all doubts
	Name string
	Node string
	Why  string
	// Choices are what a person may decide, as "adopt" and "delete". With none, only a node's report settles it.
	Choices []string
}

// The choices that doubts offer.
const (
	ChooseAdopt   = "adopt"   // take into the records what a node has
	ChooseDelete  = "delete"  // stop or destroy it
	ChooseRerun   = "rerun"   // start what the records show as unfinished, although it may have finished
	ChooseAbandon = "abandon" // never start it
	ChooseConfirm = "confirm" // the records are right as they now stand
)

// OutcomeLost ends a run that a restored database has open, and that its node cannot answer for. It may well have succeeded.
const OutcomeLost Internal = "outcome-lost"

// An Origin says what a run is for. Its keeper holds it, for a server whose database has lost the run.
type Origin struct {
	Kind     string    `json:"kind"`
	Work     string    `json:"work"`
	Task     int       `json:"task,omitempty"`
	Attempt  int       `json:"attempt"`
	Whole    bool      `json:"whole,omitempty"`
	Devices  []Device  `json:"devices,omitempty"`
	Assigned time.Time `json:"assigned"`
	Owner    string    `json:"owner,omitempty"`
	Name     string    `json:"name,omitempty"`    // of its job
	Command  []string  `json:"command,omitempty"` // no more than its start

	Step    string   `json:"step,omitempty"`
	Targets []string `json:"targets,omitempty"`

	Instance *Instance `json:"instance,omitempty"`
	Program  string    `json:"program,omitempty"` // a digest of all that its role runs
	Data     string    `json:"data,omitempty"`    // as in its Lodging
}
