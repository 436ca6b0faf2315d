package classify

import (
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/coregx/ahocorasick"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A sieve finds the literals of all of a classifier's patterns in one pass over a text.
// Only a pattern whose needs those meet is then tried, so the answers are regexp's own.
type sieve struct {
	literals []string
	ids      map[string]int
	finder   *ahocorasick.Automaton // nil lets everything through
}

// A pattern is a regular expression, with the ids of the literals in each of its needs.
type pattern struct {
	re    *regexp.Regexp
	sieve *sieve
	needs [][]int
}

func (s *sieve) add(re *regexp.Regexp) *pattern {
	p := &pattern{re: re, sieve: s}
	tree, _ := syntax.Parse(re.String(), syntax.Perl) // it has been compiled
	for _, n := range needs(tree) {
		ids := make([]int, len(n))
		for i, literal := range n {
			if _, known := s.ids[literal]; !known {
				s.ids[literal], s.literals = len(s.literals), append(s.literals, literal)
			}
			ids[i] = s.ids[literal]
		}
		p.needs = append(p.needs, ids)
	}
	return p
}

// finish follows the last add.
func (s *sieve) finish() {
	if finder, err := ahocorasick.NewBuilder().AddStrings(s.literals).Build(); err == nil {
		s.finder = finder
	}
}

// A reading is evidence that is being classified, with what has been learnt of its texts.
type reading struct {
	fleet.Evidence
	output, errorMessage string
	sifted               map[sifting][]bool // whether the text has each literal
	last                 sifting            // which spares hashing a long text for every rule
	lastFound            []bool
}

type sifting struct {
	sieve *sieve
	text  string
}

func newReading(e fleet.Evidence) *reading {
	return &reading{Evidence: e, output: string(e.Output), errorMessage: e.ErrorMessage(), sifted: make(map[sifting][]bool)}
}

// finds is false for empty text, whatever the pattern.
func (r *reading) finds(p *pattern, text string) bool {
	if text == "" {
		return false
	} else if len(p.needs) > 0 && p.sieve.finder != nil {
		found := r.sift(sifting{p.sieve, text})
		for _, ids := range p.needs {
			if !slices.ContainsFunc(ids, func(id int) bool { return found[id] }) {
				return false
			}
		}
	}
	return p.re.MatchString(text)
}

func (r *reading) sift(s sifting) []bool {
	if s == r.last {
		return r.lastFound
	}
	found := r.sifted[s]
	if found == nil {
		found = make([]bool, len(s.sieve.literals))
		for _, m := range s.sieve.finder.FindAllOverlapping(fold(s.text)) {
			found[m.PatternID] = true
		}
		r.sifted[s] = found
	}
	r.last, r.lastFound = s, found
	return found
}
