package api

import "time"

// RestoringHeader is set on every reply to a token's holder while the site is in restore mode.
const RestoringHeader = "Ostler-Restoring"

// Restore says whether a site is in restore mode, and what is left to settle.
type Restore struct {
	Restoring bool      `json:"restoring"`
	Since     time.Time `json:"since,omitzero"`
	Cause     string    `json:"cause,omitempty"`
	Doubts    []Doubt   `json:"doubts" doc:"Some may outlast a mode that was ended by force."`
}

// A Doubt is something that a restored database and the fleet do not agree on, or that cannot be checked yet.
type Doubt struct {
	Kind    string   `json:"kind"`
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Node    string   `json:"node,omitempty"`
	Why     string   `json:"why"`
	Choices []string `json:"choices" doc:"With none, it waits for a node."`
}

// A Decision is an admin's choice for one doubt.
type Decision struct {
	Kind   string `json:"kind"`
	ID     string `json:"id" doc:"The doubt's whole id."`
	Choice string `json:"choice"`
}

// FinishRestore asks to end restore mode.
type FinishRestore struct {
	Force bool `json:"force,omitempty" doc:"End it although doubts are left. They stay as they are."`
}
