package archive

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// namedLeftOut is how many of the entries that were left out are named.
const namedLeftOut = 3

// A treeWriter packs the entries that its patterns choose. It writes no times and no owners, so the same content gives the same bytes.
type treeWriter struct {
	*ledger
	patterns Patterns
	zip      *gzip.Writer
	tar      *tar.Writer
	// refused hears of each entry that cannot be packed, and ends the packing by returning an error.
	refused func(*EntryError) error
}

func newTreeWriter(to io.Writer, patterns Patterns, limit Limit) *treeWriter {
	zip, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	return &treeWriter{ledger: newLedger(limit), patterns: patterns, zip: zip, tar: tar.NewWriter(zip)}
}

func (w *treeWriter) add(h tar.Header, data io.Reader) error {
	h = tar.Header{Typeflag: h.Typeflag, Name: h.Name, Linkname: h.Linkname, Size: h.Size, Mode: h.Mode & 0o777}
	if h.Typeflag == tar.TypeDir {
		h.Mode |= 0o700 // or a pod's tar could not fill it
	}
	_, err := w.admit(&h)
	if entry := (*EntryError)(nil); errors.As(err, &entry) {
		return w.refused(entry)
	} else if err := w.tar.WriteHeader(&h); err != nil || h.Size == 0 {
		return err
	}
	if _, err = io.CopyN(w.tar, data, h.Size); errors.Is(err, io.EOF) {
		return &EntryError{h.Name, "shrank while it was being read"}
	}
	return err
}

func (w *treeWriter) close() error { return errors.Join(w.tar.Close(), w.zip.Close()) }

// A Source is a folder that somebody else may be changing.
type Source struct {
	Root *os.Root
	// Owner, unless nil, is the only account whose files and folders are read. A reader that is root needs one.
	Owner *uint32
	// Skip chooses what is left out, without a word.
	Skip Patterns
}

// open neither waits for a pipe's writer, nor trusts that a name is still what it was.
func (s Source) open(name string, kind fs.FileMode) (*os.File, fs.FileInfo, error) {
	file, err := s.Root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.Mode().Type() != kind:
		err = errors.New("it has just been replaced")
	case s.Owner != nil && info.Sys().(*syscall.Stat_t).Uid != *s.Owner:
		err = errors.New("it belongs to another account")
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, err
}

func (w *treeWriter) unreadable(name string, err error) error {
	if named := (*fs.PathError)(nil); errors.As(err, &named) {
		err = named.Err
	}
	return w.refused(&EntryError{name, "cannot be read: " + err.Error()})
}

// walk packs a folder's entries in the order of their names. It follows no link.
func (w *treeWriter) walk(ctx context.Context, s Source, dir string) error {
	folder, info, err := s.open(dir, fs.ModeDir)
	if err != nil {
		return w.unreadable(dir, err)
	}
	entries, err := folder.ReadDir(-1)
	if folder.Close(); err != nil {
		return w.unreadable(dir, err)
	}
	if dir != "." && w.patterns.choose(dir) {
		err = w.add(tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: int64(info.Mode().Perm())}, nil)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, e := range entries {
		if err != nil || ctx.Err() != nil {
			break
		}
		name := path.Join(dir, e.Name())
		switch chosen := w.patterns.choose(name); {
		case s.Skip.choose(name):
		case e.IsDir() && (chosen || w.patterns.reach(name)):
			err = w.walk(ctx, s, name)
		case chosen:
			err = w.take(s, name, e.Type())
		}
	}
	return errors.Join(err, ctx.Err())
}

func (w *treeWriter) take(s Source, name string, kind fs.FileMode) error {
	switch {
	case kind == fs.ModeSymlink:
		target, err := s.Root.Readlink(name)
		if err != nil {
			return w.unreadable(name, err)
		}
		return w.add(tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}, nil)
	case !kind.IsRegular(): // a socket or a pipe holds nothing
		return nil
	}
	file, info, err := s.open(name, 0)
	if err != nil {
		return w.unreadable(name, err)
	}
	defer file.Close()
	return w.add(tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm())}, file)
}

// PackInput packs the whole of a folder but for what is ignored, or fails.
func PackInput(ctx context.Context, to io.Writer, root *os.Root, limit Limit, ignored ...string) error {
	w := newTreeWriter(to, Patterns{"."}, limit)
	w.refused = func(e *EntryError) error { return e }
	if err := w.walk(ctx, Source{Root: root, Skip: ignored}, "."); err != nil {
		return err
	}
	return w.close()
}

// KeepFolder writes what patterns choose of a folder to the file at a path, as far as the limit allows.
func KeepFolder(to string, from Source, patterns Patterns, limit Limit) (*fleet.Kept, error) {
	return keep(to, patterns, limit, func(w *treeWriter) error { return w.walk(context.Background(), from, ".") })
}

// KeepTar is KeepFolder for a folder that comes as a plain tar.
func KeepTar(to string, from io.Reader, patterns Patterns, limit Limit) (*fleet.Kept, error) {
	return keep(to, patterns, limit, func(w *treeWriter) error {
		for r := tar.NewReader(from); ; {
			h, err := r.Next()
			if errors.Is(err, io.EOF) {
				_, err = io.Copy(io.Discard, from) // its writer may have failed between two entries
				return err
			} else if err != nil {
				return err
			}
			switch h.Name = path.Clean(h.Name); {
			case h.Name == "." || !patterns.choose(h.Name) || h.Typeflag == tar.TypeFifo:
			case h.Typeflag == tar.TypeLink:
				err = w.addHardLink(h.Name, path.Clean(h.Linkname))
			default:
				err = w.add(*h, r)
			}
			if err != nil {
				return err
			}
		}
	})
}

// addHardLink makes do with a symbolic one, since the file's data has gone by.
func (w *treeWriter) addHardLink(name, first string) error {
	target, err := filepath.Rel(path.Dir(name), first)
	if _, packed := w.folders[first]; !packed || err != nil {
		return w.refused(&EntryError{name, "is a hard link to a file that is not kept"})
	}
	return w.add(tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}, nil)
}

// keep leaves a file only if it is whole, on disk, and holds something.
func keep(to string, patterns Patterns, limit Limit, fill func(*treeWriter) error) (*fleet.Kept, error) {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	var named []string
	var more int
	w := newTreeWriter(file, patterns, limit)
	w.refused = func(e *EntryError) error {
		if len(named) < namedLeftOut {
			named = append(named, e.Error())
		} else {
			more++
		}
		return nil
	}
	if err = fill(w); err == nil && w.files > 0 {
		err = errors.Join(w.close(), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err != nil || w.files == 0 {
		_ = os.Remove(to)
	}
	if more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return &fleet.Kept{Files: w.files, Size: w.size, LeftOut: strings.Join(named, "; ")}, err
}
