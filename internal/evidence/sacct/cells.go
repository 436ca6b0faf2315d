package sacct

import (
	"slices"
	"strings"
)

// split divides text into cells. It undoes a spreadsheet's quotes, and reports
// whether one was left open, which may also be a name that begins with one.
func (h *header) split(text string) (cells []string, open bool) {
	if h.spans != nil {
		for _, span := range h.spans {
			cells = append(cells, text[min(span[0], len(text)):min(span[1], len(text))])
		}
		return cells, false
	}
	if !strings.Contains(text, `"`) {
		return strings.Split(text, h.delimiter), false
	}
	for more := true; more; {
		var cell string
		if inside, quoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`); quoted {
			var closed bool
			cell, inside, closed = unquote(inside)
			if h.delimiter != " " {
				inside = strings.TrimLeft(inside, " ")
			}
			if inside, more = strings.CutPrefix(inside, h.delimiter); closed && (more || inside == "") {
				cells, text = append(cells, cell), inside
				continue
			}
			open = open || !closed
		}
		cell, text, more = strings.Cut(text, h.delimiter)
		cells = append(cells, cell)
	}
	return cells, open
}

// unquote reads up to a closing quote. Two quotes stand for one.
func unquote(text string) (cell, rest string, closed bool) {
	for i := 0; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if i++; i == len(text) || text[i] != '"' {
			return strings.ReplaceAll(text[:i-1], `""`, `"`), text[i:], true
		}
	}
	return "", "", false
}

// A layout gives a line's surplus cells back to the columns that they were split from.
type layout struct {
	*header
	cells   []string
	inNodes int // of the surplus, in the node list
	rest    int // the place that has the others
}

// get returns a column's text, or nothing if the header lacks it.
func (l layout) get(c column) string {
	at := l.at[c]
	if at < 0 {
		return ""
	}
	from, to := at, at+1
	for _, wide := range [...]struct{ at, by int }{{l.at[nodeList], l.inNodes}, {l.rest, len(l.cells) - l.width - l.inNodes}} {
		if wide.at < at {
			from += wide.by
		}
		if wide.at <= at {
			to += wide.by
		}
	}
	return strings.TrimSpace(strings.Join(l.cells[from:to], l.delimiter))
}

// fit reads cells as a row. If there are too many, it takes the first layout that makes sense of them.
func (h *header) fit(cells []string, clock *Clock) (row, flaw) {
	switch surplus := len(cells) - h.width; {
	case len(cells) == 1 && h.at[jobName] == h.width-1:
		return row{}, flaw{reason: strayText}
	case surplus < 0:
		return row{}, flaw{reason: tooFew}
	case surplus == 0:
		return layout{header: h, cells: cells}.row(clock)
	}

	for _, l := range h.layouts(cells) {
		if r, bad := l.row(clock); bad.reason == "" {
			return r, bad
		}
	}
	return row{}, flaw{reason: tooMany}
}

// layouts lists the ways to read too many cells, the likeliest first.
func (h *header) layouts(cells []string) (likely []layout) {
	const mostInText = 16 // bounds the search, where a node list has commas too
	surplus := len(cells) - h.width
	var unlikely []layout
	for n := surplus; h.delimiter == "," && n > max(surplus-mostInText, 0); n-- {
		places := h.free
		if n == surplus {
			places = []int{0}
		}
		for _, rest := range places {
			if l := (layout{h, cells, n, rest}); akin(l.get(nodeList)) {
				likely = append(likely, l)
			} else {
				unlikely = append(unlikely, l)
			}
		}
	}
	for _, rest := range h.free {
		likely = append(likely, layout{h, cells, 0, rest})
	}
	if surplus == 1 && cells[h.width] == "" { // the header may lack the rows' last delimiter
		unlikely = append(unlikely, layout{header: h, cells: cells[:h.width]})
	}
	return slices.Concat(likely, unlikely)
}

// akin reports whether a list's first and last items look like nodes of one
// cluster, and not like a node and a word of the job name beside it.
func akin(list string) bool {
	first, _, _ := strings.Cut(list, ",")
	last := list[strings.LastIndex(list, ",")+1:]
	stem := func(name string) string { return name[:strings.IndexAny(name+"0", "0123456789[")] }
	return stem(first) == stem(last) || strings.HasSuffix(last, "]")
}
