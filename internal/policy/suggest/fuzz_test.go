package suggest

import (
	"regexp"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func FuzzGroups(f *testing.F) {
	f.Add("make: *** [all]\nerror: cannot open \"a b\" at 12 (now)", "\x1b[31merror:\x1b[0m cannot open 'c' at 13 (now)")
	f.Fuzz(func(t *testing.T, first, second string) {
		failures := []fleet.Evidence{{Output: []byte(first)}, {Output: []byte(second)}}
		for _, g := range Groups(failures) {
			if g.Wordless() {
				continue
			}
			if pattern, err := regexp.Compile(g.pattern()); err != nil || !pattern.MatchString(first) && !pattern.MatchString(second) {
				t.Errorf("%q matches neither failure: %v", g.pattern(), err)
			}
		}
	})
}
