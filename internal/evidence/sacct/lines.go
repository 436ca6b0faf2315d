package sacct

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// maxLine is far more than a row with all of sacct's columns needs.
const maxLine = 1 << 20

type line struct {
	number  int
	text    string
	tooLong bool // so that text is only its start
}

// A lineReader reads lines that end in \n, \r\n or \r. Unlike a bufio.Scanner,
// it carries on after one that is too long.
type lineReader struct {
	line
	in     *bufio.Reader
	err    error
	buffer []byte
	lastCR bool
}

func (r *lineReader) next() bool {
	r.buffer, r.tooLong = r.buffer[:0], false
	for ended := false; !ended; {
		if _, err := r.in.Peek(1); err != nil {
			if !errors.Is(err, io.EOF) {
				r.err = err
			}
			if r.err != nil || len(r.buffer) == 0 {
				return false
			}
			break
		}
		ended = r.fill()
	}
	r.number++
	r.text = strings.TrimPrefix(string(r.buffer), "\ufeff") // each of several joined files may have a mark
	return true
}

// fill takes what is buffered of the line, and reports whether that is all of it.
func (r *lineReader) fill() (ended bool) {
	chunk, _ := r.in.Peek(r.in.Buffered())
	used := len(chunk)
	if r.lastCR && chunk[0] == '\n' {
		chunk, used, r.lastCR = nil, 1, false
	} else if i := bytes.IndexAny(chunk, "\r\n"); i >= 0 {
		chunk, used, r.lastCR, ended = chunk[:i], i+1, chunk[i] == '\r', true
	} else {
		r.lastCR = false
	}
	if room := maxLine - len(r.buffer); len(chunk) > room {
		chunk, r.tooLong = chunk[:room], true
	}
	r.buffer = append(r.buffer, chunk...)
	_, _ = r.in.Discard(used) // they are buffered
	return ended
}
