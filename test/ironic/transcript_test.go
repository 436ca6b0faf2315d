package ironic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// An exchange is one request to the real Ironic, and its reply.
type exchange struct {
	Step, Status          int
	Method, Path, Version string
	Body, Reply           json.RawMessage
}

// documented returns the differences in the docs' table, as "STEP WHAT", where the step may be "all".
func documented(t *testing.T) map[string]bool {
	text, err := os.ReadFile("../../docs/ironic.md")
	if err != nil {
		t.Fatal(err)
	}
	seen := make(map[string]bool)
	for _, row := range regexp.MustCompile(`(?m)^\| (all|[\d, ]+) \| (.*?) \|`).FindAllStringSubmatch(string(text), -1) {
		for step := range strings.SplitSeq(row[1], ", ") {
			for what := range strings.SplitSeq(row[2], ", ") {
				seen[step+" "+strings.Trim(what, "`")] = false
			}
		}
	}
	return seen
}

var times = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+\+00:00`)

// differences names the members in which two replies differ. Lists are compared item by item.
func differences(name string, want, got json.RawMessage, report func(what, detail string)) {
	a, b := parse[map[string]json.RawMessage](string(want)), parse[map[string]json.RawMessage](string(got))
	x, y := parse[[]json.RawMessage](string(want)), parse[[]json.RawMessage](string(got))
	switch {
	case (name == "" || name == "nodes" || name == "allocations") && a != nil && b != nil:
		for key := range b {
			a[key] = append(json.RawMessage{}, a[key]...)
		}
		for key := range a {
			differences(key, a[key], b[key], report)
		}
	case len(x) > 0 && len(x) == len(y):
		for i := range x {
			differences(name, x[i], y[i], report)
		}
	case name == "error_message" && parse[struct{ Faultstring string }](parse[string](string(got))).Faultstring != "":
	case name == "error" && parse[struct{ Code int }](string(got)) == parse[struct{ Code int }](string(want)):
	case (len(want) == 0) != (len(got) == 0) && name != "", fmt.Sprint(parse[any](string(want))) != fmt.Sprint(parse[any](string(got))):
		report(name, fmt.Sprintf("%s, want %s", got, want))
	}
}

func TestTranscript(t *testing.T) {
	s, allowed := start(t, ""), documented(t)
	text, err := os.ReadFile("testdata/transcript.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	recording := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).ReplaceAllString(string(text), s.endpoint)
	lines := strings.Split(strings.TrimSpace(times.ReplaceAllString(recording, "TIME")), "\n")
	var renamed []string // the UUIDs that each server chose
	for i, line := range lines {
		e := parse[exchange](strings.NewReplacer(renamed...).Replace(line))
		if i+1 < len(lines) && e.Method == http.MethodGet {
			if next := parse[exchange](strings.NewReplacer(renamed...).Replace(lines[i+1])); next.Step == e.Step && next.Path == e.Path {
				continue // a poll that came too early
			}
		}
		// The client would settle on our highest version, unless it is refused.
		if minor, _ := strconv.Atoi(strings.TrimPrefix(e.Version, "1.")); minor > 58 && e.Status != 406 {
			e.Version = "1.58"
		}
		caller := s
		if e.Status == 401 {
			caller.token = "wrong"
		}
		status, reply := caller.send(e.Method, e.Path, e.Version, strings.TrimPrefix(string(e.Body), "null"))
		if status == 201 {
			theirs, ours := parse[struct{ UUID string }](string(e.Reply)).UUID, parse[struct{ UUID string }](reply).UUID
			renamed, e.Reply = append(renamed, theirs, ours), json.RawMessage(strings.ReplaceAll(string(e.Reply), theirs, ours))
		}
		report := func(what, detail string) {
			for _, key := range []string{"all " + what, fmt.Sprint(e.Step, " ", what)} {
				if _, ok := allowed[key]; ok {
					allowed[key] = true
					return
				}
			}
			t.Errorf("step %d: %s is %.200s", e.Step, what, detail)
		}
		if status != e.Status {
			report(fmt.Sprint("status ", status), reply)
		} else {
			differences("", e.Reply, json.RawMessage(times.ReplaceAllString(reply, "TIME")), report)
		}
	}
	for key, seen := range allowed {
		if !seen {
			t.Errorf("the docs list a difference that there is not: %s", key)
		}
	}
}
