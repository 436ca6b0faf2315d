package server

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	keptSuffix = ".moved"
	// smallestDatabase is one page. A file that is no smaller is left unopened, since closing it would drop this process's locks.
	smallestDatabase = 4096
)

// A Forwarding takes the place of the SQLite file of a site that has moved. It is no database,
// so no release can serve it, and none makes a new site where it is.
type Forwarding struct {
	To   string `json:"site_moved_to"` // without its password
	From string `json:"from"`
	Kept string `json:"kept_as"`
	// Finished is set once the copy is known to be committed.
	Finished bool `json:"finished"`
}

func readForwarding(path string) (f Forwarding, found bool) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || info.Size() >= smallestDatabase {
		return f, false
	}
	text, _ := os.ReadFile(path) // the store says why it cannot be read
	return f, json.Unmarshal(text, &f) == nil && f.To != ""
}

func (f Forwarding) write(path string) error {
	text, _ := json.MarshalIndent(f, "", "  ") // its types cannot fail
	if err := disk.WriteFile(path, append(text, '\n'), 0o600); err != nil {
		return fleet.Refuse(fleet.Unavailable, "cannot note that the site has moved: %s", err).Try("check that disk, and run this again")
	}
	return nil
}

// WayBack returns the command that puts the SQLite file in use again.
func (f Forwarding) WayBack() string { return fleet.ShellWords("mv", f.Kept, f.From) }

func (f Forwarding) refusal() error {
	if !f.Finished {
		return fleet.Refuse(fleet.Conflict, "the move of this site to %s was cut short", f.To).
			Try("finish it by running ostler db move again; or if no server has run on that database, go back with: %s", f.WayBack())
	}
	return fleet.Refuse(fleet.Conflict, "this site has moved to %s", f.To).
		Try("give that database's URL in OSTLER_DB or --db; or to go back to the site as it was before the move, and lose all since: %s", f.WayBack())
}

func checkNotMoved(location string) error {
	if f, moved := readForwarding(store.FileOf(location)); moved {
		return f.refusal()
	}
	return nil
}

// Move copies a stopped site from SQLite to PostgreSQL. Of the options it uses Home and DB.
// The file is out of use before the copy is committed, so there is never a site in both.
func Move(ctx context.Context, opts Options, target string) (moved store.Moved, f Forwarding, err error) {
	s := &Server{opts: opts}
	if !store.IsPostgres(target) {
		return moved, f, fleet.Refuse(fleet.Invalid, "a site can be moved only to a postgres:// URL").Try("to go to SQLite, use ostler backup and ostler restore")
	} else if store.FileOf(s.location()) == "" {
		return moved, f, fleet.Refuse(fleet.Invalid, "a site can be moved only from a SQLite file").Try("to go from PostgreSQL, use ostler backup and ostler restore")
	}
	path, err := filepath.Abs(store.FileOf(s.location()))
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return moved, f, fleet.Refuse(fleet.NotFound, "there is no site to move: %s", err).Try("set OSTLER_HOME to the server's home, or name its SQLite file with --from")
	}
	err = s.lockHome()
	if refusal, ok := errors.AsType[*fleet.Refusal](err); ok && refusal.Code == fleet.Conflict {
		return moved, f, refusal.Try("stop it for the move; its runs go on meanwhile")
	} else if err != nil {
		return moved, f, err
	}
	defer s.closers[0].Close()

	f, source, err := planMove(path)
	if err != nil {
		return moved, f, err
	}
	f.To = store.Describe(target)
	if moved, err = store.Move(ctx, source, target, f.retire); err != nil {
		return moved, f, err
	}
	f.Finished = true
	// A server that is not told its database would otherwise make a new site in the home.
	usual := filepath.Join(opts.Home, databaseFile)
	if _, err := os.Lstat(usual); errors.Is(err, fs.ErrNotExist) {
		if err := f.write(usual); err != nil {
			return moved, f, err
		}
	}
	return moved, f, f.write(f.From)
}

// planMove returns where the file at path is to be kept, and where the site is now, after any move that was cut short.
func planMove(path string) (f Forwarding, source string, err error) {
	f, begun := readForwarding(path)
	if !begun {
		f = Forwarding{From: path, Kept: path + keptSuffix}
	}
	kept, err := os.Stat(f.Kept)
	switch original, _ := os.Stat(path); {
	case f.Finished:
		return f, "", f.refusal()
	case begun && err != nil:
		return f, "", fleet.Refuse(fleet.NotFound, "a move was cut short, and its SQLite file has gone: %s", err).Try("put the file back there")
	case begun:
		return f, f.Kept, nil
	case err == nil && !os.SameFile(kept, original):
		return f, "", fleet.Refuse(fleet.Conflict, "%s is in the way, from an earlier move", f.Kept).Try("remove it, or give it another name")
	}
	return f, path, nil
}

// retire gives the file its second name before the note takes its first, so that neither is ever missing.
func (f Forwarding) retire() error {
	if err := os.Link(f.From, f.Kept); err != nil && !errors.Is(err, fs.ErrExist) {
		return fleet.Refuse(fleet.Unavailable, "cannot keep the SQLite file: %s", err).Try("check that you may write to its folder, and that hard links work there")
	}
	return f.write(f.From)
}
