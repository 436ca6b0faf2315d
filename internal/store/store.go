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
	"io/fs"

	"github.com/pressly/goose/v3"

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
}

// Open opens the database at a postgres:// URL or a SQLite file's path, and
// brings its tables up to date.
func Open(ctx context.Context, location string) (*DB, error) {
	db, err := connect(ctx, location)
	if err != nil {
		return nil, err
	}
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func connect(ctx context.Context, location string) (*DB, error) {
	d, err := dialectOf(location)
	if err != nil {
		return nil, err
	}
	db := &DB{dialect: d}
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

func (db *DB) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	unlock, err := db.lockMigrations(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	provider, err := goose.NewProvider(db.dialect.goose, db.pool, files, goose.WithTableName(versionTable))
	if err != nil {
		return err
	}
	have, know, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the version of %s: %w", db.dialect.name, err)
	}
	if have > know {
		return db.errNewer(have, know)
	}
	if err := db.upgradeFile(ctx, have); err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate %s: %w", db.dialect.name, err)
	}
	return nil
}

func (db *DB) errNewer(have, know int64) error {
	return fleet.Refuse(fleet.Conflict, "%s has format %d, and this release knows only up to %d", db.dialect.name, have, know).Try("run the newer release of ostler that wrote it")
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
