package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/disk"
)

// A Folder keeps archives by their checksums.
type Folder struct {
	dir string
	mu  sync.Mutex // so that an archive is not removed as it is stored again
}

// NewFolder returns the folder at a path. It is made when it is first needed.
func NewFolder(dir string) *Folder { return &Folder{dir: dir} }

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Put stores an archive durably, and returns its checksum.
func (f *Folder) Put(data []byte) (string, error) {
	sum := checksum(data)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.make(); err != nil {
		return "", err
	}
	if err := disk.WriteFile(filepath.Join(f.dir, sum), data, 0o600); err != nil {
		_ = os.Remove(filepath.Join(f.dir, sum+".new")) // the database may need the room
		return "", err
	}
	return sum, nil
}

func (f *Folder) make() error {
	if err := os.Mkdir(f.dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(f.dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// Get returns the archive that has a checksum.
func (f *Folder) Get(sum string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(f.dir, filepath.Base(sum)))
	if err == nil && checksum(data) != sum {
		return nil, fmt.Errorf("archive %s does not match its checksum", sum)
	}
	return data, err
}

// Sweep removes what was last stored before a time, unless named lists it.
// It calls named only if there is anything to decide.
func (f *Folder) Sweep(before time.Time, named func() ([]string, error)) error {
	entries, err := os.ReadDir(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || len(entries) == 0 {
		return err
	}
	sums, err := named()
	if err != nil {
		return err
	}
	keep := make(map[string]bool, len(sums))
	for _, sum := range sums {
		keep[sum] = true
	}
	for _, e := range entries {
		if !keep[e.Name()] && e.Type().IsRegular() {
			err = errors.Join(err, f.removeIfOlder(e.Name(), before))
		}
	}
	return err
}

func (f *Folder) removeIfOlder(name string, before time.Time) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	path := filepath.Join(f.dir, name)
	if info, err := os.Lstat(path); err == nil && info.ModTime().Before(before) {
		return os.Remove(path)
	}
	return nil
}
