package audit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A NodeList names nodes in Slurm's notation, as "n[01-02,04],r[1-2]g[1-4]".
// A node's name is a list of one.
//
// Lists are kept unexpanded, so a history takes no more room than its file.
type NodeList string

// MaxWidth is the most nodes that a list may name.
const MaxWidth = 1 << 16

// Count returns how many nodes the list names, without expanding it. That is
// zero if it is malformed, or names more than MaxWidth.
func (l NodeList) Count() int {
	_, count := l.parse()
	return count
}

// Names returns the list's nodes in order, each once, or none if its Count is zero.
func (l NodeList) Names() (names []string) {
	patterns, _ := l.parse()
	for _, p := range patterns {
		names = p.expand(names, "")
	}
	slices.SortFunc(names, fleet.CompareNames)
	return slices.Compact(names)
}

// A pattern is one item of a list. It names the product of its parts.
type pattern []part

// A part is some text, and the numbers in the brackets after it, if there are any.
type part struct {
	text  string
	spans []span
}

type span struct{ first, last, digits int }

func (l NodeList) parse() (patterns []pattern, total int) {
	for rest, more := string(l), true; more; {
		p, count, after := parsePattern(rest)
		rest, more = strings.CutPrefix(after, ",")
		if total += count; count == 0 || total > MaxWidth || !more && rest != "" {
			return nil, 0
		}
		patterns = append(patterns, p)
	}
	return patterns, total
}

// parsePattern reads the pattern that s begins with. Its count is zero if there is none.
func parsePattern(s string) (p pattern, count int, rest string) {
	count, length := 1, 0
	for {
		end := strings.IndexFunc(s, func(r rune) bool { return !inName(r) })
		if end < 0 {
			end = len(s)
		}
		next := part{text: s[:end]}
		s, length = s[end:], length+end
		if !strings.HasPrefix(s, "[") {
			if p = append(p, next); length == 0 || length > fleet.MaxNameLength || strings.IndexAny(p[0].text, ".@-") == 0 {
				return nil, 0, ""
			}
			return p, count, s
		}
		inside, after, closed := strings.Cut(s[1:], "]")
		numbers, digits := 0, 0
		for text := range strings.SplitSeq(inside, ",") {
			sp, ok := parseSpan(text)
			if numbers += sp.last - sp.first + 1; !ok || !closed || numbers > MaxWidth/count {
				return nil, 0, ""
			}
			next.spans, digits = append(next.spans, sp), max(digits, sp.digits, len(strconv.Itoa(sp.last)))
		}
		p, s, count, length = append(p, next), after, count*numbers, length+digits
	}
}

func inName(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("_.@-", r)
}

func parseSpan(s string) (span, bool) {
	from, to, isRange := strings.Cut(s, "-")
	if !isRange {
		to = from
	}
	first, err := strconv.ParseUint(from, 10, 30)
	if err != nil {
		return span{}, false
	}
	last, err := strconv.ParseUint(to, 10, 30)
	return span{int(first), int(last), len(from)}, err == nil && first <= last
}

func (p pattern) expand(names []string, prefix string) []string {
	prefix += p[0].text
	if len(p) == 1 {
		return append(names, prefix)
	}
	for _, sp := range p[0].spans {
		for n := sp.first; n <= sp.last; n++ {
			names = p[1:].expand(names, fmt.Sprintf("%s%0*d", prefix, sp.digits, n))
		}
	}
	return names
}
