package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// A display shows the frames of a watch.
type display interface {
	room() screen // for the next frame
	show(frame) error
	outage(error)
	end()
}

// display chooses by where the results go. JSON and YAML are a stream even on a terminal.
func (a *app) display() display {
	if a.format == formatTable && screenOf(a.stdout).height > 0 {
		return &inPlace{w: a.stdout}
	}
	return &stream{stdout: a.stdout, stderr: a.stderr, spaced: a.format == formatTable}
}

// A stream prints each frame that differs from the last.
type stream struct {
	stdout, stderr io.Writer
	spaced         bool // by an empty line
	results, notes string
}

func (s *stream) room() screen { return screen{} }
func (s *stream) end()         {}

func (s *stream) outage(err error) { fmt.Fprintf(s.stderr, "%s; waiting\n", line(err.Error())) }

func (s *stream) show(f frame) (err error) {
	if notes := f.notes.String(); notes != s.notes {
		s.notes = notes
		fmt.Fprint(s.stderr, notes)
	}
	if results := f.results.String(); results != s.results {
		gap := ""
		if s.spaced && s.results != "" {
			gap = "\n"
		}
		s.results = results
		_, err = io.WriteString(s.stdout, gap+results)
	}
	return err
}

// An inPlace draws each frame over the last. It leaves the terminal in no special
// mode, so the last frame stays to be read, and nothing needs undoing after a kill.
type inPlace struct {
	w       io.Writer
	lines   []string
	shownAt time.Time
	begun   bool
}

const (
	home       = "\x1b[H"
	eraseLine  = "\x1b[K"
	eraseBelow = "\x1b[J"

	// footerLines counts the footer, and the empty line above it.
	footerLines = 2
	// shownNotes keeps warnings from crowding out the results.
	shownNotes = 2
)

func (p *inPlace) room() screen {
	s := screenOf(p.w)
	s.height = max(s.height-footerLines, 1)
	return s
}

func (p *inPlace) show(f frame) error {
	notes := f.notes.lines()
	p.lines, p.shownAt = slices.Concat(notes[:min(len(notes), shownNotes)], f.results.lines()), time.Now()
	return p.draw(plain, "Watching; Ctrl-C stops.")
}

func (p *inPlace) outage(err error) {
	// A terminal that has gone fails the next frame too.
	_ = p.draw(wary, fmt.Sprintf("As of %s, and waiting: %s", p.shownAt.Format(time.TimeOnly), line(err.Error())))
}

func (p *inPlace) draw(t tone, footer string) error {
	s := p.room()
	var out strings.Builder
	if !p.begun {
		// What was on the screen goes to the scrollback, rather than being erased.
		out.WriteString(strings.Repeat("\n", s.height+footerLines-1))
		p.begun = true
	}
	out.WriteString(home)
	shown := p.lines[:min(len(p.lines), s.height)]
	for _, l := range shown {
		// Erasing after a line that fills the width would take its last character.
		out.WriteString(eraseLine + s.fit(l) + "\n")
	}
	out.WriteString(eraseBelow)
	if more := len(p.lines) - len(shown); more > 0 {
		out.WriteString(s.fit("(" + count(more, "more line") + ")"))
	}
	out.WriteString("\n" + s.fit(s.paint(t, footer)))
	_, err := io.WriteString(p.w, out.String())
	return err
}

func (p *inPlace) end() {
	if p.begun {
		fmt.Fprint(p.w, "\r"+eraseLine)
	}
}
