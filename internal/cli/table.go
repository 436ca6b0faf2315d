package cli

import (
	"cmp"
	"io"
	"strings"
)

// A table lines up rows of text, whoever wrote the text. It is not a
// tabwriter, which would count a colour's escapes towards a cell's width.
type table struct{ *grid }

type grid struct {
	w      io.Writer
	screen screen
	header []string
	rows   [][]string
}

// newTable starts a table, with a header row if one is given.
func newTable(w io.Writer, header ...string) table {
	t := table{&grid{w: w, screen: screenOf(w), header: header}}
	if len(header) > 0 {
		t.tonedRow(func(int) tone { return heading }, header...)
	}
	return t
}

// row adds a row. An empty cell shows as "-", so that awk finds its columns.
func (t table) row(cells ...string) {
	t.tonedRow(func(i int) tone {
		if t.screen.colour && i < len(t.header) && holdsStates(t.header[i]) {
			return toneOf(cells[i])
		}
		return plain
	}, cells...)
}

// tonedRow is row with a tone for each column.
func (t table) tonedRow(toneAt func(column int) tone, cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = t.screen.paint(toneAt(i), cmp.Or(line(cell), "-"))
	}
	t.rows = append(t.rows, safe)
}

// field adds a row of a name and its value, unless the value is empty.
func (t table) field(name, value string) {
	if value == "" {
		return
	}
	t.tonedRow(func(i int) tone {
		if i == 1 && holdsStates(name) {
			return toneOf(value)
		}
		return plain
	}, name+":", value)
}

// end writes the table out. An error shows when print writes the page.
func (t table) end() {
	const gap = 2
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columnsOf(cell))
		}
	}
	var out strings.Builder
	for _, row := range t.rows {
		for i, cell := range row {
			if out.WriteString(cell); i < len(row)-1 {
				out.WriteString(strings.Repeat(" ", widths[i]-columnsOf(cell)+gap))
			}
		}
		out.WriteByte('\n')
	}
	t.rows = nil
	_, _ = io.WriteString(t.w, out.String())
}
