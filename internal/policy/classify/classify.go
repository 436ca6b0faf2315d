// Package classify gives the evidence of a failed run its category.
//
// Rules are tried in the order written, across all categories, and the first
// that matches decides. They mean what Armada's error categories mean, down to
// the corners, so that a site can bring its rules along and get the same labels.
package classify

import "github.com/ostler-fleet/ostler/internal/fleet"

// A Classifier labels evidence. It never changes, so goroutines may share it.
type Classifier struct {
	categories int
	rules      []rule
	fallback   fleet.Label
}

type rule struct {
	matches func(*reading) bool
	label   fleet.Label
}

// Classify returns the label of the first rule that matches, or else the defaults.
func (c *Classifier) Classify(e fleet.Evidence) fleet.Label { return c.Trace(e, func(fleet.Label) {}) }

// Trace is Classify that calls tried after each rule, with that rule's label, so that a caller with a clock can time them.
func (c *Classifier) Trace(e fleet.Evidence, tried func(fleet.Label)) fleet.Label {
	read := newReading(e)
	for _, r := range c.rules {
		matches := r.matches(read)
		if tried(r.label); matches {
			return r.label
		}
	}
	return c.fallback
}

// Size counts the categories and rules in force.
func (c *Classifier) Size() (categories, rules int) { return c.categories, len(c.rules) }
