package history

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/policy/audit"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func read(text string) (runs []audit.Run, tally audit.Tally, err error) {
	tally, err = Read("f", []byte(text), func(r audit.Run) { runs = append(runs, r) })
	return runs, tally, err
}

// shown is a job as the command line prints it.
func shown(t testing.TB, runs ...api.Run) string {
	text, err := json.MarshalIndent(struct {
		api.Job
		Runs []api.Run `json:"runs"`
	}{api.Job{ID: "0123456789ab", User: "ann", Spec: api.JobSpec{Command: []string{"make", "test"}}, SubmittedAt: noon.Add(-time.Hour)}, runs}, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryFormReadsAlike(t *testing.T) {
	one := shown(t, api.Run{Task: 3, Attempt: 2, Node: "node1", State: api.Failed, AssignedAt: noon.Add(-time.Minute), EndedAt: noon})
	want := audit.Run{
		ID: "01234567/3.2", Task: "0123456789ab/3", Owner: "ann", Work: "make\x00test", Nodes: "node1",
		Submitted: noon.Add(-time.Hour), Started: noon.Add(-time.Minute), Ended: noon, Failed: true,
	}
	for name, tt := range map[string]struct {
		text string
		runs int
	}{
		"one job":        {one, 1},
		"jobs in a row":  {one + one + "\n" + one, 3},
		"a list":         {"[\n" + one + "," + one + "]", 2},
		"lists in a row": {"[" + one + "]\n[]\n[" + one + "]", 2},
		"no zone":        {strings.ReplaceAll(one, `Z"`, `"`), 1},
		"a short offset": {strings.ReplaceAll(one, `Z"`, `+0000"`), 1},
		"YAML": {`- id: 0123456789ab
  user: ann
  spec: {command: [make, test]}
  submitted_at: "2026-03-02T11:00:00Z"
  runs: [{task: 3, attempt: 2, node: node1, state: failed, assigned_at: 2026-03-02T11:59:00Z, ended_at: 2026-03-02T13:00:00+01:00}]`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			runs, _, err := read(tt.text)
			if !Begins([]byte(tt.text)) || err != nil || len(runs) != tt.runs || runs[len(runs)-1] != want {
				t.Errorf("got %+v, %v; want %d of %+v", runs, err, tt.runs, want)
			}
		})
	}
}

func TestWhichRunsCount(t *testing.T) {
	skipped := func(reason string) audit.Tally {
		return audit.Tally{Skipped: []audit.Skip{{Reason: reason, Count: 1, Example: "j/0.0"}}}
	}
	for fields, want := range map[string]audit.Tally{
		`"state": "succeeded"`:                                      {Runs: 1},
		`"state": "failed", "blame": "unknown"`:                     {Runs: 1},
		`"state": "failed", "blame": "node", "blamed_by": "rule"`:   {Runs: 1},
		`"state": "failed", "blame": "job"`:                         {Runs: 1},
		`"state": "failed", "blame": "job", "blamed_by": "rule"`:    {Neutral: 1},
		`"state": "failed", "blame": "platform"`:                    {Neutral: 1},
		`"state": "cancelled"`:                                      {Neutral: 1},
		`"state": "running", "ended_at": ""`:                        {Unfinished: 1},
		`"state": "lost"`:                                           skipped("an unknown state"),
		`"state": "failed", "node": "n[1-9]"`:                       skipped("no node, or one with an impossible name"),
		`"state": "failed", "ended_at": "01/02/2026 10:00:00 +100"`: skipped("no readable end time"),
	} {
		_, got, _ := read(`{"id": "j", "runs": [{"node": "n1", "ended_at": "2026-03-02T12:00:00Z", ` + fields + `}]}`)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", fields, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		`[{"id": "a", "state": "failed"}]`:      "f: job a has no list of runs",
		`{"meta": {}, "jobs": [{"job_id": 1}]}`: "f: this is not ostler's history",
		`{"id": 7}`:                             "id has the wrong type",
		`[]`:                                    "f: it has no runs",
		`{"id": "a", "runs": [{"state": "failed"}]}`:  "f: no run can be read; the first, a/0.0, has no node",
		"{\"id\": \"a\",\n\"runs\": [{\"state\": \"f": "f:2: the JSON ends",
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOtherTextIsNotTakenForAHistory(t *testing.T) {
	for _, text := range []string{"JobID|State\n", "[ann@login ~]$ sacct -P\n", `"JobID","State"`, ""} {
		if Begins([]byte(text)) {
			t.Errorf("%q was", text)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(shown(f, api.Run{Node: "n1", State: api.Succeeded, EndedAt: noon}, api.Run{State: api.Running})))
	f.Add([]byte("[]\n- id: a\n  runs: []"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Read("f", data, func(r audit.Run) {
			if r.Nodes.Count() != 1 || !audit.Plausible(r.Started) || !audit.Plausible(r.Ended) {
				t.Fatalf("%+v is no run", r)
			}
		})
		if m, ok := errors.AsType[textfile.Mistake](err); err != nil && (!ok || m.Remedy == "") {
			t.Fatalf("%#v lacks a remedy", err)
		}
	})
}
