package archive

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// A treeWriter packs the entries that its patterns choose. It writes no owners, so a folder that has not changed gives the same bytes.
type treeWriter struct {
	*ledger
	patterns Patterns
	// unmatched are the patterns that have yet to choose a file or a link.
	unmatched Patterns
	zip       *gzip.Writer
	tar       *tar.Writer
	// refused hears of each entry that cannot be packed, and ends the packing by returning an error.
	refused func(*EntryError) error

	// With followsLinks, links wait in links until it is known whether their targets are in the tree.
	followsLinks bool
	links        []link
	// copies has the folders that links have brought, each with its name in the tree.
	copies map[string]string
	// skippedLinks are the links within chosen folders that lead to nothing of the run's.
	skippedLinks omissions
}

func newTreeWriter(to io.Writer, patterns Patterns, limit Limit) *treeWriter {
	zip, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	return &treeWriter{ledger: newLedger(limit), patterns: patterns, unmatched: slices.Clone(patterns), copies: make(map[string]string), zip: zip, tar: tar.NewWriter(zip)}
}

func (w *treeWriter) add(h tar.Header, data io.Reader) error {
	// Only the PAX format has times finer than a second, by which make tells the order of files.
	h = tar.Header{Typeflag: h.Typeflag, Name: h.Name, Linkname: h.Linkname, Size: h.Size, Mode: h.Mode & 0o777, ModTime: h.ModTime, Format: tar.FormatPAX}
	if h.Typeflag == tar.TypeDir {
		h.Mode |= 0o700 // or a pod's tar could not fill it
	} else {
		w.matched(h.Name)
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

func (w *treeWriter) addLink(name, target string) error {
	return w.add(tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}, nil)
}

// matched notes that the patterns which choose a name have found something.
func (w *treeWriter) matched(name string) {
	w.unmatched = slices.DeleteFunc(w.unmatched, func(pattern string) bool { return Patterns{pattern}.Choose(name) })
}

func (w *treeWriter) close() error { return errors.Join(w.tar.Close(), w.zip.Close()) }

// A Source is a folder that somebody else may be changing.
type Source struct {
	Root *os.Root
	// Owner, unless nil, is the only account whose files and private folders are read. A reader that is root needs one.
	Owner *uint32
	// Skip chooses what is left out, without a word.
	Skip Patterns
	// Beside, unless nil, is another folder into which links may lead.
	Beside *os.Root
}

// Open opens a plain file.
func (s Source) Open(name string) (*os.File, error) {
	file, _, err := s.open(name, 0)
	return file, err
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
	case s.Owner != nil && info.Sys().(*syscall.Stat_t).Uid != *s.Owner && !isPublicFolder(info):
		err = errors.New("it belongs to another account")
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, err
}

// isPublicFolder reports whether any account may list a folder, as in one that a team shares. Its files are still checked one by one.
func isPublicFolder(info fs.FileInfo) bool {
	const othersMayList = 0o005
	return info.IsDir() && info.Mode().Perm()&othersMayList == othersMayList
}

func (w *treeWriter) unreadable(name string, err error) error {
	if named := (*fs.PathError)(nil); errors.As(err, &named) {
		err = named.Err
	}
	return w.refused(&EntryError{name, "cannot be read: " + err.Error()})
}

// walk packs the entries of the folder dir in the order of their names, beneath the name as. It follows no link.
func (w *treeWriter) walk(ctx context.Context, s Source, dir, as string) error {
	folder, info, err := s.open(dir, fs.ModeDir)
	if err != nil {
		return w.unreadable(as, err)
	}
	entries, err := folder.ReadDir(-1)
	folder.Close()
	if err != nil {
		return w.unreadable(as, err)
	}
	if as != "." && w.patterns.Choose(as) {
		err = w.add(tar.Header{Typeflag: tar.TypeDir, Name: as, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}, nil)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, e := range entries {
		if err != nil || ctx.Err() != nil {
			break
		}
		at := path.Join(dir, e.Name())
		name := path.Join(as, e.Name())
		switch chosen := w.patterns.Choose(name); {
		case s.Skip.Choose(at):
		case e.IsDir() && (chosen || w.patterns.reach(name)):
			err = w.walk(ctx, s, at, name)
		case chosen, e.Type() == fs.ModeSymlink && w.patterns.passThrough(name):
			err = w.take(s, at, name, e.Type())
		}
	}
	return errors.Join(err, ctx.Err())
}

// take packs the file or the link that is at a path of the source, under a name.
func (w *treeWriter) take(s Source, at, name string, kind fs.FileMode) error {
	switch {
	case kind == fs.ModeSymlink:
		target, err := s.Root.Readlink(at)
		if err != nil {
			return w.unreadable(name, err)
		}
		if !w.followsLinks {
			return w.addLink(name, target)
		}
		w.links = append(w.links, link{name: name, target: target, at: path.Join(s.Root.Name(), at)})
		return nil
	case !kind.IsRegular(): // a socket or a pipe holds nothing
		return nil
	}
	file, info, err := s.open(at, 0)
	if err != nil {
		w.matched(name)
		return w.unreadable(name, err)
	}
	defer file.Close()
	return w.add(tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}, file)
}

// PackInput packs the whole of a folder but for what is ignored, or fails.
func PackInput(ctx context.Context, to io.Writer, root *os.Root, limit Limit, ignored ...string) error {
	w := newTreeWriter(to, Patterns{"."}, limit)
	w.refused = func(e *EntryError) error { return e }
	if err := w.walk(ctx, Source{Root: root, Skip: ignored}, ".", "."); err != nil {
		return err
	}
	return w.close()
}

// A Listed is a file or a link to pack.
type Listed struct {
	Path string // in its source
	Name string // in the tree
}

// PackListed packs some of a folder's files and links. It follows no link, and passes over what it cannot pack.
func PackListed(ctx context.Context, to io.Writer, from Source, files []Listed) error {
	w := newTreeWriter(to, Patterns{"."}, unlimited)
	w.refused = func(*EntryError) error { return nil }
	for _, f := range files {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		info, err := from.Root.Lstat(f.Path)
		if err != nil {
			continue
		}
		if err := w.take(from, f.Path, f.Name, info.Mode().Type()); err != nil {
			return err
		}
	}
	return w.close()
}
