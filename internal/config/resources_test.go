package config

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// checkMistakes wants one mistake for each text, which its "file:line: cause; remedy" must hold.
func checkMistakes(t *testing.T, err error, want ...string) {
	t.Helper()
	mistakes, _ := errors.AsType[Mistakes](err)
	if len(mistakes) != len(want) {
		t.Fatalf("got %d mistakes, want %d:\n%v", len(mistakes), len(want), err)
	}
	for i, m := range mistakes {
		if got := m.Error() + "; " + m.Hint(); !strings.Contains(got, want[i]) {
			t.Errorf("got %q, want %q in it", got, want[i])
		}
	}
}

// checkUsable wants an error to be mistakes that a person can act on.
func checkUsable(t *testing.T, err error) {
	t.Helper()
	mistakes, _ := errors.AsType[Mistakes](err)
	if err != nil && len(mistakes) == 0 {
		t.Fatalf("%#v lists no mistakes", err)
	}
	for _, m := range mistakes {
		if m.Line < 1 || m.Cause == "" || m.Remedy == "" {
			t.Fatalf("%#v lacks a line, a cause or a remedy", m)
		}
	}
}

func TestParseResources(t *testing.T) {
	a, b := api.JobSpec{Name: "a"}, api.JobSpec{Name: "b"}
	tests := []struct {
		name, text string
		want       []api.JobSpec
	}{
		{"scalars as written", `
kind: Job
name: 2026-01-01
command: [sleep, 1, 1.50, no, 'null']
env: {N: 010, B: true, E: '', lower.case: 0x1F}
cpu: 0.5
memory: 1024
timeout: 30
priority: -3
array: 1_000
retry: no
queue:
`, []api.JobSpec{{
			Name: "2026-01-01", Command: []string{"sleep", "1", "1.50", "no", "null"},
			Env: map[string]string{"N": "010", "B": "true", "E": "", "lower.case": "0x1F"},
			CPU: "0.5", Memory: "1024", Timeout: "30", Priority: -3, Array: new(1000), Retry: new(false),
		}}},
		{"documents", "---\n---\nkind: Job\nname: a\n---\n# none\n---\nname: b\nkind: Job\n", []api.JobSpec{a, b}},
		{"a list", "- {kind: Job, name: a}\n- {kind: Job, name: b}\n", []api.JobSpec{a, b}},
		{"JSON objects in a row", `{"kind": "Job", "name": "a"} {"kind": "Job", "name": "b", "array": null}`, []api.JobSpec{a, b}},
		{"merges", "- &a {kind: Job, name: a}\n- &b {name: b, <<: *a}\n- {<<: [*b, *a]}\n- *a", []api.JobSpec{a, b, b, a}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			documents, err := ParseResources("f", []byte(tt.text))
			if err != nil {
				t.Fatal(err)
			}
			var got []api.JobSpec
			for _, d := range documents {
				got = append(got, *d.Resource.Job)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("jobs (-want +got):\n%s", diff)
			}
		})
	}
}

func TestResourceMistakes(t *testing.T) {
	const job = "kind: Job\n"
	tests := []struct {
		name, text string
		want       []string
	}{
		{"no documents", "# nothing\n---\n", []string{"f:1: the file has no documents"}},
		{"prose", "hello", []string{`f:1: a document must be a mapping, not "hello"`}},
		{"no kind", "\nname: a", []string{"f:2: the document has no kind"}},
		{"a misspelt kind", "Kind: job\nnmae: a", []string{`did you mean "kind"?`, `f:1: unknown kind "job"; did you mean "Job"?`, `f:2: unknown key "nmae"`}},
		{"another kind", "kind: Teapot\nspout: 1", []string{`f:1: unknown kind "Teapot"; the kinds are: Job`}},
		{"a Kubernetes job", "apiVersion: batch/v1\nkind: Job\nspec: {}", []string{"f:1: this document is a Kubernetes manifest"}},
		{"a policy of another version", "apiVersion: v2\nkind: RetryPolicy\nretryLimt: 1", []string{`f:1: unknown apiVersion "v2"`, `f:3: unknown key "retryLimt"`}},
		{"a misspelt policy", "apiVersion: armadaproject.io/v1beta1\nkind: retry-policy", []string{`f:2: unknown kind "retry-policy"; did you mean "RetryPolicy"?`}},
		{"unknown keys", job + "memroy: 1Gi\nwork_dir: /\ncolour: x", []string{`f:2: unknown key "memroy"; did you mean "memory"?`, `did you mean "workdir"?`, "the keys here are name, command,"}},
		{"a duplicate key", job + "name: a\nname: b", []string{`f:3: duplicate key "name", first on line 2`}},
		{"a duplicate in JSON", "{\"kind\": \"Job\",\n\"env\": {\"A\": \"1\",\n\"A\": \"2\"}}", []string{`f:3: duplicate key "A", first on line 2`}},
		{"a command as text", job + "command: echo hi", []string{"[echo, hi], or give the text to a shell: [sh, -c, 'echo hi']"}},
		{"wrong types", job + "array: 1.5\npriority: high\nretry: perhaps\nenv: [A=1]\nname: {a: b}", []string{
			`f:2: array must be a whole number, not "1.5"`, "f:3: priority must", "f:4: retry must be true or false", "f:5: env must be a mapping, not a list", "f:6: name must be text, not a mapping"}},
		{"numbers in doubt", job + "array: 010\npriority: 99999999999999999999", []string{"no leading zero", "at most 18 digits"}},
		{"nulls", job + "command: [ls, ~]\nenv:\n  A:", []string{"f:2: command[1] must be text, not null", "f:4: env.A must be text, not null"}},
		{"a tag", job + "name: !urgent fix", []string{"f:2: name has the YAML tag !urgent"}},
		{"merging text", job + "<<: base", []string{"f:2: << must be given mappings"}},
		{"once, however often it is merged", "- &a {kind: Job, array: x}\n- {<<: *a}", []string{"f:1: array must"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := ParseResources("f", []byte(tt.text))
			checkMistakes(t, err, tt.want...)
		})
	}
}

func TestDocumentMistake(t *testing.T) {
	documents, _ := ParseResources("f", []byte(`# a comment
kind: Job
memory: lots
env:
  A: a
  B.C: b
command: echo hi
timeuot: soon
`))
	for field, want := range map[string]int{"memory": 3, "env.B.C": 6, "env.other": 4, "timeout": 8, "cpu": 2, "": 2, "command": 0, "command[0]": 0} {
		m, ok := documents[0].Mistake(fleet.Problem{Field: field})
		if ok != (want != 0) || ok && m.Line != want {
			t.Errorf("a problem in %q: got line %d, %v; want line %d", field, m.Line, ok, want)
		}
	}
}

// Whatever a program writes with the API's types, a file can say too.
func TestJobSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := api.JobSpec{
			Name:     rapid.String().Draw(t, "name"),
			Command:  rapid.SliceOfN(rapid.String(), 1, -1).Draw(t, "command"),
			Env:      rapid.MapOfN(rapid.String(), rapid.String(), 1, 5).Draw(t, "env"),
			Priority: rapid.Int().Draw(t, "priority"),
			Array:    rapid.Ptr(rapid.Int(), true).Draw(t, "array"),
			Retry:    rapid.Ptr(rapid.Bool(), true).Draw(t, "retry"),
		}
		text, err := json.MarshalIndent(struct {
			Kind string `json:"kind"`
			api.JobSpec
		}{"Job", want}, "", "\t")
		if err != nil {
			t.Fatal(err)
		}
		documents, err := ParseResources("f", text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(&want, documents[0].Resource.Job); diff != "" {
			t.Fatalf("job (-want +got):\n%s", diff)
		}
	})
}

func FuzzParseResources(f *testing.F) {
	f.Add("kind: Job\ncommand: [a]\nenv: {A: b}\narray: 2\n---\n- &a {kind: Job}\n- {<<: *a, retry: no}")
	f.Add(`{"kind": "Job", "name": null} [{"kind": "job"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := ParseResources("f", []byte(text))
		checkUsable(t, err)
		if err == nil && len(documents) == 0 {
			t.Fatal("no documents, and no mistake")
		}
	})
}
