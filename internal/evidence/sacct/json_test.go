package sacct

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/policy/audit"
)

func readJSON(text string) (runs []audit.Run, tally audit.Tally, err error) {
	tally, err = ReadJSON("f", strings.NewReader(text), func(r audit.Run) { runs = append(runs, r) })
	return runs, tally, err
}

// oneJob returns sacct's JSON for a job that has some fields beside the usual ones.
func oneJob(fields string) string {
	return `{"meta": {"Slurm": {}}, "jobs": [{"job_id": 17, "name": "a|b\nc", "cluster": "east", "partition": "gpu", "user": "ann", "nodes": "n[1-2]",
		"time": {"submission": 1700000000, "start": 1700000010, "end": 1700000020}, "steps": [{"nodes": {"count": 1}}], ` + fields + `}], "warnings": [], "errors": []}`
}

func TestJSONOfEachVersion(t *testing.T) {
	const unset = `{"set": false, "infinite": false, "number": 0}`
	tests := []struct {
		name, fields string
		id           string
		nodes        audit.NodeList
		failed       bool
	}{
		{"22.05", `"state": {"current": "FAILED"}, "array": {"job_id": 0, "task_id": null}, "het": {"job_id": 0, "job_offset": null}`, "17", "n[1-2]", true},
		{"22.05, a task", `"state": {"current": "COMPLETED"}, "array": {"job_id": 13, "task_id": 0}`, "13_0", "n[1-2]", false},
		{"23.02, a failed node", `"state": {"current": "NODE_FAIL"}, "failed_node": "n2", "array": {"job_id": 0, "task_id": ` + unset + `}`, "17", "n2", true},
		{"23.11, a task", `"state": {"current": ["COMPLETED"]}, "array": {"job_id": 13, "task_id": {"set": true, "number": 2}}`, "13_2", "n[1-2]", false},
		{"23.11, a part", `"state": {"current": ["FAILED", "LAUNCH_FAILED"]}, "het": {"job_id": 11, "job_offset": {"set": true, "number": 0}}`, "11+0", "n[1-2]", true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			want := []audit.Run{{
				ID: tt.id, Task: tt.id, Owner: "ann", Work: "a|b\nc", Cluster: "east", Class: "gpu", Nodes: tt.nodes, Failed: tt.failed,
				Submitted: time.Unix(1700000000, 0), Started: time.Unix(1700000010, 0), Ended: time.Unix(1700000020, 0),
			}}
			runs, tally, err := readJSON(oneJob(tt.fields))
			if err != nil || !reflect.DeepEqual(runs, want) || tally.Forgeable != "" {
				t.Errorf("got %+v, %+v, %v; want %+v", runs, tally, err, want)
			}
		})
	}
}

func TestJSONAccountsForEveryJob(t *testing.T) {
	runs, tally, err := readJSON(oneJob(`"state": {"current": ["PENDING", "REQUEUED"]}`) + oneJob(`"state": {"current": ["RUNNING"]}`) +
		oneJob(`"state": {"current": "NEW"}`) + oneJob(`"state": 3`))
	if err != nil || runs != nil || tally.Neutral != 1 || tally.Unfinished != 1 || len(tally.Skipped) != 2 {
		t.Errorf("got %+v, %+v, %v", runs, tally, err)
	}
}

func TestJSONMistakes(t *testing.T) {
	whole := oneJob(`"state": {"current": "FAILED"}`)
	for text, want := range map[string]string{
		whole[:len(whole)-1]:      "cut short",
		whole[:60]:                "cut short",
		whole + "sacct: error":    "not sacct's JSON",
		`{"jobs": []}`:            "it has no jobs",
		`{"jobs": {}}`:            "not a list",
		`{"jobs": [{"id": "1"}]}`: "no job can be read",
		`{"errors": [{"description": "timed out"}]}`: `sacct reported an error in it: "timed out"`,
	} {
		_, _, err := readJSON(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.70s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadJSON(f *testing.F) {
	f.Add(oneJob(`"state": {"current": ["FAILED"]}, "array": {"job_id": 1, "task_id": {"set": true, "number": 2}}`))
	f.Fuzz(func(t *testing.T, text string) {
		runs, _, _ := readJSON(text)
		for _, r := range runs {
			if r.Nodes.Count() == 0 || !audit.Plausible(r.Ended) {
				t.Errorf("an impossible run: %+v", r)
			}
		}
	})
}
