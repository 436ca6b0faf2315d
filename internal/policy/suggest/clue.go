package suggest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A source is the part of the evidence that a clue is from, by the name of its matcher.
type source string

const termination, podError, output, exitCode source = "onTerminationMessage", "onPodError", "onOutput", "onExitCodes"

const (
	// lastLines is how far back the line that says what went wrong is looked for.
	lastLines = 20
	maxWords  = 16
	maxWord   = 40 // bytes
	maxSaid   = 300
	// varies stands for whatever differs from one failure to the next.
	varies = ""
)

// A clue is the one line of a failure's evidence that best says what went wrong.
type clue struct {
	source source
	line   string
	words  []string
	code   int
}

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	// A build tool's last word is that something under it failed.
	echo = regexp.MustCompile(`^(g?make(\[\d+\])?: |ninja: build stopped|exit status \d|npm (ERR!|error) +A complete log|FAIL\b\s*\S*\s*\S*$)`)

	// A summary may say that nothing did.
	none = regexp.MustCompile(`\b(0|no) (fail|error)\w*|(fail|error)\w*[=:] ?0\b`)

	alarms = []string{"error", "fatal", "fail", "panic", "exception", "denied", "refused", "cannot", "can't", "could not", "unable", "not found", "no such", "timed out", "invalid", "abort"}
)

// Said returns the line of a failure's evidence that best says what went wrong.
func Said(e fleet.Evidence) string {
	said := []rune(strings.Join(strings.Fields(colour.ReplaceAllString(clueOf(e).line, "")), " "))
	if len(said) > maxSaid {
		return string(said[:maxSaid]) + "..."
	}
	return string(said)
}

func clueOf(e fleet.Evidence) clue {
	c, _ := e.Decisive()
	if !c.Failed() {
		c.Message = "" // no rule would look at it
	}
	for _, from := range []clue{{source: termination, line: c.Message}, {source: podError, line: e.Message}, {source: output, line: string(e.Output)}} {
		if from.line, from.words = telling(from.line); from.words != nil {
			return from
		}
	}
	said := strings.TrimSpace(cmp.Or(c.Message, e.Message, string(e.Output)))
	said = cmp.Or(said[strings.LastIndexByte(said, '\n')+1:], fmt.Sprintf("exit code %d, and no message", c.ExitCode))
	return clue{source: exitCode, line: said, code: c.ExitCode}
}

// telling returns a text's last line that reads like an error, or else its last that has words.
func telling(text string) (best string, words []string) {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range slices.Backward(lines[max(len(lines)-lastLines, 0):]) {
		lower := none.ReplaceAllString(strings.ToLower(line), "")
		alarming := slices.ContainsFunc(alarms, func(alarm string) bool { return strings.Contains(lower, alarm) }) && !echo.MatchString(line)
		if words != nil && !alarming {
			continue
		}
		if own := split(line); slices.ContainsFunc(own, isWord) {
			if best, words = line, own; alarming {
				break
			}
		}
	}
	return best, words
}

func isWord(word string) bool { return strings.ContainsFunc(word, unicode.IsLetter) }

// split returns a line's words. Two that follow each other had exactly one space between them.
func split(line string) (words []string) {
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllString(line, "\t")
	}
	quoted := false
	for word := range strings.SplitSeq(strings.ReplaceAll(line, "\t", "  "), " ") {
		inQuotes := quoted || strings.ContainsAny(word, "\"`‘“") || strings.HasPrefix(word, "'")
		if quoted = quoted != (strings.Count(word, `"`)%2 == 1); inQuotes || !stable(word) {
			word = varies
		}
		if words = extend(words, word); len(words) == maxWords {
			break
		}
	}
	return words
}

// extend adds a word, unless it would only widen a gap, or begin with one.
func extend(words []string, word string) []string {
	if word == varies && (len(words) == 0 || words[len(words)-1] == varies) {
		return words
	}
	return append(words, word)
}

// stable reports whether a word is likely to be the same next time: not a number, a path or an address.
func stable(word string) bool {
	return len(word) <= maxWord && !strings.ContainsFunc(word, func(r rune) bool {
		return unicode.IsDigit(r) || r == '/' || r == '@' || r == unicode.ReplacementChar || !unicode.IsPrint(r)
	})
}
