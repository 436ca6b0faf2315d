package store

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/pressly/goose/v3/database"

	"github.com/ostler-fleet/ostler/internal/backup"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Restore fills an empty database from a backup, in a new epoch and in restore mode. It makes
// the tables as the backup had them, and migrates them once they are full. All of that is one transaction.
func Restore(ctx context.Context, location string, from *backup.Reader, now time.Time) error {
	files := migrationFiles()
	if from.Schema < 1 || from.Schema > int64(len(files)) {
		return fleet.Refuse(fleet.Conflict, "the backup's tables have format %d, and this release knows only up to %d", from.Schema, len(files)).Try("restore it with the newer release of ostler that wrote it")
	}
	db, err := connect(ctx, location)
	if err != nil {
		return err
	}
	defer db.Close()
	tx := db.Begin()
	defer tx.Rollback()
	if tables, err := Select(tx, Column[string], db.dialect.tables); err != nil {
		return err
	} else if len(tables) > 0 {
		return fleet.Refuse(fleet.Conflict, "%s is not empty: it has the table %s", db.dialect.name, slices.Min(tables)).Try("restore into a new database, and keep this one until you are sure")
	}
	if err := tx.migrate(ctx, files[:from.Schema], 0); err != nil {
		return err
	}
	if err := tx.fill(ctx, from.Each); err != nil {
		return err
	}
	if err := tx.migrate(ctx, files[from.Schema:], from.Schema); err != nil {
		return err
	}
	head, err := ReadHead(tx)
	if err != nil {
		return err
	}
	tx.vacate()
	tx.BeginEpoch(head.Stamp, now)
	tx.SetRestoreMode(&RestoreMode{Since: now, Cause: "a backup of " + from.Taken.UTC().Format(time.RFC3339) + " was restored", Pending: true})
	return tx.Commit()
}

// migrationFiles are numbered from 1, with no gaps.
func migrationFiles() []string {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is valid
	return files
}

// migrate applies the migrations that follow a version. goose would commit each by itself, so it only keeps the count.
func (tx *Tx) migrate(ctx context.Context, files []string, version int64) error {
	conn := tx.db.writer.conn
	versions, err := database.NewStore(tx.db.dialect.goose, versionTable)
	if err == nil && version == 0 {
		if err = versions.CreateVersionTable(ctx, conn); err == nil {
			err = versions.Insert(ctx, conn, database.InsertRequest{})
		}
	}
	if err != nil {
		return fmt.Errorf("prepare %s: %w", tx.db.dialect.name, err)
	}
	for i, file := range files {
		text, err := migrations.ReadFile(file)
		if err == nil {
			_, err = conn.ExecContext(ctx, string(text))
		}
		if err == nil {
			err = versions.Insert(ctx, conn, database.InsertRequest{Version: version + int64(i) + 1})
		}
		if err != nil {
			return fmt.Errorf("apply %s: %w", file, err)
		}
	}
	return nil
}
