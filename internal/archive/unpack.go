package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxUnpacked leaves room for tar's own padding and long names.
const maxUnpacked = int64(8 * MaxSize)

// An Unpacker unpacks several archives into one folder, and nowhere else.
// It replaces files that were there before it, but none of its own.
type Unpacker struct {
	root  *os.Root
	taken map[string]bool // true for a folder
}

// NewUnpacker returns an unpacker into root.
func NewUnpacker(root *os.Root) *Unpacker {
	return &Unpacker{root: root, taken: make(map[string]bool)}
}

// Files returns the paths of the files that have been unpacked.
func (u *Unpacker) Files() []string {
	files := slices.AppendSeq([]string{}, maps.Keys(u.taken))
	slices.Sort(files)
	return slices.DeleteFunc(files, func(name string) bool { return u.taken[name] })
}

// Unpack unpacks an archive. A name that another has taken gets the suffix, though folders are shared.
func (u *Unpacker) Unpack(data []byte, suffix string) error {
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	suffix = strings.ReplaceAll(suffix, "/", "-")
	folders := map[string]string{".": "."} // where each of this archive's has gone
	for r := tar.NewReader(io.LimitReader(zip, maxUnpacked)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, isDir := path.Clean(header.Name), header.Typeflag == tar.TypeDir
		parent, known := folders[path.Dir(name)]
		if !filepath.IsLocal(name) || !known || !isDir && header.Typeflag != tar.TypeReg {
			return fmt.Errorf("%q is not a plain file or folder within the archive", header.Name)
		}
		to := freeName(u.taken, path.Join(parent, path.Base(name)), suffix, isDir)
		if u.taken[to] = isDir; isDir {
			folders[name], err = to, u.root.MkdirAll(to, 0o777)
		} else {
			err = u.write(to, header, r)
		}
		if err != nil {
			return err
		}
	}
}

func freeName(taken map[string]bool, name, suffix string, isDir bool) string {
	for n, try := 1, name; ; n++ {
		if folder, used := taken[try]; !used || folder && isDir {
			return try
		}
		if try = name + "." + suffix; n > 1 {
			try = fmt.Sprintf("%s.%d", try, n)
		}
	}
}

// write removes what has the name first, so that nothing is written through a link.
func (u *Unpacker) write(name string, header *tar.Header, data io.Reader) error {
	if err := u.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode)&fs.ModePerm|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, data)
	return errors.Join(err, file.Close(), u.root.Chtimes(name, header.ModTime, header.ModTime))
}
