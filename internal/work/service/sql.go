package service

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

func undeleted(r store.Reader) ([]Service, error) {
	return store.Select(r, func(s *Service) []any { return []any{store.JSON(s), store.JSON(&s.Specs)} },
		`SELECT s.service, specs FROM services s JOIN service_specs p ON p.service = s.id WHERE deleted_at = 0`)
}

func insert(tx *store.Tx, s *Service) {
	tx.Exec(`INSERT INTO services (id, name, owner, service, deleted_at) VALUES ($1, $2, $3, '{}', 0)`, s.ID, s.Name, s.Owner)
	tx.Exec(`INSERT INTO service_specs (service, specs) VALUES ($1, '{}')`, s.ID)
}

// save writes what has changed. Most reviews change nothing.
func (l *live) save(tx *store.Tx) {
	if forgot := l.forgetSpecs(); forgot || l.newSpecs {
		l.newSpecs = false
		tx.Exec(`UPDATE service_specs SET specs = $2 WHERE service = $1`, l.ID, store.JSON(&l.Specs))
	}
	if now := digest(l.Service); now != l.saved {
		l.saved = now
		tx.Exec(`UPDATE services SET service = $2 WHERE id = $1`, l.ID, store.JSON(l.Service))
	}
}

// markDeleted keeps the row, which says whose its runs' output is.
func markDeleted(tx *store.Tx, id string, now time.Time) {
	tx.Exec(`UPDATE services SET service = '{}', deleted_at = $2 WHERE id = $1`, id, now)
	tx.Exec(`DELETE FROM service_specs WHERE service = $1`, id)
}

// AuthoriseOutput refuses anyone but admins and the owner of an instance's service.
func AuthoriseOutput(r store.Reader, user fleet.User, run fleet.Run) error {
	owner, _, err := store.First(r, store.Column[string], `SELECT owner FROM services WHERE id = $1`, run.Work)
	if err != nil {
		return err
	}
	return user.Authorise("read the output of", "service "+run.Instance.Service, owner)
}

// Prune removes up to limit runs that ended before the cutoff, and then the
// services that were deleted before it. It reports whether there may be more.
func Prune(tx *store.Tx, cutoff time.Time, limit int) bool {
	if int(tx.Exec(`DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE work IN (SELECT id FROM services)
		AND state <> 'running' AND unsettled = 0 AND ended_at < $1 LIMIT $2)`, cutoff, limit)) == limit {
		return true
	}
	tx.Exec(`DELETE FROM services WHERE deleted_at > 0 AND deleted_at < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE work = services.id)`, cutoff)
	return false
}
