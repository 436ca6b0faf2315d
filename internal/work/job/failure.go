package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store"
)

// taskRuns returns all of a task's runs. They are all that is known of it, so
// a failed task takes no memory, and can be taken up again at any time.
func taskRuns(tx *control.Tx, job string, task int) []fleet.Run {
	const more = 10_000 // than any limit allows
	runs, err := store.Runs(tx.SQL, store.RunFilter{Work: job, Task: &task, Limit: more})
	tx.SQL.Fail(err)
	return runs
}

// allowsRetry reports whether the site and the job's owner allow second runs.
func (j *liveJob) allowsRetry(s *control.State) bool {
	return s.Site().Retry.Enabled && !j.Spec.NoRetry && !j.Cancelling
}

func (j *liveJob) mayRetry(s *control.State) bool { return j.allowsRetry(s) && !j.Streamed }

// pointsAtMachine reports whether a failed run's category is among the site's retry.nodeCategories.
func pointsAtMachine(site *config.Site, run fleet.Run) bool {
	label := run.Label
	// Only its error tells whether a run that could not be set up met a full disk or a mistyped working folder.
	if label.Category == fleet.CategoryInternal && label.Subcategory == string(fleet.JobCreationFailed) {
		label = site.Classifier.Classify(fleet.Evidence{Output: []byte(run.Message)})
	}
	return site.Retry.NodeCategories.Match(label)
}

// wasLost reports whether a run was lost with its machine, and its task is safe to start again.
func (j *liveJob) wasLost(tx *control.Tx, run fleet.Run) bool {
	loss := retry.LossOf(run, tx.Site().Retry.NodeCategories)
	// The node of a pinned job is never coming back once it has been removed.
	removed := run.Pod == "" && run.Label.Subcategory == string(fleet.ExternallyDeleted)
	if loss == retry.NotLost || removed && j.Spec.On != "" {
		return false
	}
	return loss.Repeatable(j.mayOverlap())
}

// plan decides what follows a task's failed runs. If nothing does, it returns the task's
// last word. suspicion says what is known against the node of the last run.
func (j *liveJob) plan(tx *control.Tx, runs []fleet.Run, suspicion string) (retry.Plan, string) {
	last := runs[len(runs)-1]
	plan, message := j.planAnotherRun(tx, runs, suspicion)
	silent := retry.LossOf(last, nil) == retry.Silent
	switch {
	case plan.Cause != "" && j.Streamed:
		return retry.Plan{}, withReason(last.Message, "its output had been passed on")
	case plan.Cause == "" && silent && j.mayRetry(tx.State) && !j.mayOverlap():
		return plan, withReason(message, "two runs could then write to the same files")
	}
	return plan, message
}

// withReason adds to a failure's message why the task did not go again, although a machine was to blame.
func withReason(message, reason string) string {
	return strings.TrimRight(message, "\n") + "\nIt was not run again, since " + reason + ". --retry allows that."
}

// mayOverlap reports whether two runs of one task may be going at once.
func (j *liveJob) mayOverlap() bool { return j.Spec.Retry || j.Spec.hasOwnFolder() }

// planAnotherRun is plan for a job whose output has not been passed on.
func (j *liveJob) planAnotherRun(tx *control.Tx, runs []fleet.Run, suspicion string) (retry.Plan, string) {
	last := runs[len(runs)-1]
	elsewhere := func(request fleet.Resources, avoid []string) bool {
		d := j.Spec.demand(request)
		d.Avoid = avoid
		return tx.Elsewhere(d)
	}
	lost := j.wasLost(tx, last)
	switch {
	case last.Returned == fleet.Ahead && lost && j.allowsRetry(tx.State):
		return retry.Plan{Cause: fleet.StartupRetry, Request: last.Request, Reason: "it was waiting for a slot on " + last.Node + ", and may not have started"}, ""
	case last.Returned != "" && !j.Cancelling && last.Label.Category != fleet.CategoryInternal:
		plan, exceeded := retry.Startup(runs, retry.StartupTerms{MaxRetries: tx.Site().Kubernetes.MaxRetries, FailFast: !j.allowsRetry(tx.State), Placed: tx.Machine(&last) != nil,
			Elsewhere: func(avoid []string) bool { return elsewhere(last.Request, avoid) }})
		return plan, exceeded + "\n" + last.Message
	case !j.allowsRetry(tx.State) || last.Returned != "" && last.Returned != fleet.Ahead:
		return retry.Plan{}, last.Message
	}
	var tried []string
	for _, run := range runs {
		tried = append(tried, run.Node)
	}
	placed := j.Spec.Pod == nil || tx.Machine(&last) != nil
	site := tx.Site()
	plan, message := retry.Next(runs, retry.Terms{
		Policy: j.Spec.Policy, MaxRetries: site.Retry.MaxRetries, Asked: j.Spec.Request.Memory,
		GiveBack: !j.failsEverywhere() || slices.ContainsFunc(runs, func(r fleet.Run) bool { return r.BlamedBy == fleet.ByVerdict }),
		Lost:     lost,
		Opinion: retry.OpinionTerms{
			Mode: site.Retry.SecondOpinions, Asked: j.Spec.Retry, NodeCategory: pointsAtMachine(site, last), Suspicion: suspicion,
			Backlog:   suspicion != "" && tx.WorkWaits(),
			Available: placed && elsewhere(last.Request, tried) && !j.failsEverywhere(),
		},
	})
	if plan.Cause == "" {
		return plan, message
	}
	if !elsewhere(plan.Request, nil) && tooLarge(tx.State, j.Spec.demand(plan.Request)) {
		failure := retry.Failure{Label: last.Label}
		return retry.Plan{Denial: retry.Unschedulable}, retry.FinalMessage(failure, retry.Decision{Reason: fmt.Sprintf("no node can fit %s", plan.Request)}, last.Message)
	}
	if !elsewhere(plan.Request, plan.Avoid) {
		plan.Avoid = nil
	}
	return plan, ""
}

// follow deals with a task whose latest run has failed: it goes again, or has failed for good.
func (j *liveJob) follow(tx *control.Tx, ended *fleet.Run) {
	runs := taskRuns(tx, j.ID, ended.Task)
	if len(runs) == 0 {
		return // the commit has failed
	}
	last := &runs[len(runs)-1]
	last.Disrupted = ended.Disrupted
	if last.Cause == fleet.SecondOpinion && last.Returned != "" && len(runs) > 1 { // none could be had, so the first failure stands
		j.fail(tx, runs[:len(runs)-1])
		return
	}
	plan, message := j.plan(tx, runs, tx.KnownFault(last.Node).Reason)
	if plan.Cause != "" {
		tx.Reblame(runs, false)
		j.schedule(tx, last, plan)
		return
	}
	j.countDecision(tx, last, plan)
	if message != last.Message {
		if last.Message = message; last.Returned != "" && last.Returned != fleet.Ahead {
			label := fleet.MaxRunsExceeded.Label()
			label.Blame = last.Label.Blame // a verdict on its node may yet change that
			last.Label = label
		}
		tx.SQL.UpdateRun(last)
	}
	if last.BlameIsOpen() && j.mayRetry(tx.State) {
		j.noteFailure(tx.State, last.Node)
	}
	j.fail(tx, runs)
}

// fail counts a task as failed, or as preempted.
func (j *liveJob) fail(tx *control.Tx, runs []fleet.Run) {
	tx.Reblame(runs, j.failsEverywhere())
	preempted := len(runs) > 0 && runs[len(runs)-1].State == fleet.Preempted
	if preempted {
		j.Tasks.Preempted++
	} else {
		j.Tasks.Failed++
	}
	if len(runs) > 0 && (!preempted || j.Tasks.Failed == 0) { // a failure says more
		last := runs[len(runs)-1]
		j.Category, j.Subcategory, j.Message = last.Label.Category, last.Label.Subcategory, last.Message
	}
}
