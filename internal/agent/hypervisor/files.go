package hypervisor

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// draftMark ends the name of a file that is not whole yet. No disk's name may have it.
const draftMark = "~"

// makePassable makes a folder that QEMU's account may pass through, and nobody else may list.
// The files in it are private, and libvirt gives QEMU those that it needs.
func makePassable(dir string) error {
	const mode = 0o711
	if err := os.Mkdir(dir, mode); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(os.Chmod(dir, mode), syncPath(filepath.Dir(dir))) // whatever the umask
}

// replace gives what write makes the name path, once it is whole and on disk.
func replace(ctx context.Context, path string, write func(draft string) error) error {
	draft := path + draftMark
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := write(draft); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(draft, 0o600), syncPath(draft), ctx.Err()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func writeFile(ctx context.Context, path string, from io.Reader) error {
	const stride = 16 << 20 // between two looks at ctx
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for n := int64(stride); n == stride && err == nil; {
		if n, err = io.Copy(f, io.LimitReader(from, stride)); err == nil {
			err = ctx.Err()
		}
	}
	return errors.Join(err, f.Close())
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
