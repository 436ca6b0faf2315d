package job

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A book holds the unfinished jobs. It is this kind's control.Kind.
type book struct {
	jobs    map[string]*liveJob
	changed map[*liveJob]struct{} // in this commit
}

// A liveJob is an unfinished job. It waits in the queue while it has tasks to begin.
type liveJob struct {
	Job
	book   *book
	queued Tasks
	runs   map[*fleet.Run]struct{}
}

func bookOf(s *control.State) *book { return s.Kind(Kind).(*book) }

// Load is this kind's control.Loader.
func Load(r store.Reader, s *control.State) (control.Kind, error) {
	jobs, err := unfinished(r)
	if err != nil {
		return nil, err
	}
	b := &book{jobs: make(map[string]*liveJob), changed: make(map[*liveJob]struct{})}
	for _, j := range jobs {
		b.open(s, j)
	}
	for run := range s.OpenRuns() {
		if run.Kind == Kind {
			b.jobs[run.Work].runs[run] = struct{}{}
		}
	}
	return b, nil
}

func (b *book) open(s *control.State, record Job) *liveJob {
	j := &liveJob{Job: record, book: b, runs: make(map[*fleet.Run]struct{})}
	j.queued = slices.Clone(j.Spec.tasks().Skip(j.Tasks.Begun))
	b.jobs[j.ID] = j
	if j.Waiting() > 0 {
		s.Enqueue(control.Shape{Priority: j.Spec.Priority, Demand: j.Spec.demand()}, j.Seq, j)
	}
	return j
}

func (s *Spec) demand() place.Demand { return place.Demand{Request: s.Request} }

// Waiting implements control.Waiter.
func (j *liveJob) Waiting() int { return j.Tasks.Queued() }

// Next implements control.Waiter.
func (j *liveJob) Next(tx *control.Tx) *fleet.Run {
	run := &fleet.Run{Kind: Kind, Work: j.ID, Task: j.queued.pop(), Attempt: j.Spec.firstAttempt(), Request: j.Spec.Request}
	j.runs[run] = struct{}{}
	j.Tasks.Begun++
	if j.State == fleet.Queued {
		j.State, j.Started = fleet.Running, tx.Now
		tx.Publish(Topic(j.ID))
	}
	j.settle(tx)
	return run
}

// Launch implements control.Kind.
func (b *book) Launch(run *fleet.Run) fleet.Launch { return b.jobs[run.Work].launch(run) }

// Ended implements control.Kind.
func (b *book) Ended(tx *control.Tx, run *fleet.Run) {
	j := b.jobs[run.Work]
	delete(j.runs, run)
	switch run.State {
	case fleet.Succeeded:
		j.Tasks.Succeeded++
	case fleet.Cancelled:
		j.Tasks.Cancelled++
	default:
		j.Tasks.Failed++
		j.Category, j.Subcategory, j.Message = run.Label.Category, run.Label.Subcategory, run.Message
	}
	j.settle(tx)
}

// settle must follow any change to a job. It ends the job if its tasks have all ended.
func (j *liveJob) settle(tx *control.Tx) {
	state, ended := j.finalState()
	if !ended {
		j.book.changed[j] = struct{}{}
		return
	}
	j.State, j.Ended, j.Cancelling = state, tx.Now, false
	// From here on it is only in SQL, even for the rest of this commit.
	update(tx.SQL, &j.Job)
	delete(j.book.jobs, j.ID)
	delete(j.book.changed, j)
	tx.Publish(Topic(j.ID))
	tx.Emit(fleet.Event{Kind: "job." + string(state), Work: j.ID, Message: j.Tasks.tally(), Category: j.Category, Subcategory: j.Subcategory})
}

// Flush implements control.Kind.
func (b *book) Flush(tx *control.Tx) {
	for j := range b.changed {
		update(tx.SQL, &j.Job)
	}
	clear(b.changed)
}

// Why says why some of a job's tasks wait, or "" if none does.
func Why(j Job, nodes []place.Node) string {
	if j.Tasks.Queued() == 0 {
		return ""
	}
	return place.Explain(j.Spec.demand(), nodes)
}
