package ansible

import (
	"fmt"
	"regexp"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

// A pythonism is syntax that Python has, and that RE2 refuses or takes for something else.
type pythonism struct {
	syntax func() *regexp.Regexp
	advice string // with $1 for the syntax's first group
}

func only(syntax, advice string) pythonism {
	return pythonism{lazy.Regexp(`^(?:` + syntax + `)`), advice}
}

const noSpelling = ", which has no RE2 spelling"

var (
	anywhere = []pythonism{
		only(`\\u([[:xdigit:]]{4})`, `; in RE2 write \x{$1}`),
		only(`\\U0{0,4}([[:xdigit:]]{4,8})`, `; in RE2 write \x{$1}`),
		only(`\\N\{[^}]{0,80}\}`, `; in RE2 write the character itself, or its code as \x{2014}`),
		only(`\\([^\x00-\x7f])`, `; in RE2 write $1 with no backslash`),
	}
	inClass  = append([]pythonism{only(`\\b`, `; in RE2 write \x08`)}, anywhere...)
	outClass = append([]pythonism{
		only(`\\Z`, `; in RE2 write \z`),
		only(`\{,(\d*)\}`, `; in RE2 write {0,$1}`),
		only(`([*+?]|\{\d+(?:,\d*)?\})\+`, `: a possessive repeat; in RE2 write $1`),
		only(`\(\?>`, `: an atomic group; in RE2 write (?:`),
		only(`\(\?#`, `: a comment; in RE2 leave it out`),
		only(`\(\?[=!]`, `: a lookahead`+noSpelling),
		only(`\(\?<[=!]`, `: a lookbehind`+noSpelling),
		only(`\(\?P=\w+\)`, `: a backreference`+noSpelling),
		only(`\(\?\(`, `: a conditional`+noSpelling),
		only(`\(\?[-a-zL]*x[-a-zL]*[:)]`, `; in RE2 leave out the flag x, and the pattern's spaces and comments`),
		only(`\(\?[-a-zL]*([auL])[-a-zL]*[:)]`, `; in RE2 leave out the flag $1`),
		only(`\\[1-9]\d?`, `: a backreference`+noSpelling),
	}, anywhere...)

	// token is text inside which no syntax begins. Three octal digits are a character to both engines.
	token     = lazy.Regexp(`^(?s:\\Q.*?(?:\\E|$)|\\[xpP]\{\^?\w*\}|\\?.)`)
	octal     = lazy.Regexp(`^\\[0-7]{3}`)
	wholeSet  = lazy.Regexp(`^\[:\^?[a-z]+:\]`)
	openClass = lazy.Regexp(`^\[\^?\]?`)
)

// pythonOnly names the first Python-only syntax in a pattern, with what to write instead.
func pythonOnly(pattern string) error {
	for rest, class := pattern, false; rest != ""; {
		step, table := token().FindString(rest), outClass
		switch {
		case octal().MatchString(rest):
			table = nil
		case class && wholeSet().MatchString(rest):
			step, table = wholeSet().FindString(rest), nil
		case class:
			table, class = inClass, step != "]"
		case step == "[":
			step, class = openClass().FindString(rest), true
		}
		for _, p := range table {
			if at := p.syntax().FindStringSubmatchIndex(rest); at != nil {
				return fmt.Errorf("%s is Python's own syntax%s", rest[:at[1]], p.syntax().ExpandString(nil, p.advice, rest, at))
			}
		}
		rest = rest[len(step):]
	}
	return nil
}
