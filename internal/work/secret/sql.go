package secret

import "github.com/ostler-fleet/ostler/internal/store"

func stored(r store.Reader) ([]secret, error) {
	return store.Select(r, func(s *secret) []any {
		return []any{&s.Owner, &s.Name, store.JSON(&s.sharing), &s.keyID, &s.sealed, store.Time(&s.created), store.Time(&s.set)}
	}, `SELECT owner, name, sharing, key_id, sealed, created_at, set_at FROM secrets`)
}

func save(tx *store.Tx, s *secret) {
	tx.Exec(`INSERT INTO secrets (owner, name, sharing, key_id, sealed, created_at, set_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (owner, name) DO UPDATE SET sharing = excluded.sharing, key_id = excluded.key_id, sealed = excluded.sealed, set_at = excluded.set_at`,
		s.Owner, s.Name, store.JSON(&s.sharing), s.keyID, s.sealed, s.created, s.set)
}

func erase(tx *store.Tx, s *secret) {
	tx.Exec(`DELETE FROM secrets WHERE owner = $1 AND name = $2`, s.Owner, s.Name)
}

func isUser(r store.Reader, name string) (bool, error) {
	_, found, err := store.First(r, store.Column[string], `SELECT name FROM users WHERE name = $1`, name)
	return found, err
}
