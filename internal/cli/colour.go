package cli

import (
	"strings"
	"unicode"
)

// A tone is a colour, by what it means. It only ever stresses a word that says the same.
type tone string

// These are the terminal's own basic colours, which its theme keeps readable.
const (
	plain   tone = ""
	good    tone = "\x1b[32m"
	wary    tone = "\x1b[33m"
	bad     tone = "\x1b[31m"
	advice  tone = "\x1b[36m"
	heading tone = "\x1b[1m"

	reset = "\x1b[0m"
)

// paint colours text, which must have been escaped already.
func (s screen) paint(t tone, text string) string {
	if !s.colour || t == plain || text == "" {
		return text
	}
	return string(t) + text + reset
}

// state escapes a state of any kind of thing, and colours it.
func (s screen) state(text string) string { return s.paint(toneOf(text), line(text)) }

// toneOf goes by the worst word, as in "running,unreachable" or "node.down".
func toneOf(state string) tone {
	worst := plain
	for word := range strings.FieldsFuncSeq(strings.ToLower(state), func(r rune) bool { return !unicode.IsLetter(r) }) {
		switch word {
		case "failed", "down", "unreachable", "error", "crashed", "braked", "brake", "convicted", "parked", "stuck", "missing", "lost":
			return bad
		case "suspect", "degraded", "queued", "waiting", "starting", "booting", "building", "stopping", "paused", "cancelled", "preempted", "outdated", "expiring", "restoring":
			worst = wary
		case "up", "running", "succeeded", "active":
			if worst == plain {
				worst = good
			}
		}
	}
	return worst
}

// holdsStates reports whether a column or a field of that name does. Others may
// hold users' text, and a job that is named "failed" has not.
func holdsStates(name string) bool {
	switch name {
	case "STATE", "POWER", "EVENT", "State", "vm_state", "power_state":
		return true
	}
	return false
}

// labelled colours the word that begins a note, if it is one of ours.
func (s screen) labelled(note string) string {
	switch label, rest, _ := strings.Cut(note, " "); label {
	case "error:":
		return s.paint(bad, label) + " " + rest
	case "warning:":
		return s.paint(wary, label) + " " + rest
	case "hint:":
		return s.paint(advice, label) + " " + rest
	}
	return note
}
