package store

import (
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// bornDigits of a later epoch's id say when it began. A site's first has a plain id.
const bornDigits = 12

func newEpoch(after string, now time.Time) string {
	return fmt.Sprintf("%0*x%s", bornDigits, max(now.UnixMilli(), born(after)+1), NewID())
}

func born(epoch string) (millis int64) {
	if len(epoch) > len(NewID()) {
		_, _ = fmt.Sscanf(epoch[:bornDigits], "%x", &millis) // any other id counts as a first epoch's
	}
	return millis
}

// A RestoreMode is the record that a site is in restore mode.
type RestoreMode struct {
	Since time.Time
	Cause string
	// Pending is set until a server has marked what it distrusts.
	Pending bool
}

// ReadRestoreMode returns nil outside restore mode.
func ReadRestoreMode(r Reader) (*RestoreMode, error) {
	mode, found, err := First(r, func(m *RestoreMode) []any { return []any{Time(&m.Since), &m.Cause, &m.Pending} }, `SELECT since, cause, pending FROM restore_mode`)
	if !found {
		return nil, err
	}
	return &mode, nil
}

// SetRestoreMode records the mode, or with nil its end.
func (tx *Tx) SetRestoreMode(m *RestoreMode) {
	tx.Exec(`DELETE FROM restore_mode`)
	if m != nil {
		tx.Exec(`INSERT INTO restore_mode (single, since, cause, pending) VALUES (1, $1, $2, $3)`, m.Since, m.Cause, m.Pending)
	}
}

// BeginEpoch ends the epoch of a stamp, if its term still stands, and returns the stamp
// in the next. Terms and commits count on, so the terms of all epochs make one line.
func (tx *Tx) BeginEpoch(old fleet.Stamp, now time.Time) fleet.Stamp {
	s := old
	s.Epoch, s.Term, s.TermID = newEpoch(old.Epoch, now), old.Term+1, NewID()
	if tx.Exec(`UPDATE site SET epoch = $1, term = $2 WHERE epoch = $3 AND term = $4`, s.Epoch, s.Term, old.Epoch, old.Term) != 1 && tx.err == nil {
		tx.err = ErrDeposed
	}
	tx.Exec(`INSERT INTO terms (id, epoch, term, after_commit) VALUES ($1, $2, $3, $4)`, s.TermID, s.Epoch, s.Term, s.Commit)
	return s
}

// Lacks reports whether a commit of this site shows the database to be an older
// copy. What an earlier epoch lost does not: that loss is why the epoch ended.
func Lacks(r Reader, s fleet.Stamp) (bool, error) {
	head, err := ReadHead(r)
	if err != nil || s.Site != head.Stamp.Site {
		return false, err
	}
	if s.Epoch != head.Stamp.Epoch {
		return born(s.Epoch) > 0 && born(s.Epoch) >= born(head.Stamp.Epoch), nil
	}
	last, known, err := First(r, Column[int64], `SELECT COALESCE(
			(SELECT after_commit FROM terms n WHERE n.epoch = t.epoch AND n.term = t.term + 1),
			(SELECT last_commit FROM site))
		FROM terms t WHERE id = $1`, s.TermID)
	return !known || s.Commit > last, err
}

// A Mark says that one record is distrusted.
type Mark struct{ Kind, ID, Note string }

// Marks returns them all.
func Marks(r Reader) ([]Mark, error) {
	return Select(r, func(m *Mark) []any { return []any{&m.Kind, &m.ID, &m.Note} }, `SELECT kind, id, note FROM distrusted`)
}

// AddMark records a mark that is not there.
func (tx *Tx) AddMark(m Mark) {
	tx.Exec(`INSERT INTO distrusted (kind, id, note) VALUES ($1, $2, $3)`, m.Kind, m.ID, m.Note)
}

// DeleteMark removes a mark.
func (tx *Tx) DeleteMark(kind, id string) {
	tx.Exec(`DELETE FROM distrusted WHERE kind = $1 AND id = $2`, kind, id)
}
