package store

import (
	"context"
	"errors"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Moved says what a move has copied.
type Moved struct {
	Stamp  fleet.Stamp
	Tables []Digest
}

// Move copies the site in a SQLite file to an empty PostgreSQL database, just as it is, in one transaction.
// Once the copy has been checked, and before it is committed, retire must take the file out of use.
// A target that already has the very same rows is that of a move which was cut short, and counts as copied.
func Move(ctx context.Context, file, target string, retire func() error) (moved Moved, err error) {
	to, err := connect(ctx, target)
	if refusal, ok := errors.AsType[*fleet.Refusal](err); ok && refusal.Code == fleet.Unavailable {
		return moved, refusal.Try("check the URL, and that the database exists and this user may write to it")
	} else if err != nil {
		return moved, err
	}
	defer to.Close()
	from, err := connect(ctx, file)
	if err != nil {
		return moved, err
	}
	defer from.Close()
	if err := from.seize(ctx); err != nil {
		return moved, err
	}
	err = from.Read(ctx, func(r Reader) error {
		format, err := formatOf(r)
		if known := len(migrationFiles()); err == nil && format > int64(known) {
			return fleet.Refuse(fleet.Conflict, "%s has format %d, and this release knows only up to %d", file, format, known).Try("move it with the newer release of ostler that wrote it")
		}
		var head Head
		if err == nil {
			head, err = ReadHead(r)
		}
		if err != nil {
			return fleet.Refuse(fleet.Invalid, "%s holds no site: %s", file, err).Try("name the server's SQLite file with --from")
		}
		moved.Stamp = head.Stamp
		if moved.Tables, err = digestsOf(from.contents(r)); err != nil {
			return err
		}
		return to.receive(ctx, format, from.contents(r), moved.Tables, retire)
	})
	return moved, err
}

// seize keeps every other process out of a SQLite file until it is closed, and leaves all of the database in that one file.
func (db *DB) seize(ctx context.Context) error {
	db.pool.SetMaxOpenConns(1)
	if _, err := db.pool.ExecContext(ctx, `PRAGMA busy_timeout = 1000; PRAGMA journal_mode = DELETE; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT`); err != nil {
		return fleet.Refuse(fleet.Conflict, "cannot have %s to itself: %s", db.dialect.name, err).Try("stop the server, or whatever else has the file open")
	}
	return nil
}

func (db *DB) receive(ctx context.Context, format int64, from contents, want []Digest, retire func() error) error {
	tx := db.Begin()
	defer tx.Rollback()
	had, err := Select(tx, Column[string], db.dialect.tables)
	if err != nil {
		return err
	}
	notEmpty := func() error {
		return fleet.Refuse(fleet.Conflict, "%s is not empty: it has the table %s", db.dialect.name, slices.Min(had)).Try("move the site to a new database, or a new schema")
	}
	if len(had) == 0 {
		if err = tx.migrate(ctx, migrationFiles()[:format], 0); err == nil {
			err = tx.fill(ctx, from)
		}
	} else if !slices.Contains(had, "site") || !slices.Contains(had, versionTable) {
		return notEmpty()
	}
	var got []Digest
	if err == nil {
		got, err = digestsOf(db.contents(tx))
	}
	switch differs := difference(want, got); {
	case err != nil && ctx.Err() == nil:
		return fleet.Refuse(fleet.Unavailable, "the site could not be copied: %s", err).Try("check that this user may create tables there, and that the database has room; then run this again")
	case err != nil:
		return ctx.Err()
	case differs != "" && len(had) > 0:
		return notEmpty()
	case differs != "":
		return fleet.Refuse(fleet.Conflict, "the copy is not the same as the site, and was not kept: %s", differs).
			Try("check that the database's encoding is UTF8, and that nothing but ostler has written to the SQLite file")
	}
	if err := retire(); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fleet.Refuse(fleet.Unavailable, "the copy may not have been committed: %s", err).Try("run this again, which finds out and finishes the move")
	}
	return nil
}
