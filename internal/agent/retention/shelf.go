package retention

import (
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/leftovers"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// releasedMode marks a released folder by its sticky bit. Setting it also sets
// the folder's change time, which a run cannot forge, to the time of release.
const releasedMode = 0o700 | unix.S_ISVTX

const never time.Duration = math.MaxInt64

// A shelf is the released folders of one kind.
type shelf struct {
	roots []string
	lists leftovers.Lists // of scratch folders
	kept  []folder        // oldest first
	room  fleet.Bytes     // the sum of theirs
	// trimmed counts the oldest folders whose output has been trimmed.
	trimmed int
	log     *slog.Logger
}

type folder struct {
	path     string
	released time.Time
	room     fleet.Bytes // that its leftovers take, if it has only those
}

// expired returns how many of the folders, oldest first, are too old or too many.
func expired(kept []folder, age time.Duration, count int, now time.Time) int {
	n := max(len(kept)-max(count, 0), 0)
	for n < len(kept) && now.Sub(kept[n].released) >= age {
		n++
	}
	return n
}

func (s *shelf) list(held func(run string) bool) []string {
	var paths []string
	for _, root := range s.roots {
		entries, err := os.ReadDir(root)
		if err != nil {
			s.log.Warn("cannot list old folders", "error", err)
		}
		for _, e := range entries {
			if e.IsDir() && !held(e.Name()) {
				paths = append(paths, filepath.Join(root, e.Name()))
			}
		}
	}
	return paths
}

// adopt takes on folders from before a restart.
func (s *shelf) adopt(paths []string) {
	now := time.Now()
	for _, path := range paths {
		var st unix.Stat_t
		if unix.Lstat(path, &st) != nil {
			continue
		}
		if at := time.Unix(st.Ctim.Unix()); st.Mode&unix.S_ISVTX != 0 && at.Before(now) {
			s.kept = append(s.kept, folder{path: path, released: at})
		} else {
			s.shelve(path)
		}
	}
	slices.SortStableFunc(s.kept, func(a, b folder) int { return a.released.Compare(b.released) })
}

func (s *shelf) keep(run string) {
	for _, root := range s.roots {
		s.shelve(filepath.Join(root, run))
	}
}

func (s *shelf) shelve(path string) {
	if err := unix.Chmod(path, releasedMode); !errors.Is(err, fs.ErrNotExist) {
		s.kept = append(s.kept, folder{path: path, released: time.Now()})
	}
}

func (s *shelf) discard(run string) {
	for _, root := range s.roots {
		s.remove(filepath.Join(root, run))
	}
}

// expire removes what is past the bounds, and returns the time until more is.
func (s *shelf) expire(age time.Duration, count int) time.Duration {
	n := expired(s.kept, age, count, time.Now())
	for _, f := range s.kept[:n] {
		s.remove(f.path)
		s.room -= f.room
	}
	s.trimmed = max(s.trimmed-n, 0)
	if s.kept = s.kept[n:]; len(s.kept) == 0 {
		return never
	}
	return age - max(time.Since(s.kept[0].released), 0)
}

// makeRoom removes folders, oldest first, while their disk is full. Otherwise
// the run that filled it would fail every other for as long as it is kept.
func (s *shelf) makeRoom(full func(path string) bool) {
	for len(s.kept) > 0 && full(filepath.Dir(s.kept[0].path)) {
		s.log.Warn("the disk is full, so a run's scratch folder is removed early", "folder", s.kept[0].path)
		s.removeOldest()
	}
}

func (s *shelf) removeOldest() {
	s.remove(s.kept[0].path)
	s.room -= s.kept[0].room
	s.kept = s.kept[1:]
}

// nearlyFull reports whether a disk has less than 64 MiB, or a twentieth of itself if that is less, left.
func nearlyFull(path string) bool { return hasLessThan(path, 64<<20, 20) }

// hasLessThan reports whether a disk has less left than both some bytes and one of so many parts of itself.
func hasLessThan(path string, bytes, parts uint64) bool {
	var st unix.Statfs_t
	return unix.Statfs(path, &st) == nil && st.Bavail < min(bytes/uint64(st.Bsize), st.Blocks/parts)
}

func (s *shelf) remove(path string) {
	if err := Remove(path); err != nil {
		s.log.Warn("cannot remove a run's folder", "error", err)
	}
	if s.lists != "" {
		s.lists.Remove(filepath.Base(path))
	}
}

// Remove removes a folder that a run has had, whatever modes that has given its parts.
func Remove(path string) error {
	err := os.RemoveAll(path)
	if errors.Is(err, fs.ErrPermission) {
		unlock(path)
		err = os.RemoveAll(path)
	}
	return err
}

// unlock makes every folder in a tree writable, following no link out of it.
func unlock(path string) {
	_ = os.Chmod(path, 0o700)
	root, err := os.OpenRoot(path)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, _ error) error {
		if e != nil && e.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
}
