package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Sharing says how queues share the fleet.
type Sharing struct {
	ReserveAfter time.Duration `json:"reserveAfter"` // how long a task lets smaller ones pass
	PreemptAfter time.Duration `json:"preemptAfter"` // how long work waits for its fair share before it takes it
	// PriorityClasses are added to the built-in ones, or take the place of those with their names.
	PriorityClasses []fleet.PriorityClass `json:"priorityClasses"`
}

const maxClassPriority = 1_000_000

func (s Sharing) check(w *walker) Sharing {
	within(w, "sharing.reserveAfter", s.ReserveAfter, 0, 365*day)
	within(w, "sharing.preemptAfter", s.PreemptAfter, 0, 365*day)
	var all []fleet.PriorityClass
	for i, c := range slices.Concat(s.PriorityClasses, defaults().Sharing.PriorityClasses) {
		at, own := field("sharing.priorityClasses").item(i), i < len(s.PriorityClasses)
		switch taken := slices.ContainsFunc(all, func(o fleet.PriorityClass) bool { return o.Name == c.Name }); {
		case taken && own:
			w.problem(at.key("name"), fmt.Sprintf("there are two priority classes named %.80q", c.Name), "rename one of them")
		case taken:
			continue
		case fleet.CheckName("priority class", c.Name) != nil:
			w.problem(at.key("name"), fmt.Sprintf("%.80q cannot name a priority class", c.Name), "use letters, digits and . _ -")
		}
		within(w, at.key("priority"), c.Priority, -maxClassPriority, maxClassPriority)
		all = append(all, c)
	}
	s.PriorityClasses = all
	return s
}
