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

// An Explainer says why jobs wait, in one state. The writer waits for it, so it
// looks at the fleet only once for all the jobs that ask the same of it.
type Explainer struct {
	state *control.State
	nodes []place.Node
	now   time.Time
	paced bool // some node's answer depends on the work
	known map[question]string
}

type question struct {
	shape          control.Shape
	flavor         *fleet.Flavor
	work           fleet.Workload
	final, unpaced bool
}

// NewExplainer returns one that may be used until the state changes.
func NewExplainer(s *control.State, now time.Time) *Explainer {
	nodes := s.Loads()
	return &Explainer{s, nodes, now, slices.ContainsFunc(nodes, func(n place.Node) bool { return n.Paused || n.Slowed }), make(map[question]string)}
}

func (e *Explainer) whyQueued(j *liveJob) string {
	d := j.Demand(e.state)
	q := question{shape: j.Spec.shape(d.Request, false), flavor: d.Flavor, final: d.Final, unpaced: d.Unpaced}
	if e.paced {
		q.work = d.Work
	}
	if _, asked := e.known[q]; !asked {
		e.known[q] = place.Explain(e.state.Resolve(d), e.nodes)
	}
	return e.known[q]
}

// Why says why a job, or some of its tasks, wait. It returns "" if none does.
func (e *Explainer) Why(id string) string {
	s, nodes := e.state, e.nodes
	j := bookOf(s).jobs[id]
	switch {
	case j == nil:
		return ""
	case j.whyHeld(s) != "":
		return "the site was restored, and " + j.whyHeld(s) + "; see: ostler restore status"
	case j.Stint != nil:
		return j.whyStint(s, nodes)
	case j.Waiting() > 0:
		return e.whyQueued(j)
	case len(j.again) > 0:
		return j.again[slices.Min(slices.Collect(maps.Keys(j.again)))].why(s, nodes)
	}
	if node, _ := j.awaited(s, e.now); node != "" {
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
