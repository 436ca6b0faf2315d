package inventory

import (
	"iter"
	"strings"
	"unicode"
)

// A record is one row of a sheet, which may span lines.
type record struct {
	line    int
	cells   []string // as written, less their quotes
	damaged bool     // its quotes do not pair up
}

// records splits text whose lines end in \n. encoding/csv will not do: it
// either refuses the quote in 19" rack, or lets an open quote swallow the file.
func records(text string, separator byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		for rest, line := text, 1; rest != ""; {
			r, start := record{line: line}, rest
			for more := true; more; {
				var cell string
				var sound bool
				cell, rest, sound = cutCell(rest, separator)
				r.cells, r.damaged = append(r.cells, cell), r.damaged || !sound
				more = rest != "" && rest[0] == separator
				rest = rest[min(1, len(rest)):]
			}
			line += strings.Count(start[:len(start)-len(rest)], "\n")
			if !yield(r) {
				return
			}
		}
	}
}

// cutCell returns the first cell, and the text from the separator or line's end after it.
func cutCell(text string, separator byte) (cell, rest string, sound bool) {
	quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`)
	for at := 0; isQuoted; at += 2 {
		i := strings.IndexByte(quoted[at:], '"')
		if i < 0 {
			break
		}
		if at += i; strings.HasPrefix(quoted[at:], `""`) {
			continue
		}
		if rest = strings.TrimLeft(quoted[at+1:], " "); rest == "" || rest[0] == separator || rest[0] == '\n' {
			return strings.ReplaceAll(quoted[:at], `""`, `"`), rest, true
		}
		break
	}
	end := strings.IndexFunc(text, func(r rune) bool { return r == rune(separator) || r == '\n' })
	if end < 0 {
		end = len(text)
	}
	return text[:end], text[end:], !isQuoted
}

// tidy removes what a spreadsheet does not show: odd spaces, and the guards that keep a cell as text.
func tidy(cell string) string {
	cell = strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Cf, r):
			return -1
		case r != '\n' && unicode.IsSpace(r):
			return ' '
		}
		return r
	}, cell))
	if inner, guarded := strings.CutPrefix(cell, `="`); guarded {
		return strings.TrimSuffix(inner, `"`)
	}
	if strings.Count(cell, "'") == 1 {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

// filled returns the cells that hold something.
func (r record) filled() (cells []string) {
	for _, cell := range r.cells {
		if cell = tidy(cell); cell != "" {
			cells = append(cells, cell)
		}
	}
	return cells
}
