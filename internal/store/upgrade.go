package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// copyMark comes between a database's name and the format of a copy of it.
	copyMark  = ".format-"
	maxCopies = 3
	// migrationStall is how long a server may be quiet in the middle of migrating PostgreSQL.
	migrationStall = 5 * time.Second
)

// KeptCopy returns the copy that was made of a SQLite file before this process migrated it, or "".
func (db *DB) KeptCopy() string { return db.kept }

// format returns how many migrations the database has had, and refuses one that has had more than there are.
func (db *DB) format(r Reader) (int64, error) {
	if tables, err := Select(r, Column[string], db.dialect.tables); err != nil || !slices.Contains(tables, versionTable) {
		return 0, err
	}
	have, err := formatOf(r)
	if know := int64(len(migrationFiles())); have > know {
		return have, fleet.Refuse(fleet.Conflict, "%s has format %d, and this release knows only up to %d", db.dialect.name, have, know).Try("run the newer release of ostler that wrote it")
	}
	return have, err
}

// CheckFormat refuses a database that a newer release has migrated.
func (db *DB) CheckFormat(r Reader) error {
	_, err := db.format(r)
	return err
}

// migrate brings the tables up to date, if their format is below the given one. A SQLite file of an earlier release is copied first.
func (db *DB) migrate(ctx context.Context, below int) error {
	var format int64
	if err := db.Read(ctx, func(r Reader) (err error) { format, err = db.format(r); return err }); err != nil || format >= int64(below) {
		return err
	}
	path := db.dialect.name
	if db.dialect.goose != goose.DialectSQLite3 || format == 0 {
		if err := db.applyMigrations(ctx); err != nil {
			return fmt.Errorf("migrate %s: %w", path, err)
		}
		return nil
	}
	kept := path + copyMark + strconv.FormatInt(format, 10)
	if err := db.copyTo(ctx, kept); err != nil {
		return fleet.Refuse(fleet.Unavailable, "%s was not migrated, since no copy of it could be made first: %s", path, err).
			Try("make room for a copy beside it, or go on with the earlier release")
	} else if err := db.applyMigrations(ctx); err != nil {
		return fleet.Refuse(fleet.Unavailable, "cannot migrate %s: %s", path, err).Try("check that its disk has room, or go on with the earlier release; %s is a copy of it", kept)
	}
	db.kept = kept
	entries, _ := os.ReadDir(filepath.Dir(path)) // an old copy that stays does no harm
	for _, name := range spareCopies(entries, filepath.Base(path), format) {
		_ = os.Remove(filepath.Join(filepath.Dir(path), name))
	}
	return nil
}

// applyMigrations makes one transaction of them, so that after a failure the earlier release can still open the database.
func (db *DB) applyMigrations(ctx context.Context) error {
	tx := db.Begin()
	defer tx.Rollback()
	if IsPostgres(db.dialect.source) { // servers that start together take turns, and one that freezes loses its own
		tx.Exec(abandonAfter(migrationStall, true))
		tx.Exec(`SELECT pg_advisory_xact_lock(hashtext('ostler ' || COALESCE(current_schema(), '')))`)
	}
	format, err := db.format(tx)
	if err == nil && format == 0 {
		tx.Exec(`DROP TABLE IF EXISTS ` + versionTable) // of a first start that was cut short
		err = tx.Err()
	}
	if err == nil {
		err = tx.migrate(ctx, migrationFiles()[format:], format)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

// copyTo leaves a whole copy on disk, or none.
func (db *DB) copyTo(ctx context.Context, path string) error {
	draft := db.dialect.name + copyMark + "new"
	defer os.Remove(draft)
	// SQLite would let everyone read a file of its own making.
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = db.pool.ExecContext(ctx, `VACUUM INTO $1`, draft)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// spareCopies returns the copies of a database to remove: all but the one just made and those of the latest other formats.
func spareCopies(entries []fs.DirEntry, database string, made int64) (names []string) {
	var others []int64
	for _, e := range entries {
		text, isCopy := strings.CutPrefix(e.Name(), database+copyMark)
		if format, err := strconv.ParseInt(text, 10, 64); isCopy && err == nil && format != made {
			others = append(others, format)
		}
	}
	slices.Sort(others)
	for _, format := range others[:max(len(others)-(maxCopies-1), 0)] {
		names = append(names, database+copyMark+strconv.FormatInt(format, 10))
	}
	return names
}
