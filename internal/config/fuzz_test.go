package config

import "testing"

func FuzzParseDraft(f *testing.F) {
	f.Add("- {name: a, rules: [{onOutput: {pattern: x}}]}\n---\nname: b\nrules: [{onExitCodes: {operator: In, values: [1]}}]")
	f.Add("categories: [{name: a}]\n---\nnodes: {heartbeat: 1s}")
	f.Fuzz(func(t *testing.T, text string) {
		if draft, err := ParseDraft("f", []byte(text)); err == nil && draft.Rules.Classify(exited(1)).Category == "" {
			t.Error("a failure gets no category")
		}
	})
}
