// Package retry decides whether a task whose run failed is run again, and how.
//
// Policies mean what Armada's mean, so that a site can bring its files along.
// They add a pause before each retry and a ceiling on memory, since without
// those a fast failure spins and a leak climbs until no node fits it.
package retry

import (
	"fmt"
	"regexp"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Policy is a retry policy that has been checked.
type Policy struct {
	Name    string  `json:"name"`
	Limit   int     `json:"limit"`   // retries, so one less than runs
	Default Action  `json:"default"` // when no rule matches
	Rules   []Rule  `json:"rules,omitempty"`
	Backoff Backoff `json:"backoff"`
}

// An Action is what a policy does with a failure.
type Action string

// The actions.
const (
	Retry Action = "Retry"
	Fail  Action = "Fail"
)

// A Rule decides the failures of one category, and says how their retries differ.
type Rule struct {
	Action      Action `json:"action"`
	Category    string `json:"category"`
	Subcategory string `json:"subcategory,omitempty"` // empty for any
	Avoid       bool   `json:"avoid,omitempty"`       // the nodes that the task has tried
	Memory      Growth `json:"memory,omitzero"`
}

// A Growth raises a retry's memory by a factor or by a fixed amount. The zero Growth leaves it alone.
type Growth struct {
	Factor float64     `json:"factor,omitempty"`
	Static fleet.Bytes `json:"static,omitempty"`
	Max    fleet.Bytes `json:"max,omitempty"` // zero for DefaultCeiling
}

// DefaultCeiling bounds a Growth that states no Max, as a multiple of the memory that the job asked for.
const DefaultCeiling = 8

// A Backoff is the pause before a retry: Initial, and doubling up to Max.
type Backoff struct {
	Initial time.Duration `json:"initial"`
	Max     time.Duration `json:"max"`
}

// The back-off of a policy that states none.
const (
	DefaultInitial = time.Second
	DefaultMax     = 5 * time.Minute
)

// nameSyntax is that of a label in a host name, which is what Armada allows.
var nameSyntax = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckName reports whether a field's value can name a policy, and if not, why.
func CheckName(field, name string) (p fleet.Problem, ok bool) {
	return fleet.Problem{
		Field:  field,
		Cause:  fmt.Sprintf("%.80q cannot name a retry policy", name),
		Remedy: "use up to 63 lower-case letters, digits and hyphens, with no hyphen at either end",
	}, nameSyntax.MatchString(name)
}
