// Package blame tells a broken node from a broken job.
//
// The Ledger weighs each node's failures against how the same work does on
// other nodes at about the same time. A Standing is what follows for a live
// node: slowed, held, or on probation. docs/blame.md explains the rule.
//
// Nothing here reads a clock, so any verdict can be replayed and explained.
package blame

import "time"

// An Outcome is one ended run that tells something of its nodes: a success, or
// a failure that may have been their fault.
type Outcome struct {
	Run  string `json:"run"`  // names it in verdicts
	Task string `json:"task"` // the same for every attempt at one task, and for no other
	// Owner and Work say which runs compare: those of one user, and of one command or job name.
	Owner string   `json:"owner"`
	Work  string   `json:"work"`
	Nodes []string `json:"nodes"`

	Submitted time.Time `json:"submitted,omitzero"` // zero if it is not known
	Started   time.Time `json:"started"`
	Ended     time.Time `json:"ended"`
	Failed    bool      `json:"failed,omitempty"`
}

// A Verdict convicts a node.
type Verdict struct {
	Node string    `json:"node"`
	At   time.Time `json:"at"`
	// Reason completes the sentence "the node ...".
	Reason string   `json:"reason"`
	Runs   []string `json:"runs"` // the failed runs behind it, oldest first
}

// Settings tune the ledger.
type Settings struct {
	// Threshold is the evidence that convicts, as the logarithm of a likelihood ratio.
	Threshold float64
	// Window is how long evidence counts.
	Window time.Duration
}

// A Brake bounds how much of a resource class job outcomes may hold.
type Brake struct {
	Nodes   int // this many may always be held
	Percent int // or this share of the class, if that is more
}

// Limit returns how many of a class's nodes may be held.
func (b Brake) Limit(size int) int { return max(b.Nodes, size*b.Percent/100) }

// Allows reports whether one more node may be held, in a class of which held
// are held for job outcomes and working others would be left.
func (b Brake) Allows(size, held, working int) bool { return held < b.Limit(size) && working > 0 }

// Probation says how a convicted node comes back.
type Probation struct {
	CoolDown time.Duration // doubles with each relapse
	Relapses int           // after this many, the node waits for a person
}
