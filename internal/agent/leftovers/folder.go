package leftovers

import (
	"context"
	"io"
	"os"
	"path"
	"strings"

	"github.com/ostler-fleet/ostler/internal/archive"
)

// outside is the folder into which files are fetched that a run with an input left beside its working folder.
const outside = "ostler-scratch"

// nameOf returns the name under which a file is fetched, and whether it is in the working folder.
func (l List) nameOf(at string) (name string, inWorkdir bool) {
	if l.Workdir == "" {
		return at, true
	}
	if name, found := strings.CutPrefix(at, l.Workdir+"/"); found {
		return name, true
	}
	return path.Join(outside, at), false
}

// Pack writes the files that were not sent, or with withSent all of them, as a tree.
func (l List) Pack(ctx context.Context, to io.Writer, scratch string, withSent bool) error {
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	var files []archive.Listed
	for _, f := range l.Files {
		if withSent || !f.Sent {
			name, _ := l.nameOf(string(f.Path))
			files = append(files, archive.Listed{Path: string(f.Path), Name: name})
		}
	}
	return archive.PackListed(ctx, to, archive.Source{Root: root, Owner: l.Owner}, files)
}

// Prune removes all from a scratch folder but its leftovers, and returns the list of those.
func (ls Lists) Prune(scratch string) (List, error) {
	list, err := ls.Read(path.Base(scratch))
	if err != nil {
		return list, err
	}
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return list, err
	}
	defer root.Close()
	spared := make(map[string]bool)
	var files []File
	for _, f := range list.Files {
		if f.Sent || f.Excess {
			continue
		}
		files = append(files, f)
		for at := string(f.Path); at != "." && !spared[at]; at = path.Dir(at) {
			spared[at] = true
		}
	}
	prune(root, ".", spared)
	list.Files = files
	list.Pruned = true
	return list, ls.Write(path.Base(scratch), list)
}

// prune passes over what it cannot remove, which goes with the rest of the folder when its time is up.
func prune(root *os.Root, dir string, spared map[string]bool) {
	_ = root.Chmod(dir, 0o700) // A run may leave a folder that cannot be written, as go does for its modules.
	for _, e := range entries(root, dir) {
		name := path.Join(dir, e.Name())
		if e.IsDir() {
			prune(root, name, spared)
		}
		if !spared[name] {
			_ = root.Remove(name)
		}
	}
}
