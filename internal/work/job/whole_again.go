package job

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

// restarts counts the times that the job has started again after its playbook or its command had begun.
func (s *Stint) restarts() int {
	if s.SecondOpinion {
		return s.Lost + 1
	}
	return s.Lost
}

// planStint decides whether a whole-node job starts again after its playbook or its command has failed.
func (j *liveJob) planStint(tx *control.Tx, run fleet.Run) retry.Plan {
	switch {
	case !j.mayRetry(tx.State):
		return retry.Plan{}
	case j.wasLost(tx, run) && j.Stint.Lost < retry.MaxLost:
		return retry.Plan{Cause: fleet.AfterLoss, Reason: "its " + run.Step + " step was lost with runner " + run.Node}
	case j.Stint.SecondOpinion, j.Spec.Whole.Keep: // A job that keeps its nodes after a failure wants that failure looked at.
		return retry.Plan{}
	// Patterns hold nodes without the brake, so a playbook that trips one everywhere must not go round the lab unasked.
	case j.Spec.Retry && run.Label.Blame == fleet.BlameNode:
		return retry.Plan{Cause: fleet.SecondOpinion, Reason: "one of its nodes was at fault"}
	}
	terms := retry.OpinionTerms{Mode: tx.Site().Retry.SecondOpinions, Asked: j.Spec.Retry, NodeCategory: pointsAtMachine(tx.Site(), run), Available: true}
	if terms.Mode == retry.Always {
		terms.Mode = retry.WhenSuspected // Reimaging costs so much that only the job itself can ask for it on every failure.
	}
	return retry.Opinion([]fleet.Run{run}, terms)
}

// restartStint sends a whole-node job back to its beginning, so that its nodes are reimaged before it runs again.
func (j *liveJob) restartStint(tx *control.Tx, run *fleet.Run, plan retry.Plan) {
	stint := j.Stint
	if plan.Cause == fleet.AfterLoss {
		stint.Lost++
	} else {
		stint.SecondOpinion = true
		stint.Avoid = slices.Compact(slices.Sorted(slices.Values(slices.Concat(stint.Avoid, stint.Targets))))
	}
	lease.Drop(tx, stint.Lease)
	j.countDecision(tx, run, plan)
	message := fmt.Sprintf("the job goes again, as %s: %s", describe(plan.Cause), plan.Reason)
	tx.Emit(fleet.Event{Kind: "task.retrying", Work: j.ID, Message: message}.Labelled(run.Label))
	j.queueStint(tx, 0)
}
