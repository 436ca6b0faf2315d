package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// This file is for PostgreSQL alone, since only that has standbys. Its writes
// are the only ones that do not pass through the writer.

// A Lease says which server leads. It has no time in it, so no two clocks are ever compared.
type Lease struct {
	Leader, Holder string // both empty if nobody does
	Beat           int64
}

// A Server is one of a site's servers.
type Server struct {
	ID        string   `json:"-"`
	Addresses []string `json:"addresses"`
	Host      string   `json:"host"`
	Folder    string   `json:"folder,omitempty"` // the id of its shared folder
	// TokenHash is set while it waits for the leader to make that token an admin's.
	TokenHash string        `json:"-"`
	Silent    time.Duration `json:"-"` // since it last called Attend
}

// attachedConnections are one for the election, and one for whatever else a standby reads.
const attachedConnections = 2

const nowMicros = `(extract(epoch FROM clock_timestamp()) * 1e6)::bigint`

// Attach opens a database for a server that may have to stand by. It leaves migrations
// to whoever wins the lease, unless the database is too old to have one.
func Attach(ctx context.Context, location string) (*DB, error) {
	db, err := connect(ctx, location)
	if err != nil {
		return nil, err
	}
	first := 1 + slices.IndexFunc(migrationFiles(), func(name string) bool { return strings.HasSuffix(name, "_servers.sql") })
	db.pool.SetMaxOpenConns(attachedConnections)
	if err := db.migrate(ctx, first); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// ReadLease returns the lease. A database that has no site yet has one that nobody holds.
func ReadLease(r Reader) (Lease, error) {
	lease, _, err := First(r, func(l *Lease) []any { return []any{&l.Leader, &l.Holder, &l.Beat} }, `SELECT leader, holder, beat FROM site`)
	return lease, err
}

// Claim takes the lease and a new term together, if the lease is still as it was seen. Otherwise it returns ErrDeposed.
func (db *DB) Claim(ctx context.Context, seen Lease, server, holder string, life time.Duration) (fleet.Stamp, error) {
	tx, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return fleet.Stamp{}, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, abandonAfter(life, true)); err != nil {
		return fleet.Stamp{}, err
	}
	r := snapshot{ctx, tx}
	if _, won, err := First(r, Column[int64], `INSERT INTO site (single, id, epoch, term, last_commit, last_event, leader, holder, beat) VALUES (1, $1, $2, 1, 0, 0, $3, $4, 1)
		ON CONFLICT (single) DO UPDATE SET term = site.term + 1, leader = $3, holder = $4, beat = site.beat + 1 WHERE site.beat = $5 RETURNING term`,
		NewID(), NewID(), server, holder, seen.Beat); err != nil {
		return fleet.Stamp{}, err
	} else if !won {
		return fleet.Stamp{}, ErrDeposed
	}
	if _, err := tx.ExecContext(ctx, recordTerm, NewID()); err != nil {
		return fleet.Stamp{}, err
	}
	head, err := ReadHead(r)
	if err != nil {
		return fleet.Stamp{}, err
	}
	return head.Stamp, tx.Commit()
}

// Renew shows that the lease's holder is still there, or returns ErrDeposed.
func (db *DB) Renew(ctx context.Context, holder string) error {
	result, err := db.pool.ExecContext(ctx, `UPDATE site SET beat = beat + 1 WHERE holder = $1`, holder)
	if err != nil {
		return err
	} else if changed, _ := result.RowsAffected(); changed != 1 {
		return ErrDeposed
	}
	return nil
}

// Resign gives the lease up, so that nobody need wait for it to run out.
func (db *DB) Resign(ctx context.Context, holder string) error {
	_, err := db.pool.ExecContext(ctx, `UPDATE site SET leader = '', holder = '', beat = beat + 1 WHERE holder = $1`, holder)
	return err
}

// Attend records that a server is there. It takes the place of a silent one at its address, and forgets any that have been for long.
func (db *DB) Attend(ctx context.Context, s Server, silent, long time.Duration) error {
	_, err := db.pool.ExecContext(ctx, `WITH gone AS (DELETE FROM servers WHERE id <> $1 AND seen_at < `+nowMicros+` - CASE address WHEN $2 THEN $4::bigint ELSE $5::bigint END)
		INSERT INTO servers (id, address, record, token_hash, seen_at) VALUES ($1, $2, $3, '', `+nowMicros+`)
		ON CONFLICT (id) DO UPDATE SET address = $2, record = $3, seen_at = excluded.seen_at`, s.ID, s.Addresses[0], JSON(&s), silent.Microseconds(), long.Microseconds())
	return err
}

// AskForToken has the leader make an admin's token of a hash. Whoever can write to the database has that power already.
func (db *DB) AskForToken(ctx context.Context, server, hash string) error {
	_, err := db.pool.ExecContext(ctx, `UPDATE servers SET token_hash = $2 WHERE id = $1`, server, hash)
	return err
}

// GrantedToken closes a server's request, and reports whether that was still open.
func (tx *Tx) GrantedToken(s Server) bool {
	return tx.Exec(`UPDATE servers SET token_hash = '' WHERE id = $1 AND token_hash = $2`, s.ID, s.TokenHash) == 1
}

// Servers returns the site's servers, by address.
func Servers(r Reader) ([]Server, error) {
	all, err := Select(r, func(s *Server) []any { return []any{&s.ID, JSON(s), &s.TokenHash, &s.Silent} },
		`SELECT id, record, token_hash, (`+nowMicros+` - seen_at) * 1000 FROM servers ORDER BY address, id`)
	if err != nil {
		return nil, fmt.Errorf("list the servers: %w", err)
	}
	return all, nil
}

// DeleteServer forgets a server, until it next attends.
func (tx *Tx) DeleteServer(id string) { tx.Exec(`DELETE FROM servers WHERE id = $1`, id) }

// vacate is for a copy of a database, whose servers are those of the original.
func (tx *Tx) vacate() {
	tx.Exec(`UPDATE site SET leader = '', holder = ''`)
	tx.Exec(`DELETE FROM servers`)
}
