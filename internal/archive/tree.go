package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A tree is a job's input, or what a run keeps: a gzipped tar of files, folders, and links that stay within it.
// Unlike a step's archive it may be large, so it is only ever streamed.

// maxPath is the kernel's limit on a path, and on a link's target.
const maxPath = 4095

// A Limit bounds a tree.
type Limit struct {
	size    fleet.Bytes
	entries int
	setting string // of its size
}

// InputLimit returns the limit on an input.
func InputLimit(l fleet.FileLimits) Limit { return Limit{l.MaxInput, l.MaxEntries, "files.maxInput"} }

// OutputLimit returns the limit on what one run keeps.
func OutputLimit(l fleet.FileLimits) Limit {
	return Limit{l.MaxOutput, l.MaxEntries, "files.maxOutput"}
}

// unlimited is for a tree that the server has accepted.
var unlimited = Limit{size: 1 << 60, entries: 1 << 30}

// Packed returns the most that a tree within the limit takes, with its headers and however badly it compresses.
func (l Limit) Packed() int64 { return int64(l.size+l.size/100+fleet.MiB) + int64(l.entries)*2*maxPath }

// An EntryError says why one entry cannot be in a tree.
type EntryError struct{ Name, Why string }

func (e *EntryError) Error() string { return fmt.Sprintf("%.200q %s", e.Name, e.Why) }

// A ledger has the rules that every tree keeps, whether it is being packed, checked or unpacked.
type ledger struct {
	limit   Limit
	folders map[string]bool // every entry so far, and whether it is one
	files   int
	size    fleet.Bytes
}

func newLedger(limit Limit) *ledger { return &ledger{limit: limit, folders: make(map[string]bool)} }

// admit counts an entry, whose name must be clean, and returns the folders that it is the first to need, outermost first.
func (l *ledger) admit(h *tar.Header) (folders []string, err error) {
	refuse := func(format string, args ...any) ([]string, error) {
		return nil, &EntryError{h.Name, fmt.Sprintf(format, args...)}
	}
	isFolder := h.Typeflag == tar.TypeDir
	switch wasFolder, seen := l.folders[h.Name]; {
	case !filepath.IsLocal(h.Name) || h.Name == "." && !isFolder:
		return refuse("is not within the folder")
	case len(h.Name) > maxPath || len(h.Linkname) > maxPath:
		return refuse("has too long a path")
	case h.Typeflag == tar.TypeSymlink && !StaysWithin(h.Name, h.Linkname):
		return refuse("is a link to %.200q, which may lead outside the folder", h.Linkname)
	case h.Typeflag != tar.TypeSymlink && h.Typeflag != tar.TypeReg && !isFolder:
		return refuse("is not a plain file, a folder or a symbolic link")
	case h.Name == "." || wasFolder && isFolder:
		return nil, nil
	case seen:
		return refuse("is there twice")
	}
	for dir := path.Dir(h.Name); dir != "." && !l.folders[dir]; dir = path.Dir(dir) {
		if _, seen := l.folders[dir]; seen {
			return refuse("is beneath a file or a link")
		}
		folders = append(folders, dir)
	}
	switch {
	case len(l.folders)+len(folders) >= l.limit.entries:
		return refuse("is beyond the limit of %d files and folders (files.maxEntries)", l.limit.entries)
	case fleet.Bytes(h.Size) > l.limit.size-l.size:
		return refuse("does not fit in the limit of %s (%s)", l.limit.size, l.limit.setting)
	}
	if slices.Reverse(folders); isFolder {
		folders = append(folders, h.Name)
	} else {
		l.folders[h.Name], l.files, l.size = false, l.files+1, l.size+fleet.Bytes(h.Size)
	}
	for _, dir := range folders {
		l.folders[dir] = true
	}
	return folders, nil
}

// StaysWithin reports whether a link leads to somewhere in its tree, whatever other links there are.
// So it may climb only at its start: after any other name, which may be a link, ".." could be anywhere.
func StaysWithin(name, target string) bool {
	height, descending := strings.Count(name, "/"), false
	for part := range strings.SplitSeq(target, "/") {
		switch {
		case part == ".." && (descending || height == 0):
			return false
		case part == "..":
			height--
		case part != "" && part != ".":
			descending = true
		}
	}
	return target != "" && !path.IsAbs(target)
}

// readTree passes on each entry that the rules admit, and fails at the first that they do not.
func readTree(from io.Reader, limit Limit, each func(h *tar.Header, folders []string, data io.Reader) error) error {
	zip, err := gzip.NewReader(from)
	if err != nil {
		return fmt.Errorf("it is not a gzipped tar: %w", err)
	}
	unzipped := io.LimitReader(zip, limit.Packed()+int64(limit.entries)*maxPath)
	for r, l := tar.NewReader(unzipped), newLedger(limit); ; {
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, unzipped) // gzip's own checksum comes last
			return err
		case err != nil:
			return err
		case h.Typeflag == tar.TypeXGlobalHeader: // as git archive writes
			continue
		}
		h.Name = path.Clean(h.Name)
		folders, err := l.admit(h)
		if err == nil {
			err = each(h, folders, r)
		}
		if err != nil {
			return err
		}
	}
}

// CheckTree reads a tree to its end, and returns what is wrong with it.
func CheckTree(from io.Reader, limit Limit) error {
	return readTree(from, limit, func(*tar.Header, []string, io.Reader) error { return nil })
}
