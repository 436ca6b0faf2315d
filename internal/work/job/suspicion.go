package job

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

// A task that failed on a node in good standing is counted as failed at once.
// This file takes such a task up again when its node turns out to be at fault.

// Blamed implements control.Tasker. A run that a node killed costs its task
// nothing, so the task is judged again. A job that has ended stays as it ended.
func (b *book) Blamed(tx *control.Tx, run *fleet.Run) {
	runs := taskRuns(tx, run.Work, run.Task)
	tx.Reblame(runs, false)
	j := b.jobs[run.Work]
	if j == nil || len(runs) == 0 {
		return
	}
	last := &runs[len(runs)-1]
	if outcomeLost(last) || last.State != fleet.Failed {
		return
	}
	plan, _ := j.plan(tx, runs, tx.KnownFault(last.Node).Reason)
	if plan.Cause != "" {
		j.reopen(tx, last, plan)
	}
}

// Suspected implements control.Rerunner.
func (b *book) Suspected(tx *control.Tx, run *fleet.Run) {
	j := b.jobs[run.Work]
	if j == nil || !j.takesOpinions(tx.State) {
		return
	}
	if suspicion := j.suspicionOf(tx, run.Node); suspicion.Reason != "" {
		j.askAnotherNode(tx, run, suspicion)
	}
}

// lastLook asks for second opinions on the tasks that suspect nodes have failed, when the job is about to end.
func (j *liveJob) lastLook(tx *control.Tx) {
	if !j.takesOpinions(tx.State) {
		return
	}
	for _, node := range j.doubted {
		suspicion := j.suspicionOf(tx, node)
		if suspicion.Reason == "" {
			continue
		}
		runs, err := failuresOn(tx.SQL, j.ID, node, suspicion.Since)
		tx.SQL.Fail(err)
		for i := range runs {
			j.askAnotherNode(tx, &runs[i], suspicion)
		}
	}
}

// takesOpinions reports whether suspicion of a node can still send the job's failed tasks elsewhere.
func (j *liveJob) takesOpinions(s *control.State) bool {
	return j.mayRetry(s) && !j.failsEverywhere() && !j.opinions.abandoned && j.Tasks.Cancelled == 0
}

func (j *liveJob) suspicionOf(tx *control.Tx, node string) control.Suspicion {
	if known := tx.KnownFault(node); known.Reason != "" {
		return known
	}
	// A job that has failed on several nodes and has succeeded on none explains its own failures.
	if j.Tasks.Succeeded == 0 && j.streak.severalNodes && j.Tasks.Total > 1 && !j.runsOnSoundNode(tx.State) {
		return control.Suspicion{}
	}
	demand := j.Spec.demand(j.Spec.Request)
	demand.Solitary = j.solitary()
	alone := len(j.doubted) == 1 && j.Tasks.Failed > 1 && j.Tasks.Succeeded > j.Tasks.Failed
	return tx.FailingStreak(node, demand, alone, tx.Now)
}

// askAnotherNode gives a second opinion to the task of a failed run, if that run is the task's last.
func (j *liveJob) askAnotherNode(tx *control.Tx, run *fleet.Run, suspicion control.Suspicion) {
	if j.again[run.Task] != nil {
		return
	}
	runs := taskRuns(tx, j.ID, run.Task)
	if len(runs) == 0 || runs[len(runs)-1].ID != run.ID {
		return
	}
	plan, _ := j.plan(tx, runs, suspicion.Reason)
	if plan.Cause == fleet.SecondOpinion {
		j.reopen(tx, &runs[len(runs)-1], plan)
	}
}

// reopen runs a task again that had failed, or changes the plan of one that waits to go again.
func (j *liveJob) reopen(tx *control.Tx, last *fleet.Run, plan retry.Plan) {
	if waiting := j.again[last.Task]; waiting != nil {
		waiting.withdraw(tx)
	} else {
		j.Tasks.Failed--
	}
	if j.Tasks.Failed == 0 && j.Tasks.Preempted == 0 {
		j.Category, j.Subcategory, j.Message = "", "", ""
	}
	j.schedule(tx, last, plan)
	j.askOpinions(tx)
	j.settle(tx)
}

// A failureStreak is the tasks that a job has failed, with no known cause, since its last success.
type failureStreak struct {
	tasks        int
	firstNode    string
	severalNodes bool
}

// noteFailure adds a task to the job's streak. A job that goes on failing on
// several nodes is broken, and no node is made to pause for it any longer.
func (j *liveJob) noteFailure(s *control.State, node string) {
	streak := &j.streak
	if streak.tasks == 0 {
		streak.firstNode = node
	}
	streak.tasks++
	streak.severalNodes = streak.severalNodes || node != streak.firstNode
	if streak.severalNodes && streak.tasks >= retry.MaxFailedOpinions && !j.failsEverywhere() && !j.runsOnSoundNode(s) {
		j.FailedOpinions = retry.MaxFailedOpinions
	}
}

// runsOnSoundNode reports whether the job's work is running on a node that has not been failing, and so may yet succeed.
func (j *liveJob) runsOnSoundNode(s *control.State) bool {
	for run := range j.book.running[j.workload] {
		if !s.Failing(run.Node) {
			return true
		}
	}
	return false
}
