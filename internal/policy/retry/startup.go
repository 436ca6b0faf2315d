package retry

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// StartupTerms bound how often a task's pod may fail to start.
type StartupTerms struct {
	MaxRetries int
	FailFast   bool
	Placed     bool // the last pod was given a node
	// Elsewhere reports whether a node could take the task, other than some.
	Elsewhere func(avoid []string) bool
}

// Startup decides what follows a task's runs, the last of which was returned. If nothing does, it says why.
func Startup(runs []fleet.Run, t StartupTerms) (plan Plan, exceeded string) {
	var tried []string
	attempts := 0
	for _, run := range runs {
		if run.Returned == fleet.Unstarted {
			attempts++
		}
		if !slices.Contains(tried, run.Node) {
			tried = append(tried, run.Node)
		}
	}
	last := runs[len(runs)-1]
	plan = Plan{Cause: fleet.StartupRetry, Request: last.Request, Reason: "its pod did not start"}
	switch elsewhere := t.Elsewhere(tried); {
	case last.Returned == fleet.Withdrawn:
		plan.Reason = "a node was held while its pod waited"
	case t.FailFast:
		return Plan{}, "Its pod did not start, and it may not be run a second time."
	case last.Returned == fleet.NoRoom:
		plan.Reason = "the cluster had no room for its pod"
	case attempts > t.MaxRetries:
		return Plan{}, fmt.Sprintf("Its pod did not start in %d runs, which is all that kubernetes.maxRetries allows.", attempts)
	case !t.Placed: // it may be that only a node that it kept off would do
	case !elsewhere && t.Elsewhere(nil):
		return Plan{}, "Its pod did not start, and it has been tried on every node that can run it."
	case elsewhere:
		plan.Avoid = tried
	}
	return plan, ""
}
