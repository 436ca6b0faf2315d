package job

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// Why says why a job, or some of its tasks, wait. It returns "" if none does.
func Why(s *control.State, nodes []place.Node, id string, now time.Time) string {
	j := bookOf(s).jobs[id]
	switch {
	case j == nil:
		return ""
	case j.whyHeld(s) != "":
		return "the site was restored, and " + j.whyHeld(s) + "; see: ostler restore status"
	case j.Stint != nil:
		return j.whyStint(s, nodes)
	case j.Waiting() > 0:
		return place.Explain(s.Resolve(j.Demand(s)), nodes)
	case len(j.again) > 0:
		return j.again[slices.Min(slices.Collect(maps.Keys(j.again)))].why(s, nodes)
	}
	if node, _ := j.awaited(s, now); node != "" {
		return fmt.Sprintf("a verdict on %s may yet give its failed tasks another run", node)
	}
	return ""
}

func (a *again) why(s *control.State, nodes []place.Node) string {
	what := fmt.Sprintf("task %d wants %s", a.task, describe(a.plan.Cause))
	switch {
	case a.queued:
		return what + ", and " + place.Explain(s.Resolve(a.Demand(s)), nodes)
	case a.plan.Cause == fleet.SecondOpinion:
		return what + ", once earlier ones have answered"
	}
	return what + ", after backing off until " + a.notBefore.UTC().Format(time.RFC3339)
}
