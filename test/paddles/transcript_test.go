package paddles

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// An exchange is a line of testdata/transcript.jsonl, which was recorded from the real paddles and teuthology.
type exchange struct {
	Step, Kind, Method, Path string
	Request                  json.RawMessage `json:"request_body"`
	Status                   int
	Response                 json.RawMessage `json:"response_body"`
	Stdout                   string
}

func transcript(t *testing.T) (all []exchange) {
	for line := range strings.Lines(readFile(t, "testdata/transcript.jsonl")) {
		all = append(all, parse[exchange](t, line))
	}
	return all
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (e exchange) body() (raw string) {
	if json.Unmarshal(e.Request, &raw) == nil { // it was not JSON, or there was none
		return raw
	}
	return string(e.Request)
}

func TestTheTranscriptDiffersOnlyAsTheDocsSay(t *testing.T) {
	onBoth(t, func(t *testing.T, args ...string) {
		l, documented, found := newLab(t, 0, "", args...), documentedDifferences(t), make(map[string]bool)
		for _, e := range transcript(t) {
			if e.Kind != "http" {
				continue
			}
			status, reply := l.replay(e)
			for _, key := range differences(e, status, reply) {
				if found[e.Step+" "+key] = true; !documented[e.Step+" "+key] {
					t.Errorf("%s: %s %s differs in %s\n got %d %.300s\nwant %d %.300s", e.Step, e.Method, e.Path, key, status, reply, e.Status, e.Response)
				}
			}
		}
		for difference := range documented {
			if !found[difference] {
				t.Errorf("the docs list a difference that there is not: %s", difference)
			}
		}
	})
}

// replay makes a request, with what the recording leaves out or leaves to chance.
func (l *lab) replay(e exchange) (int, string) {
	job := func(id int) {
		l.admin.report("run1", id, `"status": "dead", "machine_type": "trial", "failure_reason": "Error reimaging machines: trial002 timed out",
			"targets": {"trial002.example.test": "k", "ubuntu@trial003.example.test": "k"}`)
	}
	switch {
	case e.Step == "reimage-check-9":
		for id := 2; id <= 9; id++ {
			job(id)
		}
	case e.Step == "reimage-check-10" && strings.HasPrefix(e.Path, "/nodes/trial002.example.test/jobs"):
		job(10)
	case strings.Contains(e.Path, "lock_many") && e.Status == 200:
		// Any free nodes will do, and what follows depends on which paddles chose.
		for _, n := range parse[[]node](l.t, l.admin.must(200, "GET /nodes/?locked=0&up=1", "")) {
			if !strings.Contains(string(e.Response), n.Name) {
				l.admin.lock(200, n.Name, true, "replay", "")
				defer l.admin.lock(200, n.Name, false, "replay", "")
			}
		}
	}
	return l.admin.send(e.Method+" "+e.Path, e.body())
}

type object map[string]json.RawMessage

var timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}"`)

// differences returns "status", or else the keys whose values differ, "keys" if some are missing, or "body".
func differences(e exchange, status int, reply string) []string {
	if status != e.Status {
		return []string{"status"}
	}
	got, want := objects(reply), objects(string(e.Response))
	switch {
	case got == nil || want == nil:
		if canonical([]byte(reply)) == canonical(e.Response) {
			return nil
		}
		return []string{"body"}
	case len(got) != len(want):
		return []string{"body"}
	case strings.HasPrefix(e.Path, "/nodes/?") && strings.Contains(e.Path, "count="): // any will do
		return nil
	}
	keys := make(map[string]bool)
	for i := range want {
		if len(got[i]) != len(want[i]) {
			keys["keys"] = true
		}
		for key, value := range got[i] {
			if canonical(value) != canonical(want[i][key]) {
				keys[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// objects returns a body's one object or its several. Nodes come in no defined order, and jobs keep theirs.
func objects(body string) (all []object) {
	if !strings.HasPrefix(body, "[") {
		body = "[" + body + "]"
	}
	if json.Unmarshal([]byte(body), &all) != nil {
		return nil
	}
	slices.SortStableFunc(all, func(a, b object) int { return cmp.Compare(string(a["name"]), string(b["name"])) })
	return all
}

func canonical(data []byte) string {
	var value any
	if json.Unmarshal(timestamp.ReplaceAll(data, []byte(`"a time"`)), &value) != nil {
		return "not JSON"
	}
	return fmt.Sprintf("%#v", value)
}

// documentedDifferences returns each step of the docs' table with each thing in which it is said to differ.
func documentedDifferences(t *testing.T) map[string]bool {
	_, table, _ := strings.Cut(readFile(t, "../../docs/paddles.md"), "## Differences from paddles")
	code, all := regexp.MustCompile("`([^`]+)`"), make(map[string]bool)
	for row := range strings.Lines(table) {
		if cells := strings.Split(row, "|"); len(cells) == 5 {
			for _, step := range code.FindAllStringSubmatch(cells[3], -1) {
				for _, key := range code.FindAllStringSubmatch(cells[2], -1) {
					all[step[1]+" "+key[1]] = true
				}
			}
		}
	}
	return all
}
