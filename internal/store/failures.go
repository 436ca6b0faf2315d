package store

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// FailurePeriod is the stretch of time for which failures are counted together. It is a stored format.
const FailurePeriod = 5 * time.Minute

func periodOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro() / FailurePeriod.Microseconds()
}

// recount moves a failed run to the count for its label. It must come before the run's row is changed.
func (tx *Tx) recount(r *fleet.Run) {
	tx.Exec(`UPDATE failure_counts SET runs = runs - 1
		WHERE (period, category, blame) = (SELECT ended_at / $2, category, blame FROM runs WHERE id = $1 AND state = 'failed')`, r.ID, FailurePeriod.Microseconds())
	tx.Exec(`INSERT INTO failure_counts (period, category, blame, runs) VALUES ($1, $2, $3, 1)
		ON CONFLICT (period, category, blame) DO UPDATE SET runs = failure_counts.runs + 1`, periodOf(r.Ended), r.Label.Category, r.Label.Blame)
}

// A FailureCount is how many runs failed in one step of time, with one category and blame.
type FailureCount struct {
	Step     int
	Category string
	Blame    fleet.Blame
	Runs     int
}

// FailureCounts returns the counts since a time, in steps from it. Both are multiples of FailurePeriod.
func FailureCounts(r Reader, from time.Time, step time.Duration) ([]FailureCount, error) {
	return Select(r, func(c *FailureCount) []any { return []any{&c.Step, &c.Category, &c.Blame, &c.Runs} },
		`SELECT step, category, blame, CAST(SUM(runs) AS BIGINT) FROM (SELECT (period - $1) / $2 AS step, category, blame, runs FROM failure_counts WHERE period >= $1 AND runs > 0) AS counts
		GROUP BY step, category, blame ORDER BY step, category, blame`, periodOf(from), int64(step/FailurePeriod))
}

// DeleteFailureCounts removes the counts for the periods that ended before a time.
func (tx *Tx) DeleteFailureCounts(cutoff time.Time) {
	tx.Exec(`DELETE FROM failure_counts WHERE period < $1`, periodOf(cutoff))
}
