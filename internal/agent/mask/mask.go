// Package mask hides the values of a run's secrets in what the run says.
//
// It guards against accidents. Work that encodes a value, or prints it in pieces, is not stopped.
package mask

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Stars take the place of a value.
const Stars = "***"

const (
	// longLine is the shortest line of a value that is hidden by itself. Shorter ones, such as "}", are everywhere.
	longLine = 8
	// fragment is the shortest start or end of a value that is hidden where a text may have been cut.
	fragment = 4
)

// A Set is the texts to hide.
type Set struct{ texts [][]byte }

// Of returns the set for some secrets. The space around a value is not part of it, since shells and people drop that.
func Of(secrets []fleet.SecretUse) *Set {
	var texts [][]byte
	for _, s := range secrets {
		value := bytes.TrimSpace(s.Value)
		if len(value) > 0 {
			texts = append(texts, value)
		}
		for line := range bytes.Lines(value) {
			if line = bytes.TrimSpace(line); len(line) >= longLine {
				texts = append(texts, line)
			}
		}
	}
	slices.SortFunc(texts, bytes.Compare)
	return &Set{slices.CompactFunc(texts, bytes.Equal)}
}

// Text masks a message, which a limit may have cut at either end.
func (s *Set) Text(text string) string {
	stream := s.Stream()
	for _, t := range s.texts {
		for n := min(len(t)-1, len(text)); n >= fragment && n > stream.hidden; n-- {
			if string(t[len(t)-n:]) == text[:n] {
				stream.hidden = n
			}
		}
	}
	var start string
	if stream.hidden > 0 {
		start = Stars
	}
	return start + string(stream.Next([]byte(text))) + string(stream.End())
}

// Finds reports whether any of the texts is in what a reader gives.
func (s *Set) Finds(from io.Reader) (bool, error) {
	longest := 0
	for _, t := range s.texts {
		longest = max(longest, len(t))
	}
	buffer := make([]byte, longest+64<<10)
	for held := 0; ; {
		n, err := from.Read(buffer[held:])
		data := buffer[:held+n]
		switch {
		case slices.ContainsFunc(s.texts, func(t []byte) bool { return bytes.Contains(data, t) }):
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		}
		held = copy(buffer, data[max(len(data)-longest, 0):]) // A text may lie across two reads.
	}
}

// A Stream masks one stream of output. What it gives out does not depend on how that is split into reads.
type Stream struct {
	*Set
	held   []byte // the end of what has come, which may be the start of a text
	hidden int    // how much of that is under stars already
}

// Stream begins a stream.
func (s *Set) Stream() *Stream { return &Stream{Set: s} }

// Next takes a read, and returns what is now safe to pass on.
func (s *Stream) Next(data []byte) []byte {
	if len(s.texts) == 0 {
		return data
	}
	s.held = append(s.held, data...)
	return s.release(s.undecided(), nil)
}

// End returns the rest. The writer may have been killed halfway through a value.
func (s *Stream) End() []byte {
	if len(s.held) >= fragment {
		return s.release(len(s.held), []span{{0, len(s.held)}})
	}
	return s.release(len(s.held), nil)
}

// undecided returns the first place at which a text may begin that has not all come.
func (s *Stream) undecided() int {
	first := len(s.held)
	for _, t := range s.texts {
		for i := max(len(s.held)-len(t)+1, 0); i < first; i++ {
			if s.held[i] == t[0] && bytes.HasPrefix(t, s.held[i:]) {
				first = i
			}
		}
	}
	return first
}

type span struct{ start, end int }

// release gives out what is held up to a place. Texts that overlap share their stars.
func (s *Stream) release(upTo int, spans []span) (out []byte) {
	for _, t := range s.texts {
		for at := 0; ; at++ {
			i := bytes.Index(s.held[at:], t)
			if at += i; i < 0 || at >= upTo {
				break
			}
			spans = append(spans, span{at, at + len(t)})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	done := s.hidden
	for _, found := range spans {
		if found.start >= done {
			out = append(append(out, s.held[done:found.start]...), Stars...)
		}
		done = max(done, found.end)
	}
	if done < upTo {
		out, done = append(out, s.held[done:upTo]...), upTo
	}
	s.held, s.hidden = slices.Delete(s.held, 0, upTo), done-upTo
	return out
}
