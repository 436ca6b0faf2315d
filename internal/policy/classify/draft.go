package classify

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// CatchAll is the built-in category for a failure of which only the exit code is known.
const CatchAll = "nonzero_exit"

// Unlabelled reports whether the rules have nothing to say of a failure.
func Unlabelled(l fleet.Label) bool { return l.Rule == "" || l.Category == CatchAll }

// With returns the classifier with a draft's rules added: ahead of the catch-all, or else last.
func (c *Classifier) With(draft *Classifier) *Classifier {
	at := slices.IndexFunc(c.rules, func(r rule) bool { return r.label.Category == CatchAll })
	if at < 0 {
		at = len(c.rules)
	}
	return &Classifier{categories: c.categories + draft.categories, rules: slices.Concat(c.rules[:at], draft.rules, c.rules[at:]), fallback: c.fallback}
}

// Names returns the names that a new category may not take.
func (c *Classifier) Names() []string {
	names := []string{fleet.CategoryInternal, fleet.CategoryPreemption, c.fallback.Category}
	for _, r := range c.rules {
		names = append(names, r.label.Category)
	}
	return slices.Compact(names)
}
