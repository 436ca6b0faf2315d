package inventory

import (
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

var separatorLine = lazy.Regexp(`(?i)^"?sep=([[:punct:]\t])`)

// findHeader finds the separator and the row that, together, make the best header.
func findHeader(text string) (header record, rows []record, found bool) {
	separators := ",;\t|"
	if m := separatorLine().FindStringSubmatch(text); m != nil && m[1] != `"` {
		separators = m[1]
	}
	var best int
	var separator byte
	for _, candidate := range []byte(separators) {
		for r := range records(text, candidate) {
			if r.line > maxTitleRows {
				break
			} else if score := likeness(r); score > best {
				best, header, separator = score, r, candidate
			}
		}
	}
	if best == 0 {
		return header, nil, false
	}
	for r := range records(text, separator) {
		if r.line > header.line && r.filled() != nil {
			rows = append(rows, r)
		}
	}
	return header, rows, true
}

var unitCell = whole(`[(\[]?([\pL%°/-]{1,8})[)\]]?`)

// readUnits reports whether a row holds the columns' units, and takes those that the headings lack.
func (s *Sheet) readUnits(r record) bool {
	units, sized := make([]string, len(s.columns)), false
	for i, cell := range r.cells[:min(len(r.cells), len(s.columns))] {
		m := unitCell().FindStringSubmatch(strings.ToLower(tidy(cell)))
		if m == nil && tidy(cell) != "" {
			return false
		} else if m != nil {
			units[i] = m[1]
			sized = sized || slices.Contains([]meaning{asCPUs, asMemory, asDisk}, s.columns[i].meaning)
		}
	}
	if !sized || s.name(r) != "" {
		return false
	}
	for i, c := range s.columns {
		if c.unit == "" {
			s.columns[i].unit = units[i]
		} else if sizeUnit().MatchString(units[i]) && units[i][0] != c.unit[0] {
			s.refuse(r.line, "keep the one that is right", "the column %.80q is said to be in %s here", c.heading, strings.ToUpper(units[i]))
		}
	}
	s.skip(r.line, "a row of units")
	return true
}

var (
	totalsLabel = lazy.Regexp(`(?i)^((sub|grand)[ -]?)?(totals?|sum|summe|gesamt|count|average)($|[ :(])`)
	onlyNumbers = whole(`[\d\s.,'’]*`)
	ruling      = whole("[-=_:+]+|```\\w*")
)

// passesOver reports whether a row is not a node, and notes it unless that is plain.
func (s *Sheet) passesOver(r record) bool {
	cells := r.filled()
	name := s.name(r)
	switch {
	case r.damaged:
		return false
	case slices.EqualFunc(cells, s.header.filled(), strings.EqualFold), ruling().MatchString(strings.Join(cells, "")):
	case strings.HasPrefix(cells[0], "#") && (name == "" || name == cells[0] || len(r.cells) != len(s.columns)):
		s.skip(r.line, "a comment")
	case totalsLabel().MatchString(cells[0]) && (name == cells[0] || name == "" || onlyNumbers().MatchString(name)),
		totalsLabel().MatchString(name), name == "" && onlyNumbers().MatchString(strings.Join(cells, "")):
		s.skip(r.line, "a row of totals")
	case len(cells) == 1 && len(s.header.filled()) > 1 && strings.Contains(cells[0], " ") && !strings.ContainsAny(cells[0], ";\t"):
		s.skip(r.line, "a row that has only a remark")
	default:
		return false
	}
	return true
}

func (s *Sheet) name(r record) string {
	if i := slices.IndexFunc(s.columns, func(c column) bool { return c.meaning == asName }); i < len(r.cells) {
		return value(r.cells[i])
	}
	return ""
}

// fits refuses a row whose cells may have slid into other columns. It quotes none, since one may be a password.
func (s *Sheet) fits(r record, width int) bool {
	secrets := slices.ContainsFunc(s.columns, func(c column) bool { return c.meaning == asBMCPassword || c.meaning == asAnotherSecret })
	headed := len(s.columns)
	for s.columns[headed-1].heading == "" {
		headed--
	}
	spills := len(r.cells) > len(s.columns) && (len(r.cells) > width || record{cells: r.cells[len(s.columns):]}.filled() != nil)
	switch {
	case r.damaged:
		s.refuse(r.line, `close it just before the separator, and write a quote inside a cell as ""`, "a cell opens a quote and does not close it")
	case spills, secrets && len(r.cells) < headed:
		s.refuse(r.line, "give the row one cell for each column, with quotes around any that holds the separator", "the row has %d cells, and the header has %d", len(r.cells), len(s.columns))
	default:
		return true
	}
	return false
}
