package output

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"sort"
	"strconv"

	"github.com/ostler-fleet/ostler/internal/link"
)

// maxPieces bounds what the framing of many small pieces adds to an answer.
const maxPieces = 1024

// Read returns the next unbroken stretch of the output in dir, from an offset
// on. It sets Done when nothing is stored beyond it, and Gone when there is no
// output at all; only the caller knows whether more may come.
func Read(dir string, offset int64) (link.Output, error) {
	offset = max(offset, 0)
	for {
		segments, err := list(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return link.Output{Next: offset, Done: true, Gone: true}, nil
		} else if err != nil {
			return link.Output{Next: offset}, err
		}
		out, err := read(dir, segments, offset)
		if !errors.Is(err, fs.ErrNotExist) { // or else the cap took a segment meanwhile
			return out, err
		}
	}
}

func list(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	var segments []segment
	for _, e := range entries {
		start, notSegment := strconv.ParseInt(e.Name(), 10, 64)
		if notSegment != nil || !e.Type().IsRegular() || len(e.Name()) != nameWidth {
			continue
		}
		if info, err := e.Info(); err == nil && info.Size() > 0 {
			segments = append(segments, segment{start, start + info.Size()})
		}
	}
	return segments, err
}

func read(dir string, segments []segment, offset int64) (link.Output, error) {
	out := link.Output{Next: offset}
	for _, s := range segments {
		if s.end <= out.Next {
			continue
		}
		if s.start > out.Next {
			if len(out.Pieces) > 0 {
				return out, nil
			}
			out.Skipped, out.Next = s.start-offset, s.start
		}
		limit := offset + out.Skipped + link.MaxOutputBytes
		pieces, err := s.read(dir, out.Next, min(s.end, limit))
		if err != nil {
			return link.Output{Next: offset}, err
		}
		for _, p := range pieces[:min(len(pieces), maxPieces-len(out.Pieces))] {
			out.Pieces = append(out.Pieces, p)
			out.Next += int64(len(p.Data))
		}
		if out.Next < s.end {
			return out, nil
		}
	}
	out.Done = true
	return out, nil
}

func (s segment) read(dir string, from, to int64) ([]link.Piece, error) {
	// If the bytes can be opened after this, the turns had not been removed.
	turns, err := os.ReadFile(s.path(dir) + turnsSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f, err := os.Open(s.path(dir))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, to-from)
	if _, err := f.ReadAt(data, from-s.start); err != nil {
		return nil, err
	}
	return split(data, from, turns), nil
}

// split cuts data, which begins at offset, where it changes stream.
func split(data []byte, offset int64, turns []byte) []link.Piece {
	count := len(turns) / turnSize
	turn := func(i int) int64 { return int64(binary.BigEndian.Uint64(turns[i*turnSize:])) }
	var pieces []link.Piece
	for i := sort.Search(count, func(i int) bool { return turn(i) > offset }); len(data) > 0; i++ {
		n := int64(len(data))
		if i < count && turn(i) > offset {
			n = min(n, turn(i)-offset)
		}
		pieces = append(pieces, link.Piece{Stderr: i%2 == 1, Data: data[:n]})
		data, offset = data[n:], offset+n
	}
	return pieces
}
