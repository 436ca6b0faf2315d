// Package conformance checks that ostler's commands give the answers that
// Armada's classifier gives. testdata/README.md describes the cases.
package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/ostler-fleet/ostler/internal/cli"
)

// asOstler makes the test binary act as the ostler command.
const asOstler = "CONFORMANCE_AS_OSTLER"

func TestMain(m *testing.M) {
	if os.Getenv(asOstler) != "" {
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

func TestModelWrittenPods(t *testing.T) {
	const pods = "testdata/categories/pods.json"
	for name, files := range forms(t, pods) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkLabels(t, "testdata/categories/expected.tsv", files...)

			want, got := make(map[string]string), make(map[string]string)
			for _, row := range readTSV(t, "testdata/categories/messages.tsv") {
				want[row[0]] = row[1]
			}
			for _, e := range explain(t, files...) {
				got[e.Name] = e.Message
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("messages (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRealPods(t *testing.T) {
	const dir = "testdata/real-pods/"
	all := forms(t, dir+"pods-events.json")
	all["kubectl's YAML"] = []string{dir + "pods-events.yaml"}
	all["the newer events API"] = []string{dir + "events.events.k8s.io.json", all["PodList and EventList"][1]}
	all["one pod twice"] = []string{dir + "pod-oom.json", dir + "pods-events.json"}
	for name, files := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkLabels(t, dir+"expected.tsv", files...)
		})
	}
}

// Armada has no answers for the built-in set. These follow from what was done to each pod.
func TestRealPodsUnderBuiltinCategories(t *testing.T) {
	want := map[string][]string{
		"admission":         {"gpu-admission-error", "node-affinity", "out-of-gpu"},
		"allocation_failed": {"fallback-to-logs"},
		"cannot_execute":    {"exit-126"},
		"command_not_found": {"exit-127", "start-error"},
		"image":             {"image-invalid-name", "image-never-pull", "image-not-found", "image-refused", "image-unauthorized", "wrong-arch-index"},
		"killed":            {"exit-137-not-oom", "stuck-finalizer"},
		"nonzero_exit":      {"crashloop", "exit-1", "exit-2", "exit-3", "init-failed", "termination-message", "wrong-arch-single"},
		"oom":               {"crashloop-oom", "oom", "oom-at-start", "oom-instant-0"},
		"pod_setup":         {"missing-configmap", "run-as-non-root", "unschedulable"},
		"storage_limit":     {"evicted-emptydir"},
		"timeout":           {"deadline"},
		"unhealthy":         {"liveness-failed"},
	}
	got := make(map[string][]string)
	for _, e := range explain(t, "--all", "testdata/real-pods/pods-events.json") {
		got[e.Category] = append(got[e.Category], strings.TrimPrefix(e.Name, "default/"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("pods by category (-want +got):\n%s", diff)
	}
}

func TestInvalidConfigurations(t *testing.T) {
	const dir = "testdata/categories/invalid/"
	for _, row := range readTSV(t, dir+"expected.tsv") {
		t.Run(row[0], func(t *testing.T) {
			// On standard input, so that the file's name cannot supply a word.
			cmd := ostler(t, "config", "check", "-")
			cmd.Stdin = bytes.NewReader(read(t, dir+row[0]))
			_, err := cmd.Output()
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok || exit.ExitCode() != 1 {
				t.Fatalf("config check: got %v, want exit status 1", err)
			}
			cause, hint, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
			for word := range strings.SplitSeq(row[1], "|") {
				if !strings.Contains(cause, word) {
					t.Errorf("%q lacks %q", cause, word)
				}
			}
			if !strings.HasPrefix(hint, "hint: ") || strings.Contains(hint, "\n") {
				t.Errorf("want one mistake and its hint, got:\n%s", exit.Stderr)
			}
		})
	}
}

// checkLabels explains the files under each configuration of a table, and compares all its rows.
func checkLabels(t *testing.T, table string, files ...string) {
	t.Helper()
	want := make(map[string][]string)
	for _, row := range readTSV(t, table) {
		want[row[0]] = append(want[row[0]], strings.Join(row[1:], "|"))
	}
	for config, rows := range want {
		var got []string
		for _, e := range explain(t, append([]string{"--config", "testdata/categories/configs/" + config}, files...)...) {
			got = append(got, strings.Join([]string{e.Name, e.Category, e.Subcategory, e.Action, e.Hint}, "|"))
		}
		slices.Sort(rows)
		slices.Sort(got)
		if diff := cmp.Diff(rows, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", config, diff)
		}
	}
}

// forms writes a List of pods and events again in each form that people have them in.
func forms(t *testing.T, path string) map[string][]string {
	t.Helper()
	type object = map[string]any
	var list struct{ Items []object }
	must(t, json.Unmarshal(read(t, path), &list))

	var stream, documents bytes.Buffer
	byKind := make(map[any][]object)
	for _, item := range list.Items {
		must(t, json.NewEncoder(&stream).Encode(item))
		text, err := yaml.Marshal(item)
		must(t, err)
		documents.WriteString("---\n" + string(text))

		bare := maps.Clone(item)
		delete(bare, "kind")
		byKind[item["kind"]] = append(byKind[item["kind"]], bare)
	}
	typedList := func(kind string) []byte {
		text, err := json.Marshal(object{"kind": kind + "List", "items": byKind[kind]})
		must(t, err)
		return text
	}
	windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(
		bytes.ReplaceAll(read(t, path), []byte("\n"), []byte("\r\n")))
	must(t, err)

	dir := t.TempDir()
	write := func(name string, data []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	return map[string][]string{
		"a List":                {path},
		"from PowerShell":       {write("windows.json", windows)},
		"JSON values in a row":  {write("stream.json", stream.Bytes())},
		"YAML documents":        {write("documents.yaml", documents.Bytes())},
		"PodList and EventList": {write("events.json", typedList("Event")), write("pods.json", typedList("Pod"))},
	}
}

type explanation struct{ Name, Category, Subcategory, Action, Hint, Message string }

func explain(t *testing.T, args ...string) []explanation {
	t.Helper()
	cmd := ostler(t, append([]string{"explain", "-o", "json"}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	must(t, err)
	var explanations []explanation
	must(t, json.Unmarshal(out, &explanations))
	return explanations
}

func ostler(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	// The race detector would otherwise hold each command for a second at its exit.
	cmd.Env = append(os.Environ(), asOstler+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// readTSV returns a table's rows, without its header.
func readTSV(t *testing.T, path string) [][]string {
	t.Helper()
	unescape := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r")
	var rows [][]string
	for line := range strings.Lines(string(read(t, path))) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i := range row {
			row[i] = unescape.Replace(row[i])
		}
		rows = append(rows, row)
	}
	if len(rows) < 2 {
		t.Fatalf("%s has no rows", path)
	}
	return rows[1:]
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
