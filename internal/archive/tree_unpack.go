package archive

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// UnpackTree unpacks a tree into root, and nowhere else, and returns the names of its files and links.
// It replaces files and links that are there, so nothing is written through one.
// Files and folders get their times, but none that is ahead of this machine's clock.
func UnpackTree(from io.Reader, root *os.Root) (files []string, err error) {
	times := make(map[string]time.Time)
	err = readTree(from, unlimited, func(h *tar.Header, folders []string, data io.Reader) error {
		for _, dir := range folders {
			if err := MakeFolder(root, dir); err != nil {
				return err
			}
		}
		if h.Typeflag != tar.TypeSymlink && h.Name != "." {
			times[h.Name] = h.ModTime
		}
		mode := fs.FileMode(h.Mode).Perm() //nolint:gosec // only the lowest bits are kept
		if h.Typeflag == tar.TypeDir {
			if h.Name == "." {
				return nil
			}
			return root.Chmod(h.Name, mode|0o700)
		}
		if err := root.Remove(h.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if files = append(files, h.Name); h.Typeflag == tar.TypeSymlink {
			return root.Symlink(h.Linkname, h.Name)
		}
		file, err := root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, data)
		return errors.Join(err, file.Chmod(mode|0o400), file.Close())
	})
	if err != nil {
		return files, err
	}
	// The times come last, since to fill a folder changes its own.
	for name, at := range fitTimes(times, time.Now(), time.Nanosecond) {
		if err := root.Chtimes(name, time.Time{}, at); err != nil {
			return files, err
		}
	}
	return files, nil
}

// MakeFolder sees to it that a name is a real folder. Were it a link, the links beneath it could lead anywhere.
func MakeFolder(root *os.Root, name string) error {
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		return nil
	} else if err == nil {
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	return root.Mkdir(name, 0o777)
}
