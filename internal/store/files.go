package store

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// NoteInput records that a user has sent an input.
func (tx *Tx) NoteInput(sum, by string, at time.Time) {
	tx.Exec(`INSERT INTO inputs (sum, sent_by, sent_at) VALUES ($1, $2, $3) ON CONFLICT (sum, sent_by) DO UPDATE SET sent_at = excluded.sent_at`, sum, by, at)
}

// MayUseInput reports whether the server has an input, and a user has sent it, has a job with it, or is an admin.
func MayUseInput(r Reader, sum, user string, now time.Time) (bool, error) {
	_, found, err := First(r, Column[string], `SELECT sum FROM inputs WHERE sum = $1 AND (sent_by = $2
		OR EXISTS (SELECT 1 FROM tokens WHERE name = $2 AND role = $3 AND (expires_at = 0 OR expires_at > $4))
		OR EXISTS (SELECT 1 FROM job_inputs JOIN jobs ON id = job WHERE job_inputs.sum = $1 AND user_name = $2)) LIMIT 1`, sum, user, fleet.RoleAdmin, now)
	return found, err
}

// NeedInput keeps an input for as long as a job is on record.
func (tx *Tx) NeedInput(job, sum string) {
	tx.Exec(`INSERT INTO job_inputs (job, sum) VALUES ($1, $2)`, job, sum)
}

// InputOf returns the checksum of a job's input.
func InputOf(r Reader, job string) (string, bool, error) {
	return First(r, Column[string], `SELECT sum FROM job_inputs WHERE job = $1`, job)
}

// NoteOutputs records that a run's files have arrived. The first that do stand.
func (tx *Tx) NoteOutputs(run, sum string, at time.Time) {
	tx.Exec(`INSERT INTO outputs (run, sum, sent_at) VALUES ($1, $2, $3) ON CONFLICT (run) DO NOTHING`, run, sum, at)
}

// OutputsOf returns the checksum of what a run has kept.
func OutputsOf(r Reader, run string) (string, bool, error) {
	return First(r, Column[string], `SELECT sum FROM outputs WHERE run = $1`, run)
}

// OrphanedOutputs returns up to limit of the runs that are not on record, and whose files came before a time.
func OrphanedOutputs(r Reader, before time.Time, limit int) ([]string, error) {
	return Select(r, Column[string], `SELECT run FROM outputs WHERE sent_at < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = run) LIMIT $2`, before, limit)
}

// ForgetFiles forgets some runs' files, and the inputs that were sent before a time and that no job has.
func (tx *Tx) ForgetFiles(runs []string, inputsBefore time.Time) {
	for _, run := range runs {
		tx.Exec(`DELETE FROM outputs WHERE run = $1`, run)
	}
	tx.Exec(`DELETE FROM inputs WHERE sent_at < $1 AND NOT EXISTS (SELECT 1 FROM job_inputs WHERE job_inputs.sum = inputs.sum)`, inputsBefore)
}

// NeededFiles returns the checksums of all inputs and outputs that are on record.
func NeededFiles(r Reader) ([]string, error) {
	return Select(r, Column[string], `SELECT sum FROM inputs UNION ALL SELECT sum FROM outputs`)
}
