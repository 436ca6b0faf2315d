package leftovers

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/mask"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Baseline is the files that a run starts with, by their paths in its scratch folder.
type Baseline map[string]stamp

// A stamp changes whenever its file does. The change time is in it because a program can put back the others.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed syscall.Timespec
}

func stampOf(info fs.FileInfo) stamp {
	st := info.Sys().(*syscall.Stat_t)
	return stamp{st.Ino, st.Size, st.Mtim, st.Ctim}
}

// Survey returns the baseline of a scratch folder whose run is about to start.
func Survey(scratch string) Baseline {
	given := make(Baseline)
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return given // Every file then counts as new.
	}
	defer root.Close()
	walk(root, ".", func(name string, info fs.FileInfo) { given[name] = stampOf(info) })
	return given
}

// entries returns what is in a folder, or nothing if that cannot be read. It does not wait for a pipe in the folder's place.
func entries(root *os.Root, dir string) []fs.DirEntry {
	folder, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrPermission) {
		// A run may lock its own folder, and what is not listed would be deleted.
		_ = root.Chmod(dir, 0o700)
		folder, err = root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	}
	if err != nil {
		return nil
	}
	defer folder.Close()
	all, _ := folder.ReadDir(-1)
	return all
}

// walk visits the plain files and the links beneath a folder. Unlike fs.WalkDir it takes names that are not UTF-8.
func walk(root *os.Root, dir string, visit func(name string, info fs.FileInfo)) {
	for _, e := range entries(root, dir) {
		name := path.Join(dir, e.Name())
		if e.IsDir() {
			walk(root, name, visit)
			continue
		}
		info, err := e.Info()
		if err == nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink) {
			visit(name, info)
		}
	}
}

// A Search is for the new or changed files in the scratch folder of a run that has ended.
type Search struct {
	Scratch string
	Given   Baseline
	Ignored string           // a file that is ostler's own
	Workdir string           // as in a List
	Owner   *uint32          // as in a List
	Asked   archive.Patterns // what is sent, relative to Workdir
	Secrets *mask.Set        // nil if the run had none
	// MaxScanned bounds the bytes that are searched for secrets, since the run keeps its slot meanwhile. Further files are withheld unread.
	MaxScanned fleet.Bytes
}

// Run returns the files, and how many more there are that may hold a secret.
func (s Search) Run() (list List, withheld int) {
	list = List{Workdir: s.Workdir, Owner: s.Owner}
	if isEmpty(s.Scratch) {
		return list, 0
	}
	root, err := os.OpenRoot(s.Scratch)
	if err != nil {
		return list, 0
	}
	defer root.Close()
	var scanned fleet.Bytes
	walk(root, ".", func(at string, info fs.FileInfo) {
		if at == s.Ignored || s.Given[at] == stampOf(info) {
			return
		}
		name, inWorkdir := list.nameOf(at)
		f := File{Path: []byte(at), Size: fleet.Bytes(info.Size()), Sent: inWorkdir && s.Asked.Choose(name)}
		f.Room = max(fleet.Bytes(info.Sys().(*syscall.Stat_t).Blocks)*statBlock, block)
		var target string
		if !info.Mode().IsRegular() {
			f.Size = 0
			target, _ = root.Readlink(at)
			if !archive.StaysWithin(name, target) { // It holds no data, and no tree may have it.
				return
			}
		}
		if !f.Sent && s.Secrets != nil {
			if f.Size > s.MaxScanned-scanned {
				withheld++
				return
			}
			scanned += f.Size
			if s.reveals(root, at, target) {
				withheld++
				return
			}
		}
		list.Files = append(list.Files, f)
	})
	return list, withheld
}

// isEmpty takes the fewest system calls, since it is all that most runs need. A folder that has gone, or has become a link, is empty.
func isEmpty(dir string) bool {
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer syscall.Close(fd)
	var buffer [1024]byte
	n, err := syscall.ReadDirent(fd, buffer[:])
	if err != nil {
		return true
	}
	_, found, _ := syscall.ParseDirent(buffer[:n], 1, nil)
	return found == 0
}

// reveals reports whether a file's name or content, or a link's target, may hold a secret.
func (s Search) reveals(root *os.Root, at, target string) bool {
	inName, _ := s.Secrets.Finds(strings.NewReader(at + "\x00" + target))
	if inName || target != "" {
		return inName
	}
	file, err := archive.Source{Root: root, Owner: s.Owner}.Open(at)
	if err != nil {
		return true
	}
	defer file.Close()
	found, err := s.Secrets.Finds(file)
	return found || err != nil
}
