package output

import (
	"encoding/binary"
	"os"
)

// tailSegments is how many files share the tail. Removing one frees that share of it.
const tailSegments = 8

// wideSegments is how many share a tail that has been widened, so that Trim can later free nearly all of it.
const wideSegments = 128

// A Writer stores one run's output. It makes no file until the run prints, and
// it never fails: what it cannot store, it counts and drops.
type Writer struct {
	dir         string
	head, tail  int64 // the cap on each
	segmentSize int64 // of the tail
	size        int64
	segments    []segment // of the tail, oldest first

	open        segment // the one that data and turns belong to
	data, turns *os.File
	stderr      bool // the stream that the open segment ends in

	last Tail // held in memory, since a full disk is when it matters most
}

// NewWriter returns a writer that keeps at most limit bytes in dir, and
// remembers the last bytes printed whatever becomes of the disk.
func NewWriter(dir string, limit int64, last int) *Writer {
	limit = max(limit, 0)
	tail := limit - limit/2
	return &Writer{dir: dir, head: limit / 2, tail: tail, segmentSize: max(tail/tailSegments, 1), last: Tail{Size: max(last, 0)}}
}

// Widen lets the writer keep up to limit bytes, all of the further ones in its tail. It must come before the first Write.
func (w *Writer) Widen(limit int64) {
	w.tail = max(w.tail, limit-w.head)
	w.segmentSize = max(w.segmentSize, w.tail/wideSegments)
}

// Size returns the number of bytes printed, kept or not.
func (w *Writer) Size() int64 { return w.size }

// Stored returns the offset just after the last byte that reached the disk.
func (w *Writer) Stored() int64 { return w.open.end }

// Last returns the last bytes printed.
func (w *Writer) Last() []byte { return w.last.Bytes() }

// Write adds bytes from one stream.
func (w *Writer) Write(stderr bool, p []byte) {
	_, _ = w.last.Write(p)
	for len(p) > 0 {
		n := int64(len(p))
		if w.size >= w.head && n > w.tail {
			n -= w.tail // it would be removed before this call returns
			w.Close()
		} else {
			n = min(n, w.room())
			if w.store(stderr, p[:n]) != nil || n == w.room() {
				w.Close()
			}
		}
		w.size += n
		p = p[n:]
	}
}

// room returns how much the segment that takes the next byte can hold from there on.
func (w *Writer) room() int64 {
	if w.size < w.head {
		return w.head - w.size
	}
	room := w.segmentSize
	if w.data != nil {
		room -= w.size - w.open.start
	}
	return room
}

func (w *Writer) store(stderr bool, p []byte) error {
	inTail := w.size >= w.head
	if inTail {
		w.trim(int64(len(p)))
	}
	s := w.open
	if w.data == nil {
		s = segment{w.size, w.size}
		if err := w.create(s); err != nil {
			return err
		}
	}
	var n int
	err := w.turn(s, stderr)
	if err == nil {
		n, err = w.data.Write(p)
	}
	if s.end += int64(n); s.size() == 0 {
		s.remove(w.dir)
		return err
	}
	w.open = s
	if last := len(w.segments) - 1; last >= 0 && w.segments[last].start == s.start {
		w.segments[last] = s
	} else if inTail {
		w.segments = append(w.segments, s)
	}
	return err
}

// trim removes the oldest of the tail until it can take n bytes more.
func (w *Writer) trim(n int64) {
	for len(w.segments) > 0 && w.size+n-w.segments[0].start > w.tail {
		w.segments[0].remove(w.dir)
		w.segments = w.segments[1:]
	}
}

func (w *Writer) create(s segment) (err error) {
	if w.Stored() == 0 {
		if err := os.Mkdir(w.dir, 0o700); err != nil && !os.IsExist(err) {
			return err
		}
	}
	w.stderr = false
	w.data, err = os.Create(s.path(w.dir))
	return err
}

// turn records a change of stream, if the next byte is one.
func (w *Writer) turn(s segment, stderr bool) (err error) {
	if stderr == w.stderr {
		return nil
	}
	if w.turns == nil {
		if w.turns, err = os.Create(s.path(w.dir) + turnsSuffix); err != nil {
			return err
		}
	}
	w.stderr = stderr
	return binary.Write(w.turns, binary.BigEndian, w.size)
}

// Close closes the open segment. A later Write begins another.
func (w *Writer) Close() {
	_, _ = w.data.Close(), w.turns.Close()
	w.data, w.turns = nil, nil
}
