package ansible

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

// The limits on the work that a damaged log can cause.
const (
	maxPieces = 5000    // records that are parsed one by one
	maxCuts   = 3       // times that one record is shortened
	aliasWork = 8 << 10 // what expanding a record's aliases may cost, in bytes parsed
)

// text returns a log as UTF-8, whatever it holds.
func (r *reader) text(log []byte) []byte {
	text, err := textfile.Text("", log)
	if err == nil {
		return text
	}
	r.mistake(err)
	if text, err := textfile.Text("", log[:len(log)-1]); err == nil { // cut inside its last character
		return text
	}
	// A crash leaves zeros in place of what was not yet on the disk.
	text = bytes.ToValidUTF8(bytes.ReplaceAll(log, []byte{0}, []byte("\n")), []byte("\ufffd"))
	text, _ = textfile.Text("", text)
	return text
}

func (r *reader) mistake(err error) {
	m, _ := errors.AsType[textfile.Mistake](err)
	// The parser's own line numbers would count from the start of a piece.
	r.fault(m.Line, "%s", begins().ReplaceAllString(m.Cause, ""))
}

var (
	begins    = lazy.Regexp(` that begins on line \d+$`)
	openQuote = lazy.Regexp(`quoted scalar that begins on line (\d+)$`)
	anchor    = lazy.Regexp(`[\s\[{,:]&[^\s&]`)
)

// salvage reads a log that is not YAML as a whole, a record at a time. Only a
// record's first line starts at the margin.
func (r *reader) salvage(text []byte) {
	var start, end, lines, pieces int
	for line := range bytes.Lines(text) {
		if end > start && !bytes.ContainsAny(line[:1], " \t\n#:") {
			if pieces++; pieces == maxPieces || r.work < 0 {
				r.fault(1, "the rest was not read")
				return
			}
			r.piece(text[start:end])
			start, r.offset = end, lines
		}
		end += len(line)
		lines++
	}
	r.piece(text[start:])
}

// piece reads one record or, failing that, its keys before the fault.
func (r *reader) piece(text []byte) {
	for cuts := 0; cuts <= maxCuts && len(text) > 0 && (cuts < 2 || r.work > 0); cuts++ {
		if r.work -= len(text); anchor().Match(text) {
			r.work -= aliasWork
		}
		documents, err := textfile.Parse("", text)
		if err == nil {
			faults := r.faults
			if r.documents(documents); cuts > 0 {
				r.faults = faults // a cut is no fault of the log's
			}
			return
		}
		if cuts == 0 {
			r.mistake(err)
		}
		m, _ := errors.AsType[textfile.Mistake](err)
		if quote := openQuote().FindStringSubmatch(m.Cause); quote != nil { // its text may look like keys
			m.Line, _ = strconv.Atoi(quote[1])
		}
		text = beforeKey(text, m.Line)
	}
}

var keyLine = lazy.Regexp(`^ +(- )?\w+(:( |$)|$)`)

// beforeKey returns the text before the last key that is on a line or above it.
func beforeKey(text []byte, number int) []byte {
	var cut, offset int
	for line := range bytes.Lines(text) {
		if number--; number < 0 {
			break
		}
		if keyLine().Match(bytes.TrimSuffix(line, []byte("\n"))) {
			cut = offset
		}
		offset += len(line)
	}
	return text[:cut]
}
