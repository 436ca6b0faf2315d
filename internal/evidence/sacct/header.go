package sacct

import (
	"slices"
	"strings"
	"unicode"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

// A column is one of sacct's that the reader knows.
type column int

const (
	jobID column = iota
	jobIDRaw
	cluster
	partition
	user
	uid
	jobName
	state
	submit
	start
	end
	elapsed
	elapsedRaw
	nNodes
	nodeList
	failedNode
	columns
)

var columnNames = [columns]string{
	"JobID", "JobIDRaw", "Cluster", "Partition", "User", "UID", "JobName", "State",
	"Submit", "Start", "End", "Elapsed", "ElapsedRaw", "NNodes", "NodeList", "FailedNode",
}

// A header says how to split a line, and where each column is.
type header struct {
	text      string
	delimiter string
	spans     [][]int // of the columns in fixed width, once a ruler has given them

	width int
	at    [columns]int // -1 for a column that is missing
	known int
	// free lists the places where text may hold the delimiter, the likeliest first.
	free []int
}

var (
	// A command that asks for columns names them as a header does.
	commandLine = lazy.Regexp(`(^|[\s/])sacct\s|(^|\s)(-[A-Za-z]*o|--format)|SACCT_FORMAT`)
	punctuation = lazy.Regexp(`[^\pL\pN]+`)
	// beforeState finds a delimiter that has letters in it, as <SEP>.
	beforeState = lazy.Regexp(`(?i)[^\pL\pN]+[\pL\pN]+[^\pL\pN]+(?:state|end)`)
	dashes      = lazy.Regexp(`-+`)
)

// parseHeader returns the header that a line is, or nil.
func parseHeader(text string) (best *header) {
	const longest, mostTries = 8 << 10, 10
	if len(text) > longest || commandLine().MatchString(text) {
		return nil
	}
	candidates := punctuation().FindAllString(text, -1)
	for _, match := range beforeState().FindAllString(text, -1) {
		candidates = append(candidates, strings.TrimRightFunc(match, unicode.IsLetter))
	}
	var tried []string
	for _, delimiter := range candidates {
		if delimiter = strings.Trim(delimiter, `" `); delimiter == "" {
			delimiter = " "
		}
		if len(tried) == mostTries || slices.Contains(tried, delimiter) {
			continue
		}
		tried = append(tried, delimiter)
		if h := newHeader(text, delimiter); h.known >= 2 && (best == nil || h.known > best.known) {
			best = h
		}
	}
	return best
}

func newHeader(text, delimiter string) *header {
	h := &header{text: text, delimiter: delimiter}
	h.name()
	return h
}

// name finds the columns, in any case and spacing: JobID, job_id and "Job Id" are one.
func (h *header) name() {
	cells, _ := h.split(h.text)
	h.width, h.known, h.free = len(cells), 0, nil
	for c := range columns {
		h.at[c] = -1
	}
	afterKnown := true
	for i, cell := range cells {
		cell = punctuation().ReplaceAllString(cell, "")
		c := slices.IndexFunc(columnNames[:], func(name string) bool { return strings.EqualFold(name, cell) })
		if c >= 0 && h.at[c] < 0 {
			h.at[c] = i
			h.known++
			afterKnown = true
		} else if cell != "" && afterKnown { // which of two unknown neighbours holds it makes no difference
			h.free, afterKnown = append(h.free, i), false
		}
	}
	if h.has(jobName) {
		h.free = slices.Insert(h.free, 0, h.at[jobName])
	}
	if h.delimiter == " " && h.has(state) {
		h.free = append(h.free, h.at[state]) // as in "CANCELLED by 0"
	}
}

func (h *header) has(c column) bool { return h.at[c] >= 0 }

// missing names the columns without which nothing can be told.
func (h *header) missing() []string {
	return h.absent([]column{nodeList}, []column{state}, []column{end})
}

// lacks names the columns that would make verdicts surer.
func (h *header) lacks() []string {
	return h.absent([]column{jobID, jobIDRaw}, []column{user, uid}, []column{jobName}, []column{start, elapsed, elapsedRaw})
}

// absent names the first column of each choice that the header has none of.
func (h *header) absent(choices ...[]column) (names []string) {
	for _, choice := range choices {
		if !slices.ContainsFunc(choice, h.has) {
			names = append(names, columnNames[choice[0]])
		}
	}
	return names
}

// successor returns the header that a later line is, if it is a sufficient one.
func (h *header) successor(text string) *header {
	if !strings.Contains(strings.ToLower(text), "list") { // spares most lines the search
		return nil
	}
	if next := parseHeader(text); next != nil && len(next.missing()) == 0 {
		return next
	}
	return nil
}

// takeRuler reports whether a line is the dashes that sacct prints under a
// header in fixed width, and takes the columns' places from it.
func (h *header) takeRuler(text string) bool {
	if h.delimiter != " " || !strings.HasPrefix(text, "-") || strings.Trim(text, "- ") != "" {
		return false
	}
	h.spans = dashes().FindAllStringIndex(text, -1)
	h.name()
	return true
}

// isBlank reports whether a line has nothing but empty cells.
func (h *header) isBlank(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r != '"' && !unicode.IsSpace(r) && !strings.ContainsRune(h.delimiter, r)
	})
}
