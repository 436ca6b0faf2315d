// Package blob keeps large files by their SHA-256: images, the disks that are on no node, and jobs' files.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// drafts matches the files that are still arriving.
const drafts = ".draft-*"

// A Folder keeps files by their checksums.
type Folder struct {
	dir string
	mu  sync.Mutex // so that a file is not removed as it is stored again
}

// NewFolder returns the folder at a path, which is made when it is first needed. It removes what a crash left half written.
func NewFolder(dir string) *Folder {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if draft, _ := filepath.Match(drafts, e.Name()); draft {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	return &Folder{dir: dir}
}

// Path returns where the file with a checksum is, if it is there.
func (f *Folder) Path(sum string) string { return filepath.Join(f.dir, filepath.Base("/"+sum)) }

// Has reports whether the folder has a file.
func (f *Folder) Has(sum string) bool {
	info, err := os.Stat(f.Path(sum))
	return err == nil && info.Mode().IsRegular()
}

// List returns the checksums of all that the folder has.
func (f *Folder) List() (sums []string, err error) {
	entries, err := os.ReadDir(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if sumSyntax().MatchString(e.Name()) {
			sums = append(sums, e.Name())
		}
	}
	return sums, err
}

// Put stores a file durably, and returns its checksum. It is given its name only if admit accepts that.
func (f *Folder) Put(r io.Reader, admit func(sum string) error) (sum string, err error) {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(f.dir, drafts)
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(draft, hash), r)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	sum = hex.EncodeToString(hash.Sum(nil))
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := admit(sum); err != nil {
		return "", err
	}
	if err := os.Rename(draft.Name(), f.Path(sum)); err != nil {
		return "", err
	}
	for _, dir := range []string{f.dir, filepath.Dir(f.dir)} {
		d, err := os.Open(dir)
		if err == nil {
			err = errors.Join(d.Sync(), d.Close())
		}
		if err != nil {
			return "", err
		}
	}
	return sum, nil
}

// Remove removes the files that pick names, and then passes those to removed. Nothing is stored meanwhile.
func (f *Folder) Remove(pick func() ([]string, error), removed func([]string) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	sums, err := pick()
	if err != nil || len(sums) == 0 {
		return err
	}
	for _, sum := range sums {
		if err := os.Remove(f.Path(sum)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove an unused file: %w", err)
		}
	}
	return removed(sums)
}
