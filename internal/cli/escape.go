package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// line makes text safe for one line of a terminal: control characters, invalid
// bytes and marks that reorder text are shown as escapes.
func line(s string) string { return escape(s, "") }

// block is line for text that keeps its newlines and tabs.
func block(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		unsafe := unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == utf8.RuneError && size == 1
		if unsafe && !strings.ContainsRune(keep, r) {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// indent writes text as a block, each line after the prefix.
func indent(w io.Writer, prefix, text string) {
	for l := range strings.Lines(block(strings.TrimRight(text, "\n"))) {
		fmt.Fprintln(w, strings.TrimRight(prefix+l, " \n"))
	}
}
