package cli

import (
	"fmt"
	"slices"
	"strings"
)

// A section is a part of the status, whose last items give way on a small screen.
type section struct {
	head  []string
	items [][]string // each is some lines
	left  int        // how many items were left out
	// urgent keeps its items for longer than the others do.
	urgent bool
}

// tableSection has a title, and the rows of the table that a page holds.
func tableSection(title string, p *page) section {
	rows := p.lines()
	s := section{head: []string{title, "  " + rows[0]}}
	for _, row := range rows[1:] {
		s.items = append(s.items, []string{"  " + row})
	}
	return s
}

func linesOf(sections []section) (lines []string) {
	for i, s := range sections {
		if i > 0 && len(s.head)+len(s.items)+len(sections[i-1].head)+len(sections[i-1].items) > 2 {
			lines = append(lines, "") // two lone lines need nothing between them
		}
		lines = append(lines, s.head...)
		for _, item := range s.items {
			lines = append(lines, item...)
		}
		if s.left > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which --all shows", s.left))
		}
	}
	return lines
}

// shrink drops items from the longest section until all fit in a height, or each has only one.
func shrink(sections []section, height int) {
	for len(linesOf(sections)) > height {
		var longest *section
		most := 0
		for i, s := range sections {
			size := 2 * len(s.items)
			if s.urgent {
				size = len(s.items)
			}
			// To swap a section's only spare line for "and 1 more" would save nothing.
			if saves := len(s.items) > 2 || len(s.items) == 2 && (s.left > 0 || len(s.items[1]) > 1); saves && size >= most {
				longest, most = &sections[i], size
			}
		}
		if longest == nil {
			return
		}
		longest.items, longest.left = longest.items[:len(longest.items)-1], longest.left+1
	}
}

// wrap spends spare lines on the first line of each item, which would otherwise be cut at the width.
func (s *section) wrap(width, spare int) {
	const hanging = "    "
	for i, item := range s.items {
		for at := 0; spare > 0 && width > 0 && columnsOf(item[at]) > width; at, spare = at+1, spare-1 {
			fits, _ := upTo(item[at], width+1)
			space := strings.LastIndex(fits, " ")
			if space <= len(hanging) {
				break
			}
			item = slices.Replace(item, at, at+1, item[at][:space], hanging+item[at][space+1:])
		}
		s.items[i] = item
	}
}
