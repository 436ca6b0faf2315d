package faults

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/faults/check"
)

var mutantsFlag = flag.Bool("mutants", false, "show that the checker fails on builds that lack a guard")

// An edit replaces the one place in a file that has some text.
type edit struct{ file, old, new string }

// A mutant is the product without a guard, and the faults that should show it.
type mutant struct {
	name    string
	edits   []edit
	trial   trial
	verdict string // part of what the checker must say
}

var mutants = []mutant{{
	name: "early-replies",
	edits: []edit{{"internal/control/commit.go", "	refusals, err = tx.apply(batch)\n", `	refusals, err = tx.apply(batch)
	for i := range refusals {
		batch[i].done(refusals[i])
		batch[i].done = func(error) {}
	}
`}},
	trial:   trial{faults: 6, kinds: "kill-server,full-disk"},
	verdict: "was acknowledged",
}, {
	// The lease, the check of the previous commit's number and the agents' refusals all stay.
	name: "no-term-check",
	edits: []edit{
		{"internal/store/site.go", "AND term = $4 AND last_commit", "AND term >= $4 AND last_commit"},
		{"internal/store/site.go", "WHERE epoch = $1 AND term = $2`", "WHERE epoch = $1 AND term >= $2`"},
		{"internal/control/commit.go", "!slices.Contains(w.terms, state.head.Stamp.TermID) || ", ""},
	},
	trial:   trial{postgres: true, faults: 12, kinds: "suspend-server"},
	verdict: "had taken term",
}}

// overlay returns the file that has go build make the mutant, and leaves the tree as it is.
func (m mutant) overlay(t *testing.T) string {
	dir, replace := t.TempDir(), make(map[string]string)
	for _, e := range m.edits {
		original, err := filepath.Abs(filepath.Join("../..", e.file))
		must(t, err)
		from, edited := replace[original], filepath.Join(dir, strings.ReplaceAll(e.file, "/", "_"))
		if from == "" {
			from = original
		}
		text, err := os.ReadFile(from)
		must(t, err)
		if n := strings.Count(string(text), e.old); n != 1 {
			t.Fatalf("%s has %q in %d places; bring the mutant %s up to date", e.file, e.old, n, m.name)
		}
		must(t, os.WriteFile(edited, []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o644))
		replace[original] = edited
	}
	text, _ := json.Marshal(struct{ Replace map[string]string }{replace}) // its types cannot fail
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), text, 0o644))
	return filepath.Join(dir, "overlay.json")
}

// Without -mutants, this checks only that their edits still fit.
func TestMutantsAreCaught(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			overlay := m.overlay(t)
			if !*mutantsFlag {
				t.Skip("give -mutants to run it")
			}
			requireSuite(t)
			t.Parallel()
			m.trial.program = build(t, "-overlay", overlay)
			h, troubles := m.trial.run(t, newSeed())
			violations := check.Promises(h)
			if !slices.ContainsFunc(violations, func(v check.Violation) bool { return strings.Contains(v.What, m.verdict) }) {
				t.Errorf("the checker did not say %q", m.verdict)
			}
			t.Logf("%d violations", len(violations))
			for _, v := range violations[:min(len(violations), 20)] {
				t.Log(v)
			}
			for _, trouble := range troubles {
				t.Log(trouble)
			}
		})
	}
}
