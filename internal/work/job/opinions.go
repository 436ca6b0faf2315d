package job

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

// opinions rations a job's second opinions, so that a broken array does not cost
// double. Until one succeeds, no more are asked for at once than may still fail.
type opinions struct {
	parked  []*again
	asked   int  // queued or running
	helpful bool // the latest succeeded
	// abandoned is set once the job has waited in vain for another node. Suspicion of a node then asks for no more.
	abandoned bool
}

func (j *liveJob) failsEverywhere() bool { return j.FailedOpinions >= retry.MaxFailedOpinions }

// hear counts an ended run for or against trying other nodes. Runs that are
// given back count too, or a rule that blames the node would triple a broken array.
func (j *liveJob) hear(run *fleet.Run) {
	if run.Cause == fleet.SecondOpinion {
		j.opinions.asked--
	}
	switch elsewhere := run.Cause == fleet.SecondOpinion || run.Cause == fleet.GivenBack; {
	case run.Returned != "":
	case run.State == fleet.Succeeded && elsewhere:
		j.FailedOpinions, j.opinions.helpful = 0, true
	case run.State == fleet.Succeeded && j.failsEverywhere():
		j.FailedOpinions = retry.MaxFailedOpinions - 1 // it may have been an outage, so one more is worth trying
	case elsewhere && (run.BlameIsOpen() || run.BlamedBy == fleet.ByRule && run.Label.Blame == fleet.BlameNode):
		j.FailedOpinions, j.opinions.helpful = j.FailedOpinions+1, false
	}
}

// askOpinions queues the second opinions that the job can afford.
func (j *liveJob) askOpinions(tx *control.Tx) {
	o := &j.opinions
	if j.failsEverywhere() && (len(o.parked) > 0 || o.asked > 0) {
		j.giveUpOpinions(tx)
	}
	for len(o.parked) > 0 && (o.helpful || o.asked+j.FailedOpinions < retry.MaxFailedOpinions) {
		o.parked[0].enqueue(tx)
		o.parked = o.parked[1:]
	}
}

// giveUpOpinions fails the tasks that wait for a second opinion.
func (j *liveJob) giveUpOpinions(tx *control.Tx) {
	for _, a := range j.again {
		if a.plan.Cause == fleet.SecondOpinion {
			a.withdraw(tx)
			j.fail(tx, taskRuns(tx, j.ID, a.task))
		}
	}
	j.opinions.parked = nil
}
