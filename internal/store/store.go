// Package store keeps a site's records in SQLite or PostgreSQL.
//
// SQL is written once, in the subset that both share; dialect.go holds all
// that differs. One goroutine writes, through Begin. Any number read, each
// from a snapshot of its own, through Read.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"sync"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

//go:embed migrations/*.sql
var migrations embed.FS

// maxConnections leaves room for the writer and for readers on every core of a small server.
const maxConnections = 16

// versionTable lists the migrations that a database has had.
const versionTable = "migrations"

// ErrAway reports a read that could not begin.
var ErrAway = errors.New("the database does not answer")

// A DB is a site's database.
type DB struct {
	pool    *sql.DB
	dialect dialect
	writer  *writeConn // nil until the first Begin, and after a failure
	session string     // a statement that prepares each of its connections
	wires   wires
	kept    string // see KeptCopy

	prepared sync.Map // a *sql.Stmt for each text that Latest has been asked
}

// Open opens the database at a postgres:// URL or a SQLite file's path, and
// brings its tables up to date.
func Open(ctx context.Context, location string) (*DB, error) {
	db, err := connect(ctx, location)
	if err != nil {
		return nil, err
	}
	if err := db.migrate(ctx, len(migrationFiles())); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func connect(ctx context.Context, location string) (*DB, error) {
	d, err := dialectOf(location)
	if err != nil {
		return nil, err
	}
	db := &DB{dialect: d, session: d.session}
	open := func() (*sql.DB, error) { return sql.Open(d.driver, d.source) }
	if IsPostgres(location) {
		open = db.openPostgres
	}
	pool, err := open()
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", d.name, err)
	}
	pool.SetMaxOpenConns(maxConnections)
	pool.SetMaxIdleConns(maxConnections)
	if err := pool.PingContext(ctx); err != nil {
		pool.Close()
		return nil, fleet.Refuse(fleet.Unavailable, "cannot open %s: %s", d.name, err).Try("check that it is a database that this user may write, or name another with --db")
	}
	db.pool = pool
	return db, nil
}

// Close closes the database.
func (db *DB) Close() error {
	db.dropWriter()
	return db.pool.Close()
}

// Read calls fn with one snapshot of the database. It never waits for the writer.
func (db *DB) Read(ctx context.Context, fn func(Reader) error) error {
	tx, err := db.pool.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: db.dialect.snapshot})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrAway, err)
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	return fn(snapshot{ctx, tx})
}

type snapshot struct {
	ctx context.Context
	tx  *sql.Tx
}

func (s snapshot) query(text string, args []any) (*sql.Rows, error) {
	return s.tx.QueryContext(s.ctx, text, args...)
}
