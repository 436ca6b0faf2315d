// Package output keeps what a run prints, in files that another process can
// read while they grow.
//
// An offset counts the bytes printed on both streams together. A run's folder
// holds segments: plain bytes, in files named by the offset of their first. The
// first segment is the head, and stays. The rest are the tail, whose oldest is
// removed to keep within the cap. Beside a segment, a file of turns lists the
// offsets at which the output changes stream, starting from standard output.
//
// Files are only appended to or removed, and a turn is written before the bytes
// that it describes, so whatever a reader or a crash finds is true. Bytes that
// could not be written are a gap, just as those that the cap dropped.
package output

import (
	"fmt"
	"path/filepath"
)

const (
	turnsSuffix = ".turns"
	turnSize    = 8
	nameWidth   = 19 // fixed, so that names sort as offsets do
)

// A segment is the stretch of offsets that one file holds.
type segment struct{ start, end int64 }

func (s segment) size() int64 { return s.end - s.start }

func (s segment) path(dir string) string {
	return filepath.Join(dir, fmt.Sprintf("%0*d", nameWidth, s.start))
}
