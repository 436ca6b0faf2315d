package api

import "encoding/json"

// An EntryEnrolment is what Ironic knew of a node, besides its inventory.
type EntryEnrolment struct {
	UUID        string                     `json:"uuid"`
	Name        string                     `json:"name,omitempty" doc:"Its name in Ironic's API, if it has one."`
	Driver      string                     `json:"driver"`
	Description string                     `json:"description,omitempty"`
	Owner       string                     `json:"owner,omitempty"`
	Group       string                     `json:"conductor_group,omitempty"`
	Extra       map[string]json.RawMessage `json:"extra,omitempty"`
	Literal     map[string]bool            `json:"literal,omitempty" doc:"Whether a property is JSON other than a string. By default only sizes are."`
	Power       string                     `json:"power,omitempty" enum:"on,off"`
	Stage       string                     `json:"stage,omitempty" enum:"enroll,manageable" doc:"Either places a hold. Leaving it out lifts none."`

	Instance   string `json:"instance,omitempty" doc:"This and the rest say what the entry's lease is for."`
	Allocation string `json:"allocation,omitempty"`
	Deployed   bool   `json:"deployed,omitempty"`
	Protected  bool   `json:"protected,omitempty"`
	Protection string `json:"protected_reason,omitempty"`
}
