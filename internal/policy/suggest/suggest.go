// Package suggest groups failures by what they said, and drafts a rule for each group.
//
// A group's rule matches every failure in it.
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

// A Group is failures that said much the same.
type Group struct {
	Members []int // their places in the list, in order
	clue          // with the words that they all share
}

// HasWords reports whether a failure said anything that a pattern could match.
func HasWords(e fleet.Evidence) bool { return clueOf(e).source != exitCode }

// Groups returns the groups, the largest first. A failure that has neither words nor an exit code is in none.
func Groups(failures []fleet.Evidence) []*Group {
	type shape struct {
		source      source
		words, code int
	}
	var all []*Group
	alike := make(map[shape][]*Group)
	for i, e := range failures {
		c := clueOf(e)
		if c.source == exitCode && c.code == 0 {
			continue
		}
		key := shape{c.source, len(c.words), c.code}
		at := slices.IndexFunc(alike[key], func(g *Group) bool { return g.absorb(c.words) })
		if at < 0 {
			at, alike[key] = len(alike[key]), append(alike[key], &Group{clue: c})
			all = append(all, alike[key][at])
		}
		alike[key][at].Members = append(alike[key][at].Members, i)
	}
	slices.SortStableFunc(all, func(a, b *Group) int { return len(b.Members) - len(a.Members) })
	return all
}

// absorb takes a line of as many words, if three in four of the group's are the same.
func (g *Group) absorb(words []string) bool {
	same, differ := 0, 0
	for i, word := range g.words {
		if word != varies && word != words[i] {
			differ++
		} else if isWord(word) {
			same++
		}
	}
	if 3*differ > same {
		return false
	}
	for i := range g.words {
		if g.words[i] != words[i] {
			g.words[i] = varies
		}
	}
	return true
}

func (g *Group) pattern() string {
	var phrases []string
	for phrase := range strings.SplitSeq(strings.Join(g.words, " "), "  ") { // a word that varies leaves two spaces
		if phrase = strings.Trim(phrase, " "); phrase != "" {
			phrases = append(phrases, regexp.QuoteMeta(phrase))
		}
	}
	return strings.Join(phrases, ".*")
}

// Wordless reports whether the group has only an exit code in common.
func (g *Group) Wordless() bool { return g.source == exitCode }

// YAML returns a category of one rule, as an item of a list. For exit code 1 it
// returns nothing, since that rule would take most of the failures that are yet to come.
func (g *Group) YAML(name string) string {
	if g.Wordless() && g.code == 1 {
		return ""
	}
	matcher := fmt.Sprintf("{pattern: '%s'}", strings.ReplaceAll(g.pattern(), "'", "''"))
	if g.Wordless() {
		matcher = fmt.Sprintf("{operator: In, values: [%d]}", g.code)
	}
	return fmt.Sprintf("- name: %s\n  rules:\n    - %s: %s\n", name, g.source, matcher)
}

// idle words say nothing of one failure that they do not say of all.
var idle = strings.Fields("error err fatal panic warning the a an to of in on at for is was be been has have with from by and or true false null yes off")

// Name returns a name for the group's category, from its words, that is not taken.
func (g *Group) Name(taken []string) string {
	const most, longest = 3, 50
	words := strings.FieldsFunc(strings.ToLower(strings.Join(g.words, " ")), func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) })
	words = slices.DeleteFunc(words, func(word string) bool { return len(word) < 2 || slices.Contains(idle, word) })
	base := fmt.Sprintf("%.*s", longest, cmp.Or(strings.Join(words[:min(len(words), most)], "_"), "failure"))
	if g.Wordless() {
		base = fmt.Sprint("exit_", g.code)
	}
	name := base
	for n := 2; slices.Contains(taken, name); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	return name
}
