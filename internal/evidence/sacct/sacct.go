// Package sacct reads the job history that Slurm's sacct prints.
//
// sacct quotes and escapes nothing, so a job's name may hold the delimiter or
// a line end. Counting fields therefore cannot tell where a row is. A row is
// whatever has a state, times and a node list where the header puts them.
package sacct

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/policy/audit"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

// Command prints the history that serves best.
const Command = "TZ=UTC sacct -a -D -X -P -S now-7days -E now -o JobID,Cluster,Partition,User,State,Submit,Start,End,NNodes,NodeList,JobName"

const (
	runCommand = "give it the output of: " + Command

	maxPreamble = 100 // lines above the header
	maxRowLines = 50  // that line ends in its text may spread a row over
)

// Read passes each run in UTF-8 text to add, and accounts for the other
// lines. An error about the text is a textfile.Mistake.
func Read(name string, text io.Reader, clock *Clock, add func(audit.Run)) (audit.Tally, error) {
	r := reader{name: name, clock: clock, add: add, lines: lineReader{in: bufio.NewReaderSize(text, 64<<10)}}
	err := r.findHeader()
	for err == nil && r.lines.next() {
		err = r.read(r.lines.line)
	}
	if r.lines.err != nil {
		return r.Tally, r.lines.err
	}
	if err != nil {
		return r.Tally, err
	}
	r.giveUp(len(r.pending))
	return r.Tally, r.checkWhole()
}

type reader struct {
	audit.Tally
	name  string
	clock *Clock
	add   func(audit.Run)

	lines   lineReader
	header  *header
	pending []line         // that are no rows by themselves, but may make one together
	alike   map[string]int // counts the rows that have no job id, by what they hold
}

func (r *reader) mistake(line int, cause, remedy string) error {
	return textfile.Mistake{File: r.name, Line: line, Cause: cause, Remedy: remedy}
}

// findHeader passes over any prompt or title.
func (r *reader) findHeader() error {
	err := r.mistake(0, "it is empty", runCommand)
	var likeliest int
	var preamble []string
	for r.lines.next() && r.lines.number <= maxPreamble {
		h := parseHeader(r.lines.text)
		if h != nil && len(h.missing()) == 0 {
			r.use(h)
			// Under sacct --noheader, the text above would be the real rows.
			if !h.isBlank(strings.Join(preamble, "")) {
				r.noteForgeable("text stands above its header, so the header may be part of a job's name")
			}
			return nil
		}
		preamble = append(preamble, r.lines.text)
		switch {
		case h != nil && h.known > likeliest:
			likeliest = h.known
			err = r.mistake(r.lines.number, "the header has no column for "+strings.Join(h.missing(), " or "), runCommand)
		case likeliest == 0 && strings.TrimSpace(r.lines.text) != "":
			err = r.mistake(0, "it has no header that names sacct's columns, and is not ostler's own history", runCommand)
		}
	}
	return err
}

func (r *reader) use(h *header) {
	r.header = h
	if column := h.freeText(); column != "" {
		r.noteForgeable(fmt.Sprintf("its column %.40q may hold a user's own text, in which a line end forges a row", column))
	}
	for _, name := range h.lacks() {
		if !slices.Contains(r.Lacks, name) {
			r.Lacks = append(r.Lacks, name)
		}
	}
}

func (r *reader) read(l line) error {
	if l.tooLong {
		r.giveUp(len(r.pending))
		r.Skip(tooLong, l.number, l.text)
		return nil
	}
	if len(r.pending) == 0 && r.header.isBlank(l.text) || r.header.takeRuler(l.text) {
		return nil
	}
	cells, open := r.header.split(l.text)
	row, bad := r.header.fit(cells, r.clock)
	switch {
	case bad.reason == cutShort:
		return r.mistake(l.number, fmt.Sprintf("sacct has cut %q short to fit its column", bad.text), runCommand)
	case bad.reason == "" && !open:
		r.giveUp(len(r.pending))
		r.take(row)
	default:
		// Joined files repeat the header, and may have other columns.
		if h := r.header.successor(l.text); h != nil {
			r.giveUp(len(r.pending))
			r.use(h)
			break
		}
		r.pending = append(r.pending, l)
		if r.join(); len(r.pending) == 1 && !open && len(cells) >= r.header.width {
			r.giveUp(1) // it lacks nothing that a later line could give it
		}
	}
	return nil
}

// join takes the pending lines as one row if they are, and gives up on those that can no longer begin one.
func (r *reader) join() {
	for len(r.pending) > 1 {
		texts := make([]string, len(r.pending))
		for i, l := range r.pending {
			texts[i] = l.text
		}
		text := strings.Join(texts, "\n")
		cells, open := r.header.split(text)
		if open || len(cells) < r.header.width {
			if len(r.pending) < maxRowLines && len(text) < maxLine {
				return
			}
		} else if row, bad := r.header.fit(cells, r.clock); bad.reason == "" {
			r.take(row)
			r.pending = nil
			return
		}
		r.giveUp(1)
	}
}

// giveUp judges the first n pending lines each by itself.
func (r *reader) giveUp(n int) {
	for _, l := range r.pending[:n] {
		cells, _ := r.header.split(l.text)
		if row, bad := r.header.fit(cells, r.clock); bad.reason == "" {
			r.take(row) // the quote that it left open was part of a name
		} else if !r.header.isBlank(l.text) {
			r.Skip(bad.reason, l.number, bad.orElse(l.text))
		}
	}
	r.pending = r.pending[n:]
}

func (r *reader) take(row row) {
	switch row.meaning {
	case step:
		r.Steps++
	case neutral:
		r.Neutral++
	case unfinished:
		r.Unfinished++
	case success, failure:
		if row.ID == "" {
			r.identify(&row.Run)
		}
		r.Runs++
		r.add(row.Run)
	}
}

// identify names a run that has no job id by what its row holds. Like rows of
// one file are then different runs, and those of another file are the same ones again.
func (r *reader) identify(run *audit.Run) {
	if r.alike == nil {
		r.alike = make(map[string]int)
	}
	run.ID = fmt.Sprintf("%s@%s", run.Nodes, run.Ended.UTC().Format(standardTime))
	key := fmt.Sprintln(run.ID, run.Started.Unix(), run.Submitted.Unix(), run.Failed, run.Cluster, run.Class, run.Owner, run.Work)
	r.alike[key]++
	run.Task = fmt.Sprint(key, r.alike[key])
}

// checkWhole refuses a file that would pass for a history in which nothing went wrong.
func (r *reader) checkWhole() error {
	i := slices.IndexFunc(r.Skipped, func(s audit.Skip) bool { return s.Reason == badTime })
	switch {
	case r.Runs > 0:
		return nil
	case i >= 0:
		return r.mistake(r.Skipped[i].FirstLine, fmt.Sprintf("cannot tell what time %q is", r.Skipped[i].Example), r.clock.remedy())
	case r.Neutral+r.Unfinished > 0:
		return nil
	case len(r.Skipped) > 0:
		s := r.Skipped[0]
		return r.mistake(s.FirstLine, fmt.Sprintf("no line can be read as a job; the first has %s: %q", s.Reason, s.Example), runCommand)
	case r.Steps > 0:
		return r.mistake(0, "it has steps, but no jobs", runCommand)
	}
	return r.mistake(0, "it has a header, but no jobs", runCommand)
}
