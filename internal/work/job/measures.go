package job

import (
	"cmp"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

// A Backlog is the unfinished work of one queue.
type Backlog struct {
	Jobs            int
	Queued, Running int           // tasks
	Oldest          time.Duration // the longest that any has been waiting
}

// Backlogs returns every queue's, by name.
func Backlogs(s *control.State, now time.Time) map[string]Backlog {
	all := make(map[string]Backlog)
	for _, q := range s.Queues() {
		all[q.Name] = Backlog{}
	}
	for _, j := range bookOf(s).jobs {
		b := all[j.Spec.Queue]
		all[j.Spec.Queue] = Backlog{b.Jobs + 1, b.Queued + j.Tasks.Queued(), b.Running + j.Tasks.Running(), max(b.Oldest, j.longestWait(now))}
	}
	return all
}

// due returns since when the job's tasks could have begun. A back-off is no wait for a node.
func (j *liveJob) due() time.Time {
	if j.Stint != nil && j.Stint.NotBefore.After(j.Submitted) {
		return j.Stint.NotBefore
	}
	return cmp.Or(j.released, j.Submitted)
}

func (j *liveJob) longestWait(now time.Time) (longest time.Duration) {
	if j.Tasks.Begun < j.Tasks.Total && len(j.forerunners) == 0 {
		return now.Sub(j.due()) // no retry can be older
	}
	for _, a := range j.again {
		longest = max(longest, now.Sub(a.notBefore))
	}
	return longest
}

// QueueOf implements control.Queuer.
func (b *book) QueueOf(run *fleet.Run) string { return b.jobs[run.Work].Spec.Queue }

// decisions name the causes of a further attempt as metrics do.
var decisions = map[fleet.Cause]string{
	fleet.ByPolicy: "retry", fleet.AfterLoss: "lost", fleet.SecondOpinion: "second_opinion", fleet.GivenBack: "given_back", fleet.StartupRetry: "startup", afterRestore: "outcome_lost",
}

// countDecision notes what follows a task's last run.
func (j *liveJob) countDecision(tx *control.Tx, last *fleet.Run, plan retry.Plan) {
	d := control.RetryDecision{Queue: j.Spec.Queue}
	switch {
	case plan.Cause != "":
		d.Decision = decisions[plan.Cause]
	case plan.Denial != "":
		d.Decision = string(plan.Denial)
	case !j.mayRetry(tx.State):
		d.Decision = "fail_disabled"
	case last.Returned != "":
		d.Decision = "fail_startup"
	default:
		d.Decision = "fail_no_policy"
	}
	if j.Spec.Policy != nil {
		d.Policy = j.Spec.Policy.Name
	}
	if n := tx.Machine(last); n != nil {
		d.Class = n.ResourceClass
	}
	tx.CountDecision(d)
}
