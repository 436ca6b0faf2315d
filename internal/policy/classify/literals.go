package classify

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

const (
	// minLiteral is the shortest that rules out enough texts to be worth looking for.
	minLiteral = 3
	// maxSpellings bounds what a pattern such as (a|b)(c|d) is multiplied out to.
	maxSpellings = 16
)

// A need is literals, in lower case, of which a text must hold at least one.
type need []string

// needs returns what a text must meet, once folded, for the expression to match in it. It may return less, and never more.
func needs(re *syntax.Regexp) []need {
	if all, known := spellings(re); known {
		return worthwhile(all)
	}
	switch re.Op {
	case syntax.OpCapture, syntax.OpPlus:
		return needs(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return needs(re.Sub[0])
		}
	case syntax.OpLiteral:
		var all []need
		for piece := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool { return r > unicode.MaxASCII }) {
			all = append(all, worthwhile(need{strings.ToLower(piece)})...)
		}
		return all
	case syntax.OpConcat:
		return sequenceNeeds(re.Sub)
	case syntax.OpAlternate:
		var either need
		for _, sub := range re.Sub {
			all := needs(sub)
			if len(all) == 0 {
				return nil
			}
			either = append(either, slices.MaxFunc(all, func(a, b need) int { return a.shortest() - b.shortest() })...)
		}
		return []need{either}
	default:
	}
	return nil
}

// sequenceNeeds joins neighbours into literals that are as long as they can be.
func sequenceNeeds(parts []*syntax.Regexp) (all []need) {
	stretch := need{""}
	for _, part := range parts {
		switch next, known := spellings(part); {
		case !known:
			all, stretch = slices.Concat(all, worthwhile(stretch), needs(part)), need{""}
		case len(stretch)*len(next) > maxSpellings:
			all, stretch = append(all, worthwhile(stretch)...), next
		default:
			stretch = stretch.then(next)
		}
	}
	return append(all, worthwhile(stretch)...)
}

// spellings returns every text that the expression matches, folded, if they are few and all ASCII.
func spellings(re *syntax.Regexp) (all need, known bool) {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return need{""}, true
	case syntax.OpLiteral:
		return need{strings.ToLower(string(re.Rune))}, slices.Max(re.Rune) <= unicode.MaxASCII
	case syntax.OpCapture:
		return spellings(re.Sub[0])
	case syntax.OpQuest:
		all, known = spellings(re.Sub[0])
		return append(all, ""), known && len(all) < maxSpellings
	case syntax.OpConcat, syntax.OpAlternate:
		all, known = spellings(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			next, nextKnown := spellings(sub)
			if !known || !nextKnown {
				return nil, false
			}
			if re.Op == syntax.OpConcat {
				all = all.then(next)
			} else {
				all = append(all, next...)
			}
			known = len(all) <= maxSpellings
		}
		return all, known
	default:
		return nil, false
	}
}

func (n need) then(next need) (joined need) {
	for _, first := range n {
		for _, second := range next {
			joined = append(joined, first+second)
		}
	}
	return joined
}

func (n need) shortest() int {
	return len(slices.MinFunc(n, func(a, b string) int { return len(a) - len(b) }))
}

func worthwhile(n need) []need {
	if n.shortest() < minLiteral {
		return nil
	}
	return []need{n}
}

// fold puts ASCII in lower case, along with the two other letters that (?i) takes for ASCII ones.
func fold(text string) []byte {
	folded := []byte(strings.ReplaceAll(strings.ReplaceAll(text, "\u212a", "k"), "\u017f", "s"))
	for i, b := range folded {
		folded[i] = lower[b]
	}
	return folded
}

var lower = func() (table [256]byte) {
	for b := range table {
		if table[b] = byte(b); 'A' <= b && b <= 'Z' {
			table[b] += 'a' - 'A'
		}
	}
	return table
}()
