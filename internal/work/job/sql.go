package job

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

const selectJobs = `SELECT id, seq, user_name, spec, state, cancelling, total, begun, succeeded, failed, cancelled, preempted, again, retried, failed_opinions, stint, adopted,
	ahead, recalled, streamed, category, subcategory, message, submitted_at, started_at, ended_at FROM jobs JOIN job_specs ON job = id`

func fields(j *Job) []any {
	return []any{
		&j.ID, &j.Seq, &j.User, store.JSON(&j.Spec), &j.State, &j.Cancelling,
		&j.Tasks.Total, &j.Tasks.Begun, &j.Tasks.Succeeded, &j.Tasks.Failed, &j.Tasks.Cancelled, &j.Tasks.Preempted, &j.Tasks.Again, &j.Tasks.Retried, &j.FailedOpinions, store.JSON(&j.Stint), store.JSON(&j.Adopted),
		&j.Tasks.Ahead, store.JSON(&j.Recalled), &j.Streamed, &j.Category, &j.Subcategory, &j.Message, store.Time(&j.Submitted), store.Time(&j.Started), store.Time(&j.Ended),
	}
}

func insert(tx *store.Tx, j *Job) {
	var retryOf string
	if j.Spec.Again != nil {
		retryOf = j.Spec.Again.Job
	}
	tx.Exec(`INSERT INTO jobs (id, seq, name, user_name, queue, state, total, submitted_at, stint, title, retry_of) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		j.ID, j.Seq, j.Spec.Name, j.User, j.Spec.Queue, j.State, j.Tasks.Total, j.Submitted, store.JSON(&j.Stint), j.Spec.Title(), retryOf)
	tx.Exec(`INSERT INTO job_specs (job, spec) VALUES ($1, $2)`, j.ID, store.JSON(&j.Spec))
}

func update(tx *store.Tx, j *Job) {
	tx.Exec(`UPDATE jobs SET state = $2, cancelling = $3, begun = $4, succeeded = $5, failed = $6, cancelled = $7,
		category = $8, subcategory = $9, message = $10, started_at = $11, again = $12, retried = $13, failed_opinions = $14, stint = $15, preempted = $16, ahead = $17 WHERE id = $1`,
		j.ID, j.State, j.Cancelling, j.Tasks.Begun, j.Tasks.Succeeded, j.Tasks.Failed, j.Tasks.Cancelled,
		j.Category, j.Subcategory, j.Message, j.Started, j.Tasks.Again, j.Tasks.Retried, j.FailedOpinions, store.JSON(&j.Stint), j.Tasks.Preempted, j.Tasks.Ahead)
	// To name an indexed column is to rewrite its index, so it is set only once.
	if j.State.Ended() {
		tx.Exec(`UPDATE jobs SET ended_at = $2 WHERE id = $1`, j.ID, j.Ended)
	}
}

func unfinished(r store.Reader) ([]Job, error) {
	return store.Select(r, fields, selectJobs+` WHERE ended_at = 0`)
}

// Get returns the job with the given id.
func Get(r store.Reader, id string) (Job, error) {
	j, found, err := store.First(r, fields, selectJobs+` WHERE id = $1`, id)
	if err == nil && !found {
		err = errNoJob(id)
	}
	return j, err
}

// A Failure counts a job's failed runs that have one label.
type Failure struct {
	Category, Subcategory, Hint string
	Blame                       fleet.Blame
	Runs, Tasks                 int
	Nodes                       int    // that they were on; a step's runner does not count
	Node                        string // one of those
	Task                        int    // the lowest of their tasks
	Run, Message                string // that task's latest such
}

// Failures sums up the failed runs of a job's last tasks, up to limit, the most frequent label first.
func Failures(r store.Reader, id string, limit int) ([]Failure, error) {
	return store.Select(r, func(f *Failure) []any {
		return []any{&f.Category, &f.Subcategory, &f.Hint, &f.Blame, &f.Runs, &f.Tasks, &f.Nodes, &f.Node, &f.Task, &f.Run, &f.Message}
	}, `SELECT g.category, g.subcategory, g.hint, g.blame, n, tasks, nodes, one_node, example, id, message
		FROM (SELECT category, subcategory, hint, blame, COUNT(*) AS n, COUNT(DISTINCT task) AS tasks, COUNT(DISTINCT CASE WHEN step = '' THEN node END) AS nodes,
			MIN(CASE WHEN step = '' THEN node ELSE '' END) AS one_node, MIN(task) AS example
			FROM (SELECT category, subcategory, hint, blame, task, step, node FROM runs WHERE work = $1 AND state = 'failed' ORDER BY task DESC, attempt DESC LIMIT $2) AS latest
			GROUP BY category, subcategory, hint, blame) AS g
		JOIN runs ON id = (SELECT id FROM runs e WHERE work = $1 AND task = example AND state = 'failed'
			AND e.category = g.category AND e.subcategory = g.subcategory AND e.blame = g.blame ORDER BY attempt DESC LIMIT 1)
		ORDER BY tasks DESC, example`, id, limit)
}

// doubtedNodes returns the nodes of a job's failures that no rule or verdict has settled.
func doubtedNodes(r store.Reader, id string) ([]string, error) {
	return store.Select(r, store.Column[string], `SELECT DISTINCT node FROM runs WHERE work = $1 AND state = 'failed' AND blamed_by NOT IN ($2, $3)`,
		id, fleet.ByRule, fleet.ByVerdict)
}

// maxReopened bounds how many of one node's failures a job takes up again in one commit. It is the most slots that a node has.
const maxReopened = 1024

// failuresOn returns the latest of a job's runs that failed on a node, and that were assigned at or after a time. Each has only its id, task and node.
func failuresOn(r store.Reader, id, node string, since time.Time) ([]fleet.Run, error) {
	return store.Select(r, func(run *fleet.Run) []any { return []any{&run.ID, &run.Task, &run.Node} },
		`SELECT id, task, node FROM runs WHERE work = $1 AND state = 'failed' AND node || '' = $2 AND assigned_at >= $3 ORDER BY assigned_at DESC LIMIT $4`, id, node, since, maxReopened)
}

// attemptsOf returns a job's tasks that succeeded, in order, and its highest attempt.
func attemptsOf(r store.Reader, id string) (succeeded []int, attempts int, err error) {
	succeeded, err = store.Select(r, store.Column[int], `SELECT task FROM runs WHERE work = $1 AND state = 'succeeded' AND step = '' ORDER BY task`, id)
	if err == nil {
		attempts, _, err = store.First(r, store.Column[int], `SELECT COALESCE(MAX(attempt), 0) FROM runs WHERE work = $1`, id)
	}
	return succeeded, attempts, err
}

// Prune removes about limit rows of the jobs that ended before the cutoff, and reports whether there may be more.
func Prune(tx *store.Tx, cutoff time.Time, limit int) (more bool, err error) {
	ids, err := store.Select(tx, store.Column[string], `SELECT id FROM jobs WHERE ended_at > 0 AND ended_at < $1 ORDER BY ended_at LIMIT $2`, cutoff, limit)
	for _, id := range ids {
		if limit -= tx.DeleteRuns(id, limit); limit == 0 {
			return true, nil
		}
		tx.Exec(`DELETE FROM jobs WHERE id = $1`, id)
	}
	return len(ids) > 0, err
}
