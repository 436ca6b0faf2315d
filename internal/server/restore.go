package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/backup"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// remindEvery is how often the log says that the site is still in restore mode.
const remindEvery = 5 * time.Minute

// besideBackup may be in a home that counts as empty: what a backup leaves out, and what a restore that was killed leaves.
var besideBackup = []string{imagesFolder, archivesFolder, filesFolder, "nodes", client.KnownServersFolder, "lost+found", lockFile, secretKeyFile, portFile, portFile + ".new"}

// Restore makes a site of a backup, in an empty home and an empty database, or else changes neither.
// Of the options it uses Home and DB.
func Restore(ctx context.Context, opts Options, path string) (header backup.Header, err error) {
	from, err := backup.OpenFile(path)
	if err != nil {
		return header, err
	}
	defer from.Close()
	s := &Server{opts: opts}
	if err := s.lockHome(); err != nil {
		return header, err
	}
	defer s.closers[0].Close()
	if err := checkNotMoved(s.location()); err != nil {
		return header, err
	}
	if err := checkEmpty(opts.Home, store.FileOf(s.location()), from.Info); err != nil {
		return header, err
	}

	port := filepath.Join(opts.Home, portFile)
	var made []string
	for _, file := range append(sqliteFiles(store.FileOf(s.location())), port) {
		if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
			made = append(made, file)
		}
	}
	// The port goes first, so that the database's commit is what makes the site.
	if err = disk.WriteFile(port, []byte(from.Port+"\n"), 0o644); err == nil {
		err = store.Restore(ctx, s.location(), from.Reader, time.Now())
	}
	if err != nil {
		for _, file := range made {
			_ = os.Remove(file) // it holds nothing
		}
	}
	return from.Header, err
}

func sqliteFiles(path string) []string {
	if path == "" {
		return nil
	}
	return []string{path, path + "-wal", path + "-shm"}
}

// checkEmpty leaves it to the store to say whether the database's own file has anything.
func checkEmpty(home, database string, from fs.FileInfo) error {
	entries, err := os.ReadDir(home)
	if err != nil {
		return err
	}
	spared := []fs.FileInfo{from}
	for _, file := range sqliteFiles(database) {
		if info, err := os.Lstat(file); err == nil {
			spared = append(spared, info)
		}
	}
	var found []string
	for _, e := range entries {
		info, err := e.Info()
		if !slices.Contains(besideBackup, e.Name()) && (err != nil || !slices.ContainsFunc(spared, func(o fs.FileInfo) bool { return os.SameFile(o, info) })) {
			found = append(found, e.Name())
		}
	}
	if found != nil {
		return fleet.Refuse(fleet.Conflict, "%s is not empty: it has %s", home, strings.Join(found[:min(len(found), 3)], ", ")).
			Try("move it aside until you are sure, or set OSTLER_HOME to a new folder")
	}
	return nil
}

// logRestoreMode keeps restore mode in sight in the log, until ctx ends.
func (t *term) logRestoreMode(ctx context.Context) {
	changed, stop := t.writer.Watch(control.TopicRestore)
	defer stop()
	for was := false; ; {
		var cause string
		var reminder <-chan time.Time
		err := t.writer.View(func(state *control.State) error {
			if mode := state.RestoreMode(); mode != nil {
				cause = mode.Cause
			}
			return nil
		})
		switch {
		case err != nil:
			reminder = time.After(remindEvery)
		case cause != "":
			t.opts.Log.Warn(fmt.Sprintf("RESTORE MODE: %s. Unfinished work waits, and tokens that have been revoked since are valid again. See: ostler restore status", cause))
			was, reminder = true, time.After(remindEvery)
		case was:
			t.opts.Log.Info("restore mode has ended")
			was = false
		}
		select {
		case <-changed:
		case <-reminder:
		case <-ctx.Done():
			return
		}
	}
}
