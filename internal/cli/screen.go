package cli

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// A screen is what a writer can show. The zero screen is a pipe's: no colour, and no edges.
type screen struct {
	colour        bool
	width, height int
}

// The size of a terminal that does not know its own.
const usualWidth, usualHeight = 80, 24

// screenOf takes a dumb terminal for a pipe, since it knows no escapes.
func screenOf(w io.Writer) screen {
	switch w := w.(type) {
	case *page:
		return w.screen
	case *os.File:
		if columns, rows, err := term.GetSize(int(w.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
			return screen{os.Getenv("NO_COLOR") == "", cmp.Or(columns, usualWidth), cmp.Or(rows, usualHeight)}
		}
	}
	return screen{}
}

// A page is output that is being put together for a screen.
type page struct {
	bytes.Buffer
	screen screen
}

func pageFor(w io.Writer) *page { return &page{screen: screenOf(w)} }

// lines returns what has been written, without the newlines.
func (p *page) lines() []string {
	if p.Len() == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(p.String(), "\n"), "\n")
}

// fit cuts a line, which may have colours in it, to the screen's width.
func (s screen) fit(text string) string {
	const mark = "..."
	if s.width == 0 || columnsOf(text) <= s.width {
		return text
	}
	kept, _ := upTo(text, s.width-len(mark))
	if strings.Contains(kept, "\x1b") {
		kept += reset
	}
	return kept + mark[:min(len(mark), s.width)]
}

// columnsOf counts the columns of a terminal that a line takes.
func columnsOf(text string) int {
	_, columns := upTo(text, 2*len(text))
	return columns
}

// upTo returns as much of a line as fits in most columns, and how many that takes.
func upTo(text string, most int) (kept string, columns int) {
	inColour := false
	for i, r := range text {
		if inColour || r == '\x1b' {
			inColour = r != 'm'
			continue
		}
		n := runeColumns(r)
		if columns+n > most {
			return text[:i], columns
		}
		columns += n
	}
	return text, columns
}

func runeColumns(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	} else if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	} else if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
