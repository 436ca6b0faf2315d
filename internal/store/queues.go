package store

import "github.com/ostler-fleet/ostler/internal/fleet"

// Queues returns the site's queues.
func Queues(r Reader) ([]fleet.Queue, error) {
	return Select(r, JSONColumn[fleet.Queue], `SELECT spec FROM queues WHERE removed = 0`)
}

// PutQueue adds or replaces a queue.
func (tx *Tx) PutQueue(q fleet.Queue) {
	tx.Exec(`INSERT INTO queues (name, spec) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET spec = excluded.spec, removed = 0`, q.Name, JSON(&q))
}

// DeleteQueue removes a queue, but for its name in history.
func (tx *Tx) DeleteQueue(name string) {
	tx.Exec(`UPDATE queues SET removed = 1 WHERE name = $1`, name)
}
