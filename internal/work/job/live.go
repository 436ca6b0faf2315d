package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A book holds the unfinished jobs. It is this kind's control.Kind.
type book struct {
	jobs     map[string]*liveJob
	changed  map[*liveJob]struct{} // in this commit
	recalled map[*liveJob]struct{} // those whose recalled tasks have
	// closing are the jobs whose tasks have all ended, and that a verdict could still give one back to.
	closing map[*liveJob]struct{}
	running map[fleet.Workload]map[*fleet.Run]struct{}
	// lastJob is the id of the newest job, and lastArrival is when that was submitted.
	lastJob     string
	lastArrival time.Time
	// lastOverlap is when a job last came close behind one that had not ended.
	lastOverlap time.Time
	held        map[*liveJob]struct{} // since a restore
}

// A liveJob is an unfinished job. It waits in the queue while it has tasks to begin.
type liveJob struct {
	Job
	book     *book
	workload fleet.Workload
	queued   Tasks
	runs     map[*fleet.Run]struct{}

	again    map[int]*again // by task
	opinions opinions
	streak   failureStreak

	forerunners []string // the jobs that it still waits for
	followers   []*liveJob
	released    time.Time // when the last of those succeeded, if that was since the server started

	// inStream is set if the job came close behind another, from a submitter that was not waiting for that one.
	inStream     bool
	closingSince time.Time
	doubted      []string // while it is closing, the nodes that may yet be blamed for its failures
}

func bookOf(s *control.State) *book { return s.Kind(Kind).(*book) }

// Load is this kind's control.Loader.
func Load(r store.Reader, s *control.State) (control.Kind, error) {
	jobs, err := unfinished(r)
	if err != nil {
		return nil, err
	}
	b := &book{jobs: make(map[string]*liveJob), changed: make(map[*liveJob]struct{}), closing: make(map[*liveJob]struct{}),
		running: make(map[fleet.Workload]map[*fleet.Run]struct{}), held: make(map[*liveJob]struct{}), recalled: make(map[*liveJob]struct{})}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, record := range jobs {
		if j := b.open(s, record); j.Tasks.Done() {
			s.At(time.Time{}, j.settle)
		}
	}
	for run := range s.OpenRuns() {
		if run.Kind == Kind && run.Operation == "" {
			b.jobs[run.Work].track(run)
		}
	}
	return b, b.loadAgain(r, s)
}

func (b *book) open(s *control.State, record Job) *liveJob {
	j := &liveJob{Job: record, book: b, workload: workload(record.User, record.Spec.program()), runs: make(map[*fleet.Run]struct{}), again: make(map[int]*again)}
	inTurn := j.Spec.tasks()
	if j.Adopted != nil {
		inTurn = inTurn.Without(j.Adopted)
	}
	j.queued = slices.Clone(inTurn.Skip(j.Tasks.Begun + len(j.Recalled) - len(j.Adopted)))
	b.noteArrival(j)
	b.jobs[j.ID] = j
	if s.Distrusted(Kind, j.ID) {
		b.held[j] = struct{}{}
	}
	j.awaitOthers()
	j.enqueue(s)
	return j
}

func (j *liveJob) enqueue(s *control.State) {
	switch {
	case len(j.forerunners) > 0:
	case j.Stint != nil:
		// The time was worked out by a clock that may have been ahead.
		s.At(slices.MinFunc([]time.Time{j.Stint.NotBefore, s.Loaded().Add(longestBackOff)}, time.Time.Compare), j.askForNodes)
	case j.Waiting() > 0:
		s.Enqueue(j.Spec.shape(j.Spec.Request, false), j.Seq, j)
	}
}

// Waiting implements control.Waiter.
func (j *liveJob) Waiting() int {
	if j.held() {
		return 0
	}
	return j.Tasks.Total - j.Tasks.Begun
}

// Demand implements control.Waiter. On a site that retries nothing, no work is
// safer than any other, and a node on probation must be given some.
func (j *liveJob) Demand(s *control.State) place.Demand {
	d := j.Spec.demand(j.Spec.Request)
	d.Claim, d.Work, d.Final, d.Unpaced = j.ID, j.workload, j.Spec.NoRetry && s.Site().Retry.Enabled, j.failsEverywhere()
	d.Ahead = j.mayGoAhead(s)
	d.Solitary = j.solitary()
	return d
}

// Next implements control.Waiter.
func (j *liveJob) Next(tx *control.Tx, _ *control.Node) *fleet.Run {
	tx.CountWait(j.Spec.Queue, j.due())
	j.begin(tx)
	return j.track(&fleet.Run{Kind: Kind, Work: j.ID, Task: j.nextTask(), Attempt: j.Spec.firstAttempt(), Request: j.Spec.Request})
}

// begin counts one more task as begun.
func (j *liveJob) begin(tx *control.Tx) {
	j.Tasks.Begun++
	if j.State == fleet.Queued {
		j.State, j.Started = fleet.Running, tx.Now
		tx.Publish(Topic(j.ID))
	}
	j.settle(tx)
}

func (j *liveJob) track(run *fleet.Run) *fleet.Run {
	if j.book.running[j.workload] == nil {
		j.book.running[j.workload] = make(map[*fleet.Run]struct{})
	}
	run.Queue, run.Class = j.Spec.Queue, j.Spec.Class
	j.runs[run], j.book.running[j.workload][run] = struct{}{}, struct{}{}
	if run.Cause == fleet.SecondOpinion {
		j.opinions.asked++
	}
	return run
}

func (j *liveJob) untrack(run *fleet.Run) {
	delete(j.runs, run)
	if delete(j.book.running[j.workload], run); len(j.book.running[j.workload]) == 0 {
		delete(j.book.running, j.workload)
	}
}

// Launch implements control.Tasker.
func (b *book) Launch(s *control.State, run *fleet.Run) fleet.Launch {
	return b.jobs[run.Work].launch(run, s.Site().Retry.Patience)
}

// Workload implements control.Tasker.
func (b *book) Workload(run *fleet.Run) (fleet.Workload, time.Time) {
	j := b.jobs[run.Work]
	return j.workload, j.Submitted
}

// Ended implements control.Tasker.
func (b *book) Ended(tx *control.Tx, run *fleet.Run) {
	j := b.jobs[run.Work]
	j.untrack(run)
	j.hear(run)
	switch {
	case run.State == fleet.Succeeded:
		j.streak = failureStreak{}
		if j.Tasks.Succeeded++; run.Cause != "" {
			j.Tasks.Retried++
		}
	case run.State == fleet.Cancelled:
		j.Tasks.Cancelled++
	case outcomeLost(run) && !j.Spec.Found:
		j.loseOutcome(tx, run)
	default:
		j.follow(tx, run)
	}
	j.askOpinions(tx)
	j.settle(tx)
}

// Flush implements control.Tasker.
func (b *book) Flush(tx *control.Tx) {
	b.trustBorneOut(tx)
	for j := range b.closing {
		j.close(tx)
	}
	for j := range b.changed {
		j.Tasks.Ahead = tx.Ahead(j.ID)
		update(tx.SQL, &j.Job)
	}
	clear(b.changed)
	b.writeRecalled(tx)
}
