package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

// afterRestore is the cause of a run that repeats one whose outcome was lost.
const afterRestore fleet.Cause = "restore"

func outcomeLost(run *fleet.Run) bool {
	return run.Label.Category == fleet.CategoryInternal && run.Label.Subcategory == string(fleet.OutcomeLost)
}

// held reports whether the job starts nothing, since what its records show as unfinished may have finished.
func (j *liveJob) held() bool {
	_, held := j.book.held[j]
	return held
}

func (j *liveJob) hold(tx *control.Tx) {
	j.book.held[j] = struct{}{}
	tx.Distrust(Kind, j.ID)
}

func (j *liveJob) trust(tx *control.Tx) {
	delete(j.book.held, j)
	tx.Trust(Kind, j.ID)
}

// Distrust implements control.Restorer.
func (b *book) Distrust(tx *control.Tx) {
	for _, j := range b.jobs {
		j.hold(tx)
	}
}

// loseOutcome has a task wait for a person, whatever its retry policy says.
func (j *liveJob) loseOutcome(tx *control.Tx, run *fleet.Run) {
	j.hold(tx)
	j.schedule(tx, run, retry.Plan{Cause: afterRestore, Request: run.Request, Reason: "its outcome was lost, so this waits for an admin's word"})
}

// unstarted reports whether the job has anything that it would start now.
func (j *liveJob) unstarted(s *control.State) bool {
	if j.Stint != nil && j.Stint.Operation != "" {
		return slices.ContainsFunc(s.Operation(j.Stint.Operation).Steps, func(step control.Step) bool { return step.State == fleet.Queued })
	}
	return j.Tasks.Queued() > 0
}

// unverified reports whether a node has yet to say how one of the job's runs stands.
func (j *liveJob) unverified(s *control.State) bool {
	if j.Stint != nil && j.Stint.Operation != "" {
		return s.Suspended(s.Operation(j.Stint.Operation))
	}
	for run := range j.runs {
		if s.Doubted(run.ID) {
			return true
		}
	}
	return false
}

// trustBorneOut lets go of the jobs whose unfinished work has all been found running.
func (b *book) trustBorneOut(tx *control.Tx) {
	for j := range b.held {
		if !j.unstarted(tx.State) && !j.unverified(tx.State) && !j.Tasks.Done() {
			j.trust(tx)
		}
	}
}

// Doubts implements control.Restorer.
func (b *book) Doubts(s *control.State) (doubts []fleet.Doubt) {
	unheard := s.Unheard()
	for j := range b.held {
		d := fleet.Doubt{Kind: Kind, ID: j.ID, Name: j.title(), Why: j.whyHeld(s)}
		if j.unstarted(s) {
			d.Choices = []string{fleet.ChooseRerun, fleet.ChooseAbandon}
			if unheard {
				d.Why += ", or be running under an agent that has not reported"
			}
		}
		if d.Why != "" {
			doubts = append(doubts, d)
		}
	}
	return doubts
}

func (j *liveJob) title() string {
	if j.Spec.Name != "" {
		return j.Spec.Name
	}
	return fleet.ShortID(j.ID)
}

func (j *liveJob) whyHeld(s *control.State) string {
	switch {
	case !j.held():
	case j.unstarted(s) && j.Tasks.Total == 1:
		return "it may have run since the backup"
	case j.unstarted(s):
		return fmt.Sprintf("%d of its %d tasks may have run since the backup", j.Tasks.Queued(), j.Tasks.Total)
	case j.unverified(s):
		return "a node has not yet said how its runs stand"
	}
	return ""
}

// Decide implements control.Restorer.
func (b *book) Decide(tx *control.Tx, _ fleet.User, d fleet.Doubt, choice string) error {
	j := b.jobs[d.ID]
	for _, stray := range tx.UnknownRuns() {
		if stray.Origin != nil && stray.Origin.Work == j.ID && choice == fleet.ChooseRerun {
			return fleet.Refuse(fleet.Conflict, "job %s has a run on %s that the records lack, and would start it a second time", j.title(), stray.Node).
				Try("first adopt or delete run %s, or let it end", fleet.ShortID(stray.Run))
		}
	}
	if choice == fleet.ChooseRerun {
		return j.rerun(tx)
	}
	j.abandon(tx)
	return nil
}

func (j *liveJob) rerun(tx *control.Tx) error {
	if j.Stint != nil && j.Stint.Operation != "" {
		if err := tx.Resume(tx.Operation(j.Stint.Operation)); err != nil {
			return err
		}
	} else if j.Stint != nil {
		tx.Trust(lease.Kind, j.Stint.Lease)
	}
	j.trust(tx)
	j.enqueue(tx.State)
	for _, a := range j.again {
		if a.queued {
			tx.Enqueue(a.job.Spec.shape(a.plan.Request, true), j.Seq, a)
		}
	}
	return nil
}

// abandon is a cancellation that lets open runs finish.
func (j *liveJob) abandon(tx *control.Tx) {
	j.dropQueued(tx)
	if j.Stint != nil && j.Stint.Operation != "" {
		tx.Abandon(tx.Operation(j.Stint.Operation))
		return
	} else if j.Stint != nil {
		lease.Drop(tx, j.Stint.Lease)
	}
	j.settle(tx)
}

// loseStint sends a whole-node job back to its beginning, to wait for a person.
func (j *liveJob) loseStint(tx *control.Tx) {
	lease.Drop(tx, j.Stint.Lease)
	j.Stint.Lease, j.Stint.Targets, j.Stint.NotBefore = "", nil, time.Time{}
	j.State, j.Tasks.Begun = fleet.Queued, 0
	j.hold(tx)
	tx.Publish(Topic(j.ID))
}
