package archive

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// namedOmissions is how many of the entries that were left out are named.
const namedOmissions = 3

// omissions sums up what was left out of an archive.
type omissions struct {
	named []string
	more  int
}

func (o *omissions) add(what string) {
	if len(o.named) < namedOmissions {
		o.named = append(o.named, what)
	} else {
		o.more++
	}
}

func (o *omissions) String() string {
	text := strings.Join(o.named, "; ")
	if o.more > 0 {
		text += fmt.Sprintf("; and %d more", o.more)
	}
	return text
}

// KeepFolder writes what patterns choose of a folder to the file at a path, as far as the limit allows.
// A link whose target is not chosen is replaced by that target's content.
func KeepFolder(to string, from Source, patterns Patterns, limit Limit) (*fleet.Kept, error) {
	return keep(to, patterns, limit, func(w *treeWriter) error {
		if err := w.walk(context.Background(), from, ".", "."); err != nil {
			return err
		}
		return w.settleLinks(func(l link) error { return w.followInFolder(from, l) })
	})
}

// A Follower passes to read a plain tar of what a path leads to, whose first entry is that file or folder.
// The tar is empty if the path leads to nothing that may be kept.
type Follower func(path string, read func(io.Reader) error) error

// KeepTar is KeepFolder for a folder that comes as a plain tar.
func KeepTar(to string, from io.Reader, follow Follower, patterns Patterns, limit Limit) (*fleet.Kept, error) {
	return keep(to, patterns, limit, func(w *treeWriter) error { return w.fillFromTar(from, follow) })
}

// PackTar is KeepTar to a stream, with no limit. It passes over what it cannot pack.
func PackTar(to io.Writer, from io.Reader, follow Follower, patterns Patterns) error {
	w := newTreeWriter(to, patterns, unlimited)
	w.refused = func(*EntryError) error { return nil }
	if err := w.fillFromTar(from, follow); err != nil {
		return err
	}
	return w.close()
}

func (w *treeWriter) fillFromTar(from io.Reader, follow Follower) error {
	if err := w.copyTar(from, func(at string, _ bool) (string, bool) { return at, true }); err != nil {
		return err
	}
	return w.settleLinks(func(l link) error { return w.followInTar(follow, l) })
}

// copyTar packs what the patterns choose of a plain tar. rename gives each of its paths a name in the tree, or leaves it out.
func (w *treeWriter) copyTar(from io.Reader, rename func(at string, isFolder bool) (name string, wanted bool)) error {
	for r := tar.NewReader(from); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, from) // its writer may have failed between two entries
			return err
		} else if err != nil {
			return err
		}
		at := path.Clean(h.Name)
		name, wanted := rename(at, h.Typeflag == tar.TypeDir)
		if !wanted {
			continue
		}
		h.Name = name
		switch chosen := w.patterns.Choose(h.Name); {
		case h.Typeflag == tar.TypeSymlink && (chosen || w.patterns.passThrough(h.Name)):
			w.links = append(w.links, link{name: h.Name, target: h.Linkname, at: at})
		case h.Name == "." || !chosen || h.Typeflag == tar.TypeFifo:
		case h.Typeflag == tar.TypeLink:
			// The file's data has gone by under its first name, so this becomes a symbolic link to that.
			first, _ := rename(path.Clean(h.Linkname), false)
			target, _ := filepath.Rel(path.Dir(h.Name), first)
			w.links = append(w.links, link{name: h.Name, target: target, at: at})
		default:
			err = w.add(*h, r)
		}
		if err != nil {
			return err
		}
	}
}

// keep leaves a file only if it is whole, on disk, and holds something.
func keep(to string, patterns Patterns, limit Limit, fill func(*treeWriter) error) (*fleet.Kept, error) {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	var leftOut omissions
	w := newTreeWriter(file, patterns, limit)
	w.followsLinks = true
	w.refused = func(e *EntryError) error {
		leftOut.add(e.Error())
		return nil
	}
	err = fill(w)
	if err == nil && w.files > 0 {
		err = errors.Join(w.close(), file.Sync())
	}
	err = errors.Join(err, file.Close())
	if err != nil || w.files == 0 {
		_ = os.Remove(to)
	}
	return &fleet.Kept{Files: w.files, Size: w.size, LeftOut: leftOut.String(), Unmatched: w.unmatched, SkippedLinks: w.skippedLinks.String()}, err
}
