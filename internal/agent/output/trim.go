package output

import "os"

// Trim drops the middle of an ended run's output, so that about limit bytes of it stay.
func Trim(dir string, limit int64) {
	segments, _ := list(dir) // A folder that cannot be read has nothing to trim.
	if len(segments) == 0 {
		return
	}
	head := limit / 2
	end := segments[len(segments)-1].end
	for _, s := range segments {
		if s.start >= head && end-s.end >= limit-head {
			s.remove(dir)
		}
	}
}

// remove takes the bytes first, so that they are never there without their turns.
func (s segment) remove(dir string) {
	_ = os.Remove(s.path(dir))
	_ = os.Remove(s.path(dir) + turnsSuffix)
}
