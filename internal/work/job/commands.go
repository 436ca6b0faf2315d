package job

import (
	"cmp"
	"fmt"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Submit queues a job. One that no node can ever fit is recorded, so that
// operators see what was asked for, and fails at once as internal/job-rejected.
func Submit(tx *control.Tx, user string, spec Spec) (Job, error) { return submit(tx, user, user, spec) }

func submit(tx *control.Tx, owner, actor string, spec Spec) (Job, error) {
	spec, problems := resolve(tx, owner, spec, Batch{})
	if problems != nil {
		return Job{}, fleet.RefuseProblems(problems)
	}
	if spec.FlavorName != "" && spec.Flavor == nil { // a retry keeps the flavor as it was
		var err error
		if spec.Flavor, err = store.Flavor(tx.SQL, spec.FlavorName); err != nil {
			return Job{}, err
		}
		if spec.Pod != nil && (spec.Flavor.Class != "" || spec.Pod.Spec != "") {
			return Job{}, fleet.Refuse(fleet.Invalid, "flavor %s is not for this job: a pod takes no whole node, and a pod spec gives its own size", spec.FlavorName).
				Try("use a flavor that has no class with an image, or a nodeSelector in a podSpec")
		}
		if spec.Whole == nil {
			spec.Request = spec.Flavor.Fill(spec.Request)
		}
	}
	record := Job{ID: store.NewID(), User: owner, Spec: spec, State: fleet.Queued, Tasks: Counts{Total: spec.tasks().Len()}, Submitted: tx.Now}
	if spec.Whole != nil {
		record.Stint = &Stint{}
	}
	record.Seq = tx.Emit(fleet.Event{Kind: "job.submitted", Actor: actor, Work: record.ID, Message: summary(&record)})
	insert(tx.SQL, &record)
	keepFiles(tx, &record)
	j := bookOf(tx.State).open(tx.State, record)
	if problems := sizeProblems(tx.State, spec); problems != nil {
		label := fleet.JobRejected.Label()
		j.Category, j.Subcategory, j.Message = label.Category, label.Subcategory, problems[0].Cause+"; "+problems[0].Remedy
		j.Tasks.Begun, j.Tasks.Failed = j.Tasks.Total, j.Tasks.Total
		j.end(tx)
	} else {
		j.checkForerunners(tx)
	}
	return j.Job, nil
}

func summary(j *Job) string {
	s := fmt.Sprintf("%d tasks", j.Tasks.Total)
	if j.Tasks.Total == 1 {
		s = "1 task"
	}
	if j.Spec.Name != "" {
		s = j.Spec.Name + ": " + s
	}
	if j.Spec.Again != nil {
		s += ", a retry of job " + fleet.ShortID(j.Spec.Again.Job)
	}
	return s
}

// Authorise refuses anyone but a job's owner and admins. verb says what was tried.
func (j *Job) Authorise(user fleet.User, verb string) error {
	return user.Authorise(verb, "job "+fleet.ShortID(j.ID), j.User)
}

// Cancel drops a job's waiting tasks and orders its runs to stop. The job ends
// when they have. To cancel a job that has ended changes nothing.
func Cancel(tx *control.Tx, user fleet.User, ref string) (Job, error) {
	record, err := Find(tx.SQL, user.Name, ref)
	if err != nil {
		return Job{}, err
	}
	if err := record.Authorise(user, "cancel"); err != nil {
		return Job{}, err
	}
	j := bookOf(tx.State).jobs[record.ID]
	switch {
	case j == nil:
		return record, nil
	case j.Cancelling:
		return j.Job, nil
	}
	tx.Emit(fleet.Event{Kind: "job.cancelling", Actor: user.Name, Work: j.ID, Message: "asked to cancel it"})
	j.Cancelling = true
	j.dropQueued(tx)
	if j.Stint != nil {
		j.cancelStint(tx)
		return j.Job, nil
	}
	for run := range j.runs {
		tx.Stop(run)
	}
	j.settle(tx)
	return j.Job, nil
}

func (j *liveJob) dropQueued(tx *control.Tx) {
	j.Tasks.Cancelled += j.Tasks.unassigned()
	j.Tasks.Begun, j.queued = j.Tasks.Total, nil
	j.setRecalled(nil)
	for _, a := range j.again {
		a.withdraw(tx)
	}
}

// Retry submits a new job, for the same owner, of the tasks that a finished job
// did not finish well. They keep their numbers, and the old job stays as it ended.
func Retry(tx *control.Tx, user fleet.User, ref string) (Job, error) {
	old, err := Find(tx.SQL, user.Name, ref)
	if err != nil {
		return Job{}, err
	}
	if err := old.Authorise(user, "retry"); err != nil {
		return Job{}, err
	}
	if err := cmp.Or(old.Spec.Permit(user), Allow(tx.State, user, old.Spec)); err != nil {
		return Job{}, err
	}
	switch short := fleet.ShortID(old.ID); {
	case !old.State.Ended():
		return Job{}, fleet.Refuse(fleet.Conflict, "job %s has not ended", short).Try("wait for it, or cancel it, and then retry")
	case old.Spec.Found:
		return Job{}, fleet.Refuse(fleet.Conflict, "job %s was adopted after a restore, without its environment", short).Try("submit it again")
	case old.State == fleet.Succeeded:
		return Job{}, fleet.Refuse(fleet.Conflict, "job %s succeeded, so it has nothing to retry", short).Try("to run it again, submit it again")
	}
	succeeded, attempts, err := attemptsOf(tx.SQL, old.ID)
	if err != nil {
		return Job{}, err
	}
	spec := old.Spec
	spec.Attached = false
	if !old.Started.IsZero() { // they have succeeded, and may have left the history
		spec.After = nil
	} else if spec.After, err = followRetries(tx.SQL, spec.After); err != nil {
		return Job{}, err
	}
	spec.Again = &Again{Job: old.ID, Tasks: old.Spec.tasks().Without(succeeded), Attempt: max(attempts+1, old.Spec.firstAttempt())}
	return submit(tx, old.User, user.Name, spec)
}
