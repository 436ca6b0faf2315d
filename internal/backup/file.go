package backup

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A File is a backup on disk that has been checked.
type File struct {
	*Reader
	io.Closer
	Info fs.FileInfo
}

// OpenFile opens and checks a backup that a user named.
func OpenFile(path string) (*File, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, fleet.Refuse(fleet.Invalid, "%s is not a plain file", path).Try("give a file that `ostler backup` wrote")
	}
	var f *os.File
	if err == nil {
		f, err = os.Open(path)
	}
	if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot read %s: %s", path, cause(err)).Try("check its path, and that you may read it")
	}
	r, err := Open(path, f, info.Size())
	if err != nil {
		f.Close()
		return nil, err
	}
	return &File{r, f, info}, nil
}

// Save puts what fetch writes at path, once it is on disk and known to be a
// whole backup. Only its owner may read it, since it holds the CA's key.
func Save(path string, fetch func(io.Writer) error) (h Header, size int64, err error) {
	if err := checkReplaceable(path); err != nil {
		return h, 0, err
	}
	unwritable := func(err error) error {
		return fleet.Refuse(fleet.Invalid, "cannot write %s: %s", path, cause(err)).Try("check that its folder exists, that you may write there, and that the disk has room")
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".ostler-backup-*")
	if err != nil {
		return h, 0, unwritable(err)
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err, local := fetch(draft), (*fs.PathError)(nil); errors.As(err, &local) {
		return h, 0, unwritable(local)
	} else if err != nil {
		return h, 0, err
	}
	if size, err = draft.Seek(0, io.SeekEnd); err != nil {
		return h, 0, unwritable(err)
	}
	r, err := Open("what the server sent", draft, size)
	if err != nil {
		return h, 0, fleet.Refuse(fleet.Unavailable, "%s", err).Try("try again; if it goes on, see the server's log, and check that both are of one release")
	}
	if err := publish(draft, path); err != nil {
		return h, 0, unwritable(err)
	}
	return r.Header, size, nil
}

// checkReplaceable keeps a slip from costing a file that is no backup, such as the database itself.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > 0 && !isAt(path)) {
		return fleet.Refuse(fleet.Conflict, "%s exists, and is not a backup", path).Try("name a new file, or an older backup to replace")
	}
	return nil
}

func isAt(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, len(magic))
	_, _ = io.ReadFull(f, start) // what cannot be read does not match
	return string(start) == magic
}

func publish(draft *os.File, path string) error {
	if err := draft.Sync(); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
