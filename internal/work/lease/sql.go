package lease

import (
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

func save(tx *control.Tx, l *Lease) {
	tx.SQL.Exec(`INSERT INTO leases (id, seq, owner, lease, ended_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET lease = excluded.lease, ended_at = excluded.ended_at`, l.ID, l.Seq, l.Owner, store.JSON(l), l.Ended)
	tx.Publish(Topic(l.ID))
}

// Find returns the one lease whose id starts with ref.
func Find(r store.Reader, ref string) (Lease, error) {
	var where store.Where
	where.Prefix("id", ref)
	leases, err := store.Select(r, store.JSONColumn[Lease], `SELECT lease FROM leases`+where.String()+` LIMIT 2`, where.Args...)
	switch {
	case err != nil:
		return Lease{}, err
	case len(leases) == 0:
		return Lease{}, fleet.Refuse(fleet.NotFound, "no lease has the id %.80q", ref).Try("leases go by id, not by node; see them with: ostler lease list")
	case len(leases) > 1:
		return Lease{}, fleet.Refuse(fleet.Conflict, "%q starts the ids of several leases", ref).Try("give more of the id")
	}
	return leases[0], nil
}

// A Filter picks a page of leases.
type Filter struct {
	Owner  string
	Ended  bool  // include those that have
	Before int64 // a Seq, or 0 to start from the newest
	Limit  int
}

// List returns a page of leases, newest first.
func List(r store.Reader, f Filter) ([]Lease, error) {
	var where store.Where
	where.Equal("owner", f.Owner)
	if !f.Ended {
		where.And("ended_at = 0")
	}
	if f.Before > 0 {
		where.And("seq < ?", f.Before)
	}
	return store.Select(r, store.JSONColumn[Lease], fmt.Sprintf("SELECT lease FROM leases%s ORDER BY seq DESC LIMIT %d", &where, f.Limit), where.Args...)
}

// Prune removes up to limit leases that ended before the cutoff, and reports whether there may be more.
func Prune(tx *store.Tx, cutoff time.Time, limit int) bool {
	return tx.Exec(`DELETE FROM leases WHERE id IN (SELECT id FROM leases WHERE ended_at > 0 AND ended_at < $1 LIMIT $2)`, cutoff, limit) == int64(limit)
}
