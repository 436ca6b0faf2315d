package store

import (
	"crypto/rand"
	"encoding/hex"
	"errors"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// ErrDeposed reports that another server has taken a newer term on the database.
var ErrDeposed = errors.New("another server has taken over the database")

// NewID returns a random id. Its 64 bits make a clash unlikely among a hundred
// million runs, and a clash only fails a commit, which is then tried again.
func NewID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return hex.EncodeToString(b[:])
}

// A Head is where a site's history ends.
type Head struct {
	Stamp     fleet.Stamp
	LastEvent int64
}

// ReadHead returns the site's head.
func ReadHead(r Reader) (Head, error) {
	head, found, err := First(r, func(h *Head) []any {
		return []any{&h.Stamp.Site, &h.Stamp.Epoch, &h.Stamp.Term, &h.Stamp.TermID, &h.Stamp.Commit, &h.LastEvent}
	}, `SELECT site.id, epoch, term, terms.id, last_commit, last_event FROM site JOIN terms USING (epoch, term)`)
	if err == nil && !found {
		err = errors.New("the database has no site")
	}
	return head, err
}

const recordTerm = `INSERT INTO terms (id, epoch, term, after_commit) SELECT $1, epoch, term, last_commit FROM site`

// TakeTerm begins a new term, and in an empty database a new site. Whoever had
// the term before can commit nothing more.
func (db *DB) TakeTerm() (fleet.Stamp, error) {
	tx := db.Begin()
	defer tx.Rollback()
	tx.Exec(`INSERT INTO site (single, id, epoch, term, last_commit, last_event) VALUES (1, $1, $2, 1, 0, 0)
		ON CONFLICT (single) DO UPDATE SET term = site.term + 1`, NewID(), NewID())
	tx.Exec(recordTerm, NewID())
	head, err := ReadHead(tx)
	if err != nil {
		return fleet.Stamp{}, err
	}
	return head.Stamp, tx.Commit()
}

// AwaitCommit returns once the fate of a commit whose answer was lost is sealed. Its
// COMMIT may still be on its way, or under way, and a read would not see it.
func (db *DB) AwaitCommit() error {
	tx := db.Begin()
	defer tx.Rollback()
	_, err := Select(tx, Column[int64], db.dialect.await)
	tx.Fail(err)
	return tx.Commit()
}

// CheckTerm spoils a transaction that writes nothing, unless the stamp's term still stands.
func (tx *Tx) CheckTerm(s fleet.Stamp) {
	_, stands, err := First(tx, Column[int64], `SELECT term FROM site WHERE epoch = $1 AND term = $2`, s.Epoch, s.Term)
	if tx.Fail(err); tx.err == nil && !stands {
		tx.err = ErrDeposed
	}
}

// CommitAs moves the site's head and commits, if the head's term still stands and
// the database has the commit before it, which a failover of its own may have lost.
func (tx *Tx) CommitAs(head Head) error {
	changed := tx.Exec(`UPDATE site SET last_commit = $1, last_event = $2 WHERE epoch = $3 AND term = $4 AND last_commit = $5`,
		head.Stamp.Commit, head.LastEvent, head.Stamp.Epoch, head.Stamp.Term, head.Stamp.Commit-1)
	if tx.err == nil && changed != 1 {
		tx.err = ErrDeposed
	}
	tx.sent = tx.err == nil
	return tx.Commit()
}

// Sent reports whether CommitAs got as far as to ask for the commit.
func (tx *Tx) Sent() bool { return tx.sent }

// Setting returns a named value, or nil if it has never been set.
func Setting(r Reader, name string) ([]byte, error) {
	value, _, err := First(r, Column[[]byte], `SELECT value FROM settings WHERE name = $1`, name)
	return value, err
}

// SetSetting stores a named value.
func (tx *Tx) SetSetting(name string, value []byte) {
	tx.Exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, value)
}
