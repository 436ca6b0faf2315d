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

	"github.com/pressly/goose/v3"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// copyMark comes between a database's name and the format of a copy of it.
	copyMark  = ".format-"
	maxCopies = 3
)

// KeptCopy returns the copy that was made of a SQLite file before this process migrated it, or "".
func (db *DB) KeptCopy() string { return db.kept }

// upgradeFile migrates a SQLite file of an earlier release, once it has a copy of it. The migrations
// are one transaction, so that after a failure the earlier release can still open the file itself.
func (db *DB) upgradeFile(ctx context.Context, format int64) error {
	files, path := migrationFiles(), db.dialect.name
	if db.dialect.goose != goose.DialectSQLite3 || format == 0 || format >= int64(len(files)) {
		return nil
	}
	kept := path + copyMark + strconv.FormatInt(format, 10)
	if err := db.copyTo(ctx, kept); err != nil {
		return fleet.Refuse(fleet.Unavailable, "%s was not migrated, since no copy of it could be made first: %s", path, err).
			Try("make room for a copy beside it, or go on with the earlier release")
	}
	tx := db.Begin()
	defer tx.Rollback()
	_, err := formatOf(tx) // which begins it
	if err == nil {
		err = tx.migrate(ctx, files[format:], format)
	}
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		return fleet.Refuse(fleet.Unavailable, "cannot migrate %s: %s", path, err).Try("check that its disk has room, or go on with the earlier release; %s is a copy of it", kept)
	}
	db.kept = kept
	entries, _ := os.ReadDir(filepath.Dir(path)) // an old copy that stays does no harm
	for _, name := range spareCopies(entries, filepath.Base(path), format) {
		_ = os.Remove(filepath.Join(filepath.Dir(path), name))
	}
	return nil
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
