package store

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Session lets a browser act as a token. A link is one that has yet to be exchanged for the real thing.
type Session struct {
	Hash    string
	IsLink  bool
	Expires time.Time
}

// AddSession stores a session of the token that has the given id.
func (tx *Tx) AddSession(s Session, token string) {
	tx.Exec(`INSERT INTO sessions (hash, token, is_link, expires_at) VALUES ($1, $2, $3, $4)`, s.Hash, token, s.IsLink, s.Expires)
}

// TokenBySession returns the token of a session, or of a link, that has not expired.
func TokenBySession(r Reader, hash string, isLink bool, now time.Time) (fleet.Token, bool, error) {
	return First(r, tokenFields, selectTokens+` WHERE id = (SELECT token FROM sessions WHERE hash = $1 AND is_link = $2 AND sessions.expires_at > $3)`, hash, isLink, now)
}

// DeleteSession ends a session.
func (tx *Tx) DeleteSession(hash string) { tx.Exec(`DELETE FROM sessions WHERE hash = $1`, hash) }

// DeleteSessions removes those that have expired.
func (tx *Tx) DeleteSessions(now time.Time) {
	tx.Exec(`DELETE FROM sessions WHERE expires_at <= $1`, now)
}
