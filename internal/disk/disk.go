// Package disk reads, replaces and locks the small files that ostler keeps.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// WriteFile replaces a file durably. After a crash it is whole, old or new.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	temporary := path + ".new"
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ErrLocked reports a lock that another process holds.
var ErrLocked = errors.New("locked by another process")

// Lock takes a lock that lasts until it is closed or the process ends, however it ends.
func Lock(path string) (io.Closer, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// A process that was just killed holds its lock until the kernel has cleared it away.
	for tries := 0; ; tries++ {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		} else if tries == 50 {
			err = ErrLocked
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// ReadFile reads a file that a user named, and refuses more than limit bytes without reading them all.
func ReadFile(path string, limit fleet.Bytes) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(path, err)
	}
	defer f.Close()
	return Read(path, f, limit)
}

// Read is ReadFile for a file that is open already.
func Read(name string, r io.Reader, limit fleet.Bytes) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	if len(data) > int(limit) {
		return nil, fleet.Refuse(fleet.Invalid, "%s is larger than the limit of %s", name, limit).Try("check that it is the right file, or split it")
	}
	return data, nil
}

// Unreadable refuses a file that a user named, and that could not be read.
func Unreadable(name string, err error) error {
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fleet.Refuse(fleet.Invalid, "cannot read %s: %s", name, err).Try("check its path, and that you may read it")
}
