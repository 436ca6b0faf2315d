package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// maxLinkDepth bounds how many links to folders are followed, one within another.
const maxLinkDepth = 8

// A link is a symbolic link that the patterns choose, or that they pass through.
type link struct {
	name   string // in the tree
	target string // as the link has it
	at     string // where the link is, for whoever follows it
}

// errNoTarget says that a link leads to nothing, or to something that is not the run's.
var errNoTarget = errors.New("the link has no target that may be kept")

// settleLinks packs the links that have waited. One whose target is in the tree stays a link.
// For any other, follow packs the target under the link's name, and may so find further links.
func (w *treeWriter) settleLinks(follow func(link) error) error {
	for depth := 0; len(w.links) > 0; depth++ {
		links := w.links
		w.links = nil
		waiting := make(map[string]bool)
		for _, l := range links {
			waiting[l.name] = w.patterns.Choose(l.name)
		}
		for _, l := range links {
			var err error
			switch {
			case depth == 0 && waiting[l.name] && w.hasTarget(l, waiting):
				err = w.addLink(l.name, l.target)
			case depth == maxLinkDepth:
				err = w.refused(&EntryError{l.name, "is beneath too many links"})
			case len(w.folders) >= w.limit.entries: // The ledger refuses it, and names the limit.
				err = w.addLink(l.name, ".")
			default:
				err = follow(l)
			}
			if errors.Is(err, errNoTarget) {
				err = w.addBrokenLink(l)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// hasTarget reports whether the tree has all of a link's target, or will have once the waiting links are packed.
func (w *treeWriter) hasTarget(l link, waiting map[string]bool) bool {
	target := path.Join(path.Dir(l.name), l.target)
	_, packed := w.folders[target]
	return StaysWithin(l.name, l.target) && w.patterns.Choose(target) && (packed || waiting[target] || target == ".")
}

// addBrokenLink deals with a link that leads to nothing of the run's. One that only lies
// in a folder that was asked for, as in a virtual environment, holds no data and is no loss.
func (w *treeWriter) addBrokenLink(l link) error {
	broken := &EntryError{l.name, fmt.Sprintf("is a link to %.200q, which is no file of the run", l.target)}
	inChosenFolder := w.patterns.Choose(path.Dir(l.name))
	switch {
	case !w.patterns.Choose(l.name):
		return nil
	case inChosenFolder && StaysWithin(l.name, l.target) && w.patterns.Choose(path.Join(path.Dir(l.name), l.target)):
		return w.addLink(l.name, l.target)
	case inChosenFolder:
		w.matched(l.name)
		w.skippedLinks.add(broken.Error())
		return nil
	}
	w.matched(l.name)
	return w.refused(broken)
}

// copyOf returns the name under which a link's target folder is already in the tree, if it is.
// Otherwise it notes that the link is about to bring the folder, so that no cycle or further link brings it again.
func (w *treeWriter) copyOf(folder string, l link) (name string, copied bool) {
	if !w.patterns.Choose(l.name) { // Only some of the folder is wanted.
		return "", false
	}
	name, copied = w.copies[folder]
	if !copied {
		w.copies[folder] = l.name
	}
	return name, copied
}

// linkToCopy packs a link as one to the copy of its target.
func (w *treeWriter) linkToCopy(l link, copied string) error {
	target, _ := filepath.Rel(path.Dir(l.name), copied) // Both are relative to the top of the tree.
	return w.addLink(l.name, target)
}

func (w *treeWriter) followInFolder(from Source, l link) error {
	for _, root := range []*os.Root{from.Root, from.Beside} {
		if root == nil {
			continue
		}
		source := from
		source.Root = root
		target, kind, found := source.resolve(l.at)
		switch {
		case !found:
		case kind.IsDir():
			if name, copied := w.copyOf(path.Join(root.Name(), target), l); copied {
				return w.linkToCopy(l, name)
			}
			return w.walk(context.Background(), source, target, l.name)
		case w.patterns.Choose(l.name):
			return w.take(source, target, l.name, kind)
		}
	}
	return errNoTarget
}

// resolve returns the path within the source to which a link leads, and what kind of file is there.
// The answer is only a name: the source's own checks apply when that is opened.
func (s Source) resolve(link string) (target string, kind fs.FileMode, found bool) {
	top, err := filepath.EvalSymlinks(s.Root.Name())
	if err != nil {
		return "", 0, false
	}
	end, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", 0, false
	}
	target, err = filepath.Rel(top, end)
	if err != nil || !filepath.IsLocal(target) || s.Skip.Choose(target) {
		return "", 0, false
	}
	// A link must not lead past a folder that a walk would not have entered.
	for dir := filepath.Dir(target); dir != "."; dir = filepath.Dir(dir) {
		folder, _, err := s.open(dir, fs.ModeDir)
		if err != nil {
			return "", 0, false
		}
		folder.Close()
	}
	info, err := s.Root.Lstat(target)
	if err != nil {
		return "", 0, false
	}
	return target, info.Mode().Type(), true
}

func (w *treeWriter) followInTar(follow Follower, l link) error {
	var top, copied string
	rename := func(at string, isFolder bool) (string, bool) {
		if top == "" && isFolder {
			copied, _ = w.copyOf(at, l)
		}
		top = cmp.Or(top, at)
		if at == top {
			return l.name, copied == ""
		}
		return path.Join(l.name, strings.TrimPrefix(at, top+"/")), copied == ""
	}
	err := follow(l.at, func(from io.Reader) error { return w.copyTar(from, rename) })
	switch {
	case err != nil:
		return err
	case top == "":
		return errNoTarget
	case copied != "":
		return w.linkToCopy(l, copied)
	}
	return nil
}
