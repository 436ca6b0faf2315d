package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

const (
	maxTitleRows = 100
	maxColumns   = 1024
)

// A Sheet is a lab's spreadsheet, read. If it has mistakes, none of it may be used.
type Sheet struct {
	Listing  bool // it is another program's list
	Nodes    []api.NodeEntry
	Lines    []int    // of each node
	Skipped  []Remark // what was left out on purpose
	Mistakes []Remark

	header  record
	columns []column
}

// A Remark is something said of one line. None quotes a password.
type Remark struct {
	Line          int
	Cause, Remedy string
}

func (s *Sheet) refuse(line int, remedy, format string, args ...any) {
	s.Mistakes = append(s.Mistakes, Remark{line, fmt.Sprintf(format, args...), remedy})
}

func (s *Sheet) skip(line int, format string, args ...any) {
	s.Skipped = append(s.Skipped, Remark{Line: line, Cause: fmt.Sprintf(format, args...)})
}

// ReadSheet reads CSV whose lines end in \n. Each row changes only what the sheet has columns for.
func ReadSheet(text string) *Sheet {
	s := &Sheet{}
	header, rows, found := findHeader(text)
	if !found {
		s.refuse(1, "head the column of names with Name, Node, Host or Hostname, and save the sheet as CSV", "no row is a header with a column for the nodes' names")
		return s
	}
	s.header, s.columns = header, readHeader(header, rows)
	s.checkColumns()
	if len(rows) > 0 && s.readUnits(rows[0]) {
		rows = rows[1:]
	}
	rows = slices.DeleteFunc(rows, s.passesOver)
	width := maxColumns
	for _, r := range rows {
		width = min(width, len(r.cells))
	}
	lines := make(map[string]int)
	for _, r := range rows {
		// Some programs end every row but the header with a separator.
		if !s.fits(r, max(width, len(s.columns))) {
			continue
		}
		entry := s.readRow(r)
		if first, twice := lines[entry.Name]; twice && entry.Name != "" {
			s.refuse(r.line, "keep one of the two, or rename it", "node %.80q is also on line %d", entry.Name, first)
		}
		lines[entry.Name], s.Nodes, s.Lines = r.line, append(s.Nodes, entry), append(s.Lines, r.line)
	}
	if len(rows) == 0 {
		s.refuse(header.line, "put a row for each node below it", "the sheet has a header and no nodes")
	}
	return s
}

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

func (s *Sheet) checkColumns() {
	first := make(map[string]string)
	for i, c := range s.columns {
		switch other, twice := first[c.target()]; {
		case c.meaning == asAnotherSecret:
			s.skip(s.header.line, "the column %.80q, which looks like a password; if it is the BMC's, head it BMC password", c.heading)
		case c.meaning == unused:
		case twice:
			s.refuse(s.header.line, "rename or delete one of the two", "the columns %.80q and %.80q both give %s", other, c.heading, c.target())
			s.columns[i].meaning = asAnotherSecret // which is passed over
		default:
			first[c.target()] = c.heading
		}
	}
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

var (
	nothing      = lazy.Regexp(`(?i)^([-–—?]+|n/?a|none|null|nan|\\N)$`)
	formulaError = lazy.Regexp(`^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|##+)$`)
)

// value returns what a cell says, or "" for any of the ways of saying nothing.
func value(cell string) string {
	if cell = tidy(cell); nothing().MatchString(cell) {
		return ""
	}
	return cell
}

func (s *Sheet) readRow(r record) api.NodeEntry {
	entry := api.NodeEntry{Name: s.name(r)}
	for i, cell := range r.cells[:min(len(r.cells), len(s.columns))] {
		switch c := s.columns[i]; {
		case c.meaning == asAnotherSecret:
		case c.meaning == unused:
			if remark := (Remark{Line: s.header.line, Cause: fmt.Sprintf("column %d, which has no heading", i+1)}); value(cell) != "" && !slices.Contains(s.Skipped, remark) {
				s.Skipped = append(s.Skipped, remark)
			}
		case c.meaning == asBMCPassword:
			if value(cell) != "" {
				entry.BMCPassword = new(strings.TrimSpace(cell))
			}
		case formulaError().MatchString(tidy(cell)):
			s.refuse(r.line, "mend the formula, or empty the cell", "%.80s holds the spreadsheet's error %.20s", c.heading, tidy(cell))
		default:
			s.readCell(r.line, c, value(cell), &entry.NodeChange)
		}
	}
	if entry.BMC != nil && *entry.BMC == "" {
		// Labs fill the same user and password down a whole column.
		entry.BMCUser, entry.BMCPassword, entry.BMCCipherSuite = nil, nil, nil
	}
	_, problems := Changed(fleet.Node{Name: entry.Name}, entry.NodeChange)
	for _, p := range problems {
		switch {
		case p.Field == "name" && entry.Name == "":
			s.refuse(r.line, "fill it in, or delete the row", "the row has no name")
		case p.Field != wholePower: // the site may know the rest of that
			s.refuse(r.line, p.Remedy, "%s", p.Cause)
		}
	}
	return entry
}

// readCell adds a cell to a change. An empty one clears what its column sets.
func (s *Sheet) readCell(line int, c column, cell string, change *api.NodeChange) {
	switch c.meaning {
	case asClass:
		change.ResourceClass = &cell
	case asAddress:
		change.Address = &cell
	case asBMC:
		change.BMC = &cell
	case asBMCUser:
		change.BMCUser = &cell
	case asCipherSuite:
		suite, ok := parseWhole(cell)
		if change.BMCCipherSuite = &suite; !ok && cell != "" {
			s.refuse(line, "most BMCs take 3 or 17", "%.80s: %.40q is not a number", c.heading, cell)
		}
	case asRunner:
		if change.Runner = new(yes().MatchString(cell)); !*change.Runner && !no().MatchString(cell) {
			s.refuse(line, "write yes or no", "%.80s: %.40q is neither yes nor no", c.heading, cell)
		}
	case asProperty:
		setProperty(change, c.key, strings.Join(strings.Fields(cell), " "))
	case asCPUs, asMemory, asDisk:
		s.readSize(line, c, cell, change)
	case asTraits:
		change.ClearTraits, change.Traits = true, strings.Fields(strings.Join(items(cell, ",;|\n"), " "))
	case asCapability:
		if cell == "" {
			change.RemoveCapabilities = append(change.RemoveCapabilities, c.key)
		} else {
			change.Capabilities = merged(change.Capabilities, nil, map[string][]string{c.key: items(cell, ",;|/\n")})
		}
	case asCapabilities:
		all, ok := match.ParseCapabilities(strings.ReplaceAll(cell, "|", ","))
		if change.ClearCapabilities = true; !ok {
			s.refuse(line, "write each as name:value, as in boot_mode:uefi,bios", "%.80s: %.40q names no capability", c.heading, cell)
		}
		for _, one := range all[:min(len(all), maxItems+1)] {
			change.Capabilities = merged(change.Capabilities, nil, map[string][]string{one.Name: one.Values})
		}
	}
}

var (
	yes = lazy.Regexp(`(?i)^(y|yes|t|true|1|x|on|✓|ja|wahr|oui|vrai)$`)
	no  = lazy.Regexp(`(?i)^(|n|no|f|false|0|off|nein|falsch|non|faux)$`)
)

// items splits a list in a cell, with or without the brackets and quotes that a script would write.
func items(cell, separators string) (all []string) {
	for item := range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if item = strings.Trim(item, `[]"' `); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func setProperty(change *api.NodeChange, name, value string) {
	if value == "" {
		change.RemoveProperties = append(change.RemoveProperties, name)
		return
	} else if change.Properties == nil {
		change.Properties = make(map[string]string)
	}
	change.Properties[name] = value
}

func (s *Sheet) readSize(line int, c column, cell string, change *api.NodeChange) {
	amount, err := readAmount(c, cell)
	setProperty(change, string(c.meaning), amount)
	if cell == "" || err == nil {
		return
	}
	remedy := "write plain digits, as 16; a size may have its unit, as 16 GB"
	if errors.Is(err, errNoUnit) {
		remedy = fmt.Sprintf("head the column %[1]s (GB) or %[1]s (MB), or put the unit in each cell", c.heading)
	} else if errors.Is(err, errAmbiguous) {
		remedy = "write it with no thousands mark and at most two decimals, as 1024 or 1.5"
	}
	s.refuse(line, remedy, "%.80s: %.40q %s", c.heading, cell, err)
}
