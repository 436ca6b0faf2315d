package store

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const selectTokens = `SELECT id, name, role, created_at, expires_at FROM tokens`

func tokenFields(t *fleet.Token) []any {
	return []any{&t.ID, &t.Name, &t.Role, Time(&t.Created), Time(&t.Expires)}
}

// Tokens returns every token, oldest first.
func Tokens(r Reader) ([]fleet.Token, error) {
	return Select(r, tokenFields, selectTokens+` ORDER BY created_at, id`)
}

// TokenByHash returns the token whose secret has the given hash.
func TokenByHash(r Reader, hash string) (fleet.Token, bool, error) {
	return First(r, tokenFields, selectTokens+` WHERE hash = $1`, hash)
}

// AddToken stores a token by the hash of its secret.
func (tx *Tx) AddToken(t fleet.Token, hash string) {
	tx.Exec(`INSERT INTO tokens (id, hash, name, role, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		t.ID, hash, t.Name, t.Role, t.Created, t.Expires)
}

// DeleteToken revokes a token.
func (tx *Tx) DeleteToken(id string) { tx.Exec(`DELETE FROM tokens WHERE id = $1`, id) }

// AddUser records a user, unless the name is known.
func (tx *Tx) AddUser(name string, now time.Time) {
	tx.Exec(`INSERT INTO users (name, created_at) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, name, now)
}

// HasToken reports whether the token with the given id has not been revoked.
func HasToken(r Reader, id string) (bool, error) {
	_, found, err := First(r, Column[string], `SELECT id FROM tokens WHERE id = $1`, id)
	return found, err
}
