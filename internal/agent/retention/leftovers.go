package retention

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// diskWatch is how often a disk that has leftovers is looked at, since a run that is going may need their room.
const diskWatch = 5 * time.Second

// gettingFull reports whether a disk has less than 1 GiB, or a tenth of itself if that is less, left.
// That comes before nearlyFull, so leftovers give way before failed runs' folders do.
func gettingFull(path string) bool { return hasLessThan(path, 1<<30, 10) }

// keepLeftovers removes all from a run's scratch folder but its leftovers, and puts it on the shelf.
func (s *shelf) keepLeftovers(run string) {
	for _, root := range s.roots {
		path := filepath.Join(root, run)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		list, err := s.lists.Prune(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(list.Files) == 0 {
			s.remove(path)
			continue
		} else if err != nil {
			s.log.Warn("cannot set a run's leftovers apart, so all of its folder is kept", "folder", path, "error", err)
		}
		_ = unix.Chmod(path, releasedMode) // Without the mark, its age counts from the agent's next start.
		s.addLeftovers(folder{path: path, released: time.Now(), room: list.Room()})
	}
}

func (s *shelf) addLeftovers(f folder) {
	s.kept = append(s.kept, f)
	s.room += f.room
}

// separateLeftovers moves the folders from before a restart that have only leftovers to their own shelf.
func (j *Janitor) separateLeftovers() {
	j.scratch.kept = slices.DeleteFunc(j.scratch.kept, func(f folder) bool {
		list, _ := j.scratch.lists.Read(filepath.Base(f.path)) // A folder with no list is a failed run's.
		if list.Pruned {
			f.room = list.Room()
			j.leftovers.addLeftovers(f)
		}
		return list.Pruned
	})
}

// expireLeftovers removes what is too old, and then the oldest of what is beyond the budget. It returns the time until its next turn.
func (s *shelf) expireLeftovers(age time.Duration, budget fleet.Bytes) time.Duration {
	if s.room > budget {
		// A folder that could never fit goes first, or it would take all the others with it.
		s.kept = slices.DeleteFunc(s.kept, func(f folder) bool {
			if f.room > budget {
				s.remove(f.path)
				s.room -= f.room
			}
			return f.room > budget
		})
	}
	for len(s.kept) > 0 && s.room > budget {
		s.removeOldest()
	}
	due := s.expire(age, math.MaxInt)
	if len(s.kept) == 0 {
		return never
	}
	return min(due, diskWatch)
}
