package classify

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestNeeds(t *testing.T) {
	for pattern, want := range map[string]string{
		`No space left`:               "[[no space left]]",
		`(?i)CUDA error: .*memory`:    "[[cuda error: ] [memory]]",
		`disk (full|quota)s?\b`:       "[[disk fulls disk full disk quotas disk quota]]",
		`timed? out|refused \d+ of`:   "[[timed out time out refused ]]",
		`(segv)+ at 0x[0-9a-f]{4,}`:   "[[segv] [ at 0x]]",
		`größer als`:                  "[[er als]]",
		`(optional)? ab|always`:       "[[optional ab  ab always]]",
		`(never)*\d+`:                 "[]",
		`long enough|a`:               "[]",
		`(maybe){0,2}[^\n]+ (x){3}..`: "[]",
	} {
		tree, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(needs(tree)); got != want {
			t.Errorf("%s needs %s, want %s", pattern, got, want)
		}
	}
}

// agrees fails unless the classifier picks the pattern that a plain loop does.
func agrees(t interface{ Fatalf(string, ...any) }, patterns []string, text string) {
	category := Category{Name: "found"}
	for i, p := range patterns {
		category.Rules = append(category.Rules, Rule{OnOutput: &Pattern{p}, Subcategory: strconv.Itoa(i)})
	}
	c, problems := New(Config{Categories: []Category{category}, DefaultSubcategory: new("-1")})
	if problems != nil {
		return
	}
	want := slices.IndexFunc(patterns, func(p string) bool { return text != "" && regexp.MustCompile(p).Match([]byte(text)) })
	if got := c.Classify(fleet.Evidence{Output: []byte(text)}).Subcategory; got != strconv.Itoa(want) {
		t.Fatalf("of %q, pattern %s is found in %q, want %d", patterns, got, text, want)
	}
}

// words overlap, and have the letters that fold oddly.
var words = rapid.SampledFrom([]string{"disk", "Disk", "isk", "dis", "k", "s", "ſ", "\u212a", "é", "É", "İ", "ask", " ", "ful", "full", "\n", "1", "\ufffd"})

func expressions(depth int) *rapid.Generator[string] {
	atom := rapid.OneOf(words, words, words, rapid.SampledFrom([]string{`.`, `\d`, `[sk]`, `[^s]`, `\b`, `^`, `$`, `\s`, ``}))
	if depth == 0 {
		return atom
	}
	parts := rapid.SliceOfN(expressions(depth-1), 1, 4)
	return rapid.OneOf(atom, rapid.Custom(func(t *rapid.T) string {
		inner := strings.Join(parts.Draw(t, "parts"), rapid.SampledFrom([]string{"", "", "|"}).Draw(t, "joint"))
		return fmt.Sprintf(rapid.SampledFrom([]string{"%s", "%s", "(%s)", "(?i:%s)", "(?i:%s)", "(%s)?", "(%s)*", "(%s)+", "(%s){2}", "(%s){0,2}"}).Draw(t, "form"), inner)
	}))
}

func TestTheSieveChangesNoAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(rapid.Map(rapid.SliceOfN(expressions(2), 2, 4), func(parts []string) string { return strings.Join(parts, "") }), 1, 12).Draw(t, "patterns")
		noise := rapid.Map(rapid.SliceOfN(rapid.OneOf(words, rapid.Just("\xff"), rapid.Just("\xe2\x84")), 0, 8), func(parts []string) string { return strings.Join(parts, "") })
		agrees(t, patterns, noise.Draw(t, "text"))
		for _, p := range patterns {
			if !strings.ContainsAny(p, "^$") && !strings.Contains(p, `\b`) { // for which no text may exist
				text := noise.Draw(t, "before") + rapid.StringMatching(p).Draw(t, "match") + noise.Draw(t, "after")
				agrees(t, patterns, text)
				agrees(t, []string{p}, text)
			}
		}
	})
}

func FuzzSieve(f *testing.F) {
	f.Add(`(?i)disk.*error`, `isk|fail(ed|ure)`, "DIS\u212a \xff\xfe error")
	f.Add(`she said`, `he sa`, "she sa")
	f.Fuzz(func(t *testing.T, first, second, text string) { agrees(t, []string{first, second}, text) })
}
