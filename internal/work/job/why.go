package job

import (
	"cmp"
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
	if why := whyShared(e.state, j, d); why != "" {
		return why
	}
	q := question{shape: j.Spec.shape(d.Request, false), flavor: d.Flavor, final: d.Final, unpaced: d.Unpaced}
	if e.paced {
		q.work = d.Work
	}
	if _, asked := e.known[q]; !asked {
		e.known[q] = place.Explain(e.state.Resolve(d), e.nodes)
	}
	return e.known[q]
}

// whyShared says what its queue's limits or a reservation have to do with a task's wait, if anything.
func whyShared(s *control.State, j *liveJob, d place.Demand) string {
	switch node, preempting := s.KeptFor(d.Claim); {
	case s.Queue(j.Spec.Queue).Allowance(d.Request) == 0:
		return "queue " + j.Spec.Queue + " is at its limit"
	case preempting:
		return "runs on " + node + " are being preempted for it"
	case node != "":
		return node + " is kept for it, until enough of its runs have ended"
	}
	return ""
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
	case len(j.forerunners) > 0:
		return fmt.Sprintf("it runs after job %s, which has not ended", fleet.ShortID(j.forerunners[0]))
	case j.Stint != nil:
		return j.whyStint(s, nodes)
	case j.Waiting() > 0:
		return e.whyQueued(j)
	case len(j.again) > 0:
		return j.again[slices.Min(slices.Collect(maps.Keys(j.again)))].why(s, nodes)
	}
	if node, _ := j.awaited(s, e.now); node != "" {
		return fmt.Sprintf("the next runs on %s will show whether that node was at fault", node)
	}
	return ""
}

func (a *again) why(s *control.State, nodes []place.Node) string {
	what := fmt.Sprintf("task %d wants %s", a.task, describe(a.plan.Cause))
	switch {
	case a.queued:
		d := a.Demand(s)
		return what + ", and " + cmp.Or(whyShared(s, a.job, d), place.Explain(s.Resolve(d), nodes))
	case a.plan.Cause == fleet.SecondOpinion:
		return what + ", once earlier ones have answered"
	}
	return what + ", after backing off until " + a.notBefore.UTC().Format(time.RFC3339)
}
