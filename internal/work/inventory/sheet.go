package inventory

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/api"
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

// add adds a node. lines has the line of each name so far.
func (s *Sheet) add(line int, entry api.NodeEntry, lines map[string]int) {
	if first, twice := lines[entry.Name]; twice && entry.Name != "" {
		s.refuse(line, "keep one of the two, or rename it", "node %.80q is also on line %d", entry.Name, first)
	}
	lines[entry.Name], s.Nodes, s.Lines = line, append(s.Nodes, entry), append(s.Lines, line)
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
		s.add(r.line, s.readRow(r), lines)
	}
	if len(rows) == 0 {
		s.refuse(header.line, "put a row for each node below it", "the sheet has a header and no nodes")
	}
	return s
}
