package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/store"
)

func save(tx *store.Tx, r *Report, newNodes []string) {
	tx.Exec(`INSERT INTO reports (seq, batch, job, status, report, posted_at, updated_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (seq) DO UPDATE SET status = excluded.status, report = excluded.report, updated_at = excluded.updated_at`,
		r.Seq, r.Batch, r.Job, string(r.Status), store.JSON(r), r.Posted, r.Updated)
	for _, name := range newNodes {
		tx.Exec(`INSERT INTO reported_nodes (node, report) VALUES ($1, $2)`, name, r.Seq)
	}
}

// Find returns what has been reported of a job.
func Find(r store.Reader, batch, job string) (Report, bool, error) {
	if !isName(batch) || !isName(job) { // the database may refuse even to look for it
		return Report{}, false, nil
	}
	return store.First(r, store.JSONColumn[Report], `SELECT report FROM reports WHERE batch = $1 AND job = $2`, batch, job)
}

// A Filter picks a page of reports.
type Filter struct {
	Node, Batch  string
	Status       Status
	Limit, After int // a Limit of 0 is none
}

// List returns reports, the last to be first heard of first.
func List(r store.Reader, f Filter) ([]Report, error) {
	var where store.Where
	if f.Node != "" {
		where.And("seq IN (SELECT report FROM reported_nodes WHERE node = ?)", f.Node)
	}
	where.Equal("batch", f.Batch)
	where.Equal("status", string(f.Status))
	query := fmt.Sprintf("SELECT report FROM reports%s ORDER BY seq DESC", &where)
	if f.Limit > 0 {
		query += fmt.Sprintf(" LIMIT %d OFFSET %d", f.Limit, f.After)
	}
	return store.Select(r, store.JSONColumn[Report], query, where.Args...)
}

// FailedFor reports whether one of a user's jobs has failed on a node since a time.
func FailedFor(r store.Reader, user, node string, since time.Time) (bool, error) {
	recent, err := store.Select(r, store.JSONColumn[Report], `SELECT report FROM reports
		WHERE seq IN (SELECT report FROM reported_nodes WHERE node = $1) AND updated_at >= $2`, node, since)
	if err != nil {
		return false, err
	}
	// The run's end counts, since to report an old job again would renew the report.
	for _, job := range slices.DeleteFunc(recent, func(job Report) bool { return job.Reporter != user || !job.Failed() }) {
		if run, found, err := store.Run(r, job.Run); err != nil || found && !run.Ended.Before(since) {
			return err == nil, err
		}
	}
	return false, nil
}

// A Tally is how many of a node's jobs have one status.
type Tally struct {
	Node   string
	Status Status
	Jobs   int
}

// Tallies counts the jobs that were first heard of since a time, on one node or with "" on each.
func Tallies(r store.Reader, node string, since time.Time) ([]Tally, error) {
	var where store.Where
	where.And("posted_at >= ?", since)
	where.Equal("node", node)
	return store.Select(r, func(t *Tally) []any { return []any{&t.Node, &t.Status, &t.Jobs} },
		`SELECT node, status, COUNT(*) FROM reported_nodes JOIN reports ON reports.seq = reported_nodes.report`+where.String()+` GROUP BY node, status`, where.Args...)
}

// Prune removes up to limit of the reports and of their runs from before a time, and reports whether there may be more.
func Prune(tx *store.Tx, before time.Time, limit int) bool {
	reports := tx.Exec(`DELETE FROM reports WHERE seq IN (SELECT seq FROM reports WHERE updated_at < $1 LIMIT $2)`, before, limit)
	runs := tx.Exec(`DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE kind = 'report' AND ended_at < $1 LIMIT $2)`, before, limit)
	return max(reports, runs) == int64(limit)
}
