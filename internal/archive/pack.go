// Package archive packs and unpacks what steps leave, and the trees that are jobs' inputs and outputs.
// A step's archive is a gzipped tar of plain files and folders, small enough to be held in memory.
package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// MaxSize caps every limit, so that an archive always fits in one message of an agent's link.
const MaxSize = 64 * fleet.MiB

// Note is the file in an archive that names what was left out of it.
const Note = "ostler-left-out.txt"

const (
	// entryCost is a tar header. It counts against the limit, so that empty files are bounded too.
	entryCost = 512
	maxNames  = 100_000 // that are looked at
	maxDepth  = 32
	maxNote   = 64 << 10
)

type packer struct {
	dir     string
	tar     *tar.Writer
	owner   uint32
	limit   fleet.Bytes
	room    int64
	names   int // how many more may be looked at
	packed  bool
	note    strings.Builder
	unnamed int // left out once the note was full
	lost    omissions
}

// Pack returns an archive of up to limit bytes of a folder, counted before
// compression, or nil if the folder is empty or missing. It takes only what Open would,
// and in place of a link to such a file in the folder above, that file's content.
// leftOut says what else held data, if anything did.
func Pack(dir string, owner uint32, limit fleet.Bytes) (packed []byte, leftOut string, err error) {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	limit = min(limit, MaxSize)
	p := &packer{dir: dir, tar: tar.NewWriter(zip), owner: owner, limit: limit, room: int64(limit), names: maxNames}
	top, _, err := openAt(unix.AT_FDCWD, dir, unix.S_IFDIR, owner)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "", nil
	case err != nil:
		p.leaveOut(".", err)
	default:
		defer top.Close()
		if err := p.folder(top, ""); err != nil {
			return nil, "", err
		}
	}
	if err := p.addNote(); err != nil || !p.packed {
		return nil, "", err
	}
	err = errors.Join(p.tar.Close(), zip.Close())
	return out.Bytes(), p.lost.String(), err
}

type entry struct {
	name string
	size int64
	kind uint32 // as unix.S_IFREG
}

// folder packs small files first and folders last, so that one large file crowds out little.
func (p *packer) folder(dir *os.File, prefix string) error {
	var files, folders []entry
	for _, e := range p.list(dir, prefix) {
		if e.kind == unix.S_IFDIR {
			folders = append(folders, e)
		} else {
			files = append(files, e)
		}
	}
	slices.SortStableFunc(files, func(a, b entry) int { return cmp.Compare(a.size, b.size) })
	for _, e := range slices.Concat(files, folders) {
		if err := p.take(dir, prefix, e); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) list(dir *os.File, prefix string) (entries []entry) {
	names, err := dir.Readdirnames(p.names + 1)
	if len(names) > p.names {
		names, err = names[:p.names], fmt.Errorf("some or all of it, as an archive has at most %d names", maxNames)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		p.leaveOut(cmp.Or(prefix, "."), err)
	}
	p.names -= len(names)
	slices.Sort(names)
	for _, name := range names {
		var st unix.Stat_t
		_ = unix.Fstatat(int(dir.Fd()), name, &st, unix.AT_SYMLINK_NOFOLLOW) // take meets any error again
		entries = append(entries, entry{name, st.Size, st.Mode & unix.S_IFMT})
	}
	return entries
}

// take packs one entry, or notes why not.
func (p *packer) take(dir *os.File, prefix string, e entry) error {
	path := prefix + e.name
	if e.kind == unix.S_IFIFO || e.kind == unix.S_IFSOCK {
		p.addToNote(path, errors.New("it is a pipe or a socket, which holds nothing"))
		return nil
	}
	file, st, err := p.open(dir, path, e)
	if err != nil {
		p.leaveOut(path, err)
		return nil
	}
	defer file.Close()
	isFolder := st.Mode&unix.S_IFMT == unix.S_IFDIR
	if isFolder {
		path += "/"
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: path, Size: st.Size, Mode: int64(st.Mode & 0o777), ModTime: time.Unix(st.Mtim.Unix()), Format: tar.FormatPAX}
	if isFolder {
		header.Typeflag, header.Size = tar.TypeDir, 0
	}
	overhead := int64(entryCost + len(path))
	var data []byte
	switch {
	case prefix == "" && e.name == Note:
		err = errors.New("this note has its name")
	case strings.Count(path, "/") > maxDepth:
		err = fmt.Errorf("it is more than %d folders deep", maxDepth)
	case header.Size > p.room-overhead:
		err = fmt.Errorf("it does not fit in the archive's limit of %s (lab.maxArchive)", p.limit)
	case !isFolder: // read first, since the header must give the size that it really has
		data, err = io.ReadAll(io.LimitReader(file, header.Size))
	}
	if err != nil {
		p.leaveOut(path, err)
		return nil
	}
	p.room -= overhead + header.Size
	if err := p.add(header, data); err != nil || !isFolder {
		return err
	}
	return p.folder(file, path)
}

// open opens an entry, or for a link the file or folder that it leads to.
func (p *packer) open(dir *os.File, path string, e entry) (*os.File, unix.Stat_t, error) {
	switch e.kind {
	case unix.S_IFDIR:
		return openAt(int(dir.Fd()), e.name, unix.S_IFDIR, p.owner)
	case unix.S_IFLNK:
		return p.openTarget(filepath.Join(p.dir, path))
	default:
		return openAt(int(dir.Fd()), e.name, unix.S_IFREG, p.owner)
	}
}

func (p *packer) openTarget(link string) (*os.File, unix.Stat_t, error) {
	var st unix.Stat_t
	root, err := os.OpenRoot(filepath.Dir(p.dir))
	if err != nil {
		return nil, st, err
	}
	defer root.Close()
	source := Source{Root: root, Owner: &p.owner}
	target, kind, found := source.resolve(link)
	if !found || !kind.IsRegular() && !kind.IsDir() {
		return nil, st, errors.New("it is a link to no file of the run")
	}
	file, _, err := source.open(target, kind)
	if err != nil {
		return nil, st, err
	}
	if err := unix.Fstat(int(file.Fd()), &st); err != nil {
		return nil, st, errors.Join(err, file.Close())
	}
	return file, st, nil
}

func (p *packer) add(header *tar.Header, data []byte) error {
	p.packed, header.Size = true, int64(len(data))
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := p.tar.Write(data)
	return err
}

func (p *packer) leaveOut(path string, why error) {
	p.lost.add(fmt.Sprintf("%.200q: %s", path, why))
	p.addToNote(path, why)
}

func (p *packer) addToNote(path string, why error) {
	if p.note.Len() < maxNote {
		fmt.Fprintf(&p.note, "%q: %s\n", path, why)
	} else {
		p.unnamed++
	}
}

func (p *packer) addNote() error {
	if p.note.Len() == 0 {
		return nil
	}
	if p.unnamed > 0 {
		fmt.Fprintf(&p.note, "and %d more\n", p.unnamed)
	}
	return p.add(&tar.Header{Typeflag: tar.TypeReg, Name: Note, Mode: 0o644, ModTime: time.Now()}, []byte("Left out of the archive:\n"+p.note.String()))
}
