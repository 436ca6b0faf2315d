package suggest_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/suggest"
)

func printed(outputs ...string) (all []fleet.Evidence) {
	for _, output := range outputs {
		all = append(all, fleet.Evidence{Containers: []fleet.Container{{Name: "main", ExitCode: 3}}, Output: []byte(output)})
	}
	return all
}

func TestGroups(t *testing.T) {
	for _, tt := range []struct {
		name     string
		failures []fleet.Evidence
		want     []string
	}{
		{"numbers and paths vary", printed("dial 10.0.0.1:80: connection refused\n", "no licence", "dial 10.0.0.2:443: connection refused\r\n"),
			[]string{"2 dial_connection_refused onOutput: {pattern: 'dial.*connection refused'}", "1 no_licence onOutput: {pattern: 'no licence'}"}},
		{"so may one word in four", printed("user ann has no quota left", "user bob has no quota left"), []string{"2 user_no_quota onOutput: {pattern: 'user.*has no quota left'}"}},
		{"and not one in two", printed("access denied", "access expired"), []string{"1 access_denied onOutput: {pattern: 'access denied'}", "1 access_expired onOutput: {pattern: 'access expired'}"}},
		{"the error, and not what follows it", printed("a.c:1: error: expected ';'\nmake: *** [all] Error 1\ncleaning up\n"), []string{"1 expected onOutput: {pattern: 'error: expected'}"}},
		{"nor a summary of no failures", printed("error: upload rejected\nTests: 3 passed, 0 failed\n"), []string{"1 upload_rejected onOutput: {pattern: 'error: upload rejected'}"}},
		{"exit code 1 is no clue", []fleet.Evidence{{Containers: []fleet.Container{{ExitCode: 1}}}}, []string{"1 exit_1 "}},
		{"colours, quotes and brackets", printed("\x1b[31mKeyError:\x1b[0m \"a b\" can't (yet)"), []string{`1 keyerror_can_yet onOutput: {pattern: 'KeyError:.*can''t \(yet\)'}`}},
		{"a name that is taken", printed("oom"), []string{"1 oom_2 onOutput: {pattern: 'oom'}"}},
		{"nothing was said", printed("", "42\n"), []string{"2 exit_3 onExitCodes: {operator: In, values: [3]}"}},
		{"a termination message comes first", []fleet.Evidence{{Containers: []fleet.Container{{ExitCode: 1, Message: "2 of 118 tests failed"}}, Output: []byte("error")}},
			[]string{"1 tests_failed onTerminationMessage: {pattern: 'of.*tests failed'}"}},
		{"nothing to go on", []fleet.Evidence{{}}, nil},
	} {
		var got []string
		for _, g := range suggest.Groups(tt.failures) {
			name := g.Name([]string{"oom"})
			_, rule, _ := strings.Cut(g.YAML(name), "    - ")
			got = append(got, fmt.Sprint(len(g.Members), " ", name, " ", strings.TrimSpace(rule)))
		}
		if fmt.Sprint(got) != fmt.Sprint(tt.want) {
			t.Errorf("%s:\n got %q\nwant %q", tt.name, got, tt.want)
		}
	}
}

func TestARuleLoadsAndMatchesItsGroup(t *testing.T) {
	piece := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		" ", " ", " ", " ", "  ", "\t", "\n", "\r", "error", "null", "no", "it's", `"`, `\`, "(", ".*", "#", ": ", "7", "/", "\xff", "\x00", "\x1b[1m", "é", "\u00a0", "\u2028", "a b c d",
	}))
	text := rapid.Map(rapid.SliceOfN(piece, 0, 20), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		stem, failures := text.Draw(t, "stem"), []fleet.Evidence{}
		for _, end := range rapid.SliceOfN(text, 1, 6).Draw(t, "ends") {
			failures = append(failures, printed(end, stem+end)[0], printed(stem + end)[0], fleet.Evidence{Message: end + stem})
		}
		for _, g := range suggest.Groups(failures) {
			name := g.Name(nil)
			draft, err := config.ParseDraft("draft", []byte(g.YAML(name)))
			if err != nil {
				t.Fatalf("%s\n%v", g.YAML(name), err)
			}
			for _, i := range g.Members {
				if draft.Rules.Classify(failures[i]).Category != name {
					t.Fatalf("%s\ndoes not match %+v", g.YAML(name), failures[i])
				}
			}
		}
	})
}
