package job

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

func TestCheck(t *testing.T) {
	got, problems := Check(api.JobSpec{Command: []string{"x", ""}, CPU: "500m", Memory: "64Mi", Timeout: "5m", Array: new(MaxArray), Retry: new(false)})
	want := Spec{Command: []string{"x", ""}, Request: fleet.Resources{CPU: 500, Memory: 64 * fleet.MiB}, Timeout: 5 * time.Minute, Array: MaxArray, Queue: "default", NoRetry: true}
	if diff := cmp.Diff(want, got); diff != "" || problems != nil {
		t.Errorf("problems %v, (-want +got):\n%s", problems, diff)
	}

	x := []string{"x"}
	for _, tt := range []struct {
		spec   api.JobSpec
		fields string
	}{
		{api.JobSpec{}, "command"},
		{api.JobSpec{Command: []string{""}}, "command"},
		{api.JobSpec{Command: []string{"x", "a\x00"}}, "command"},
		{api.JobSpec{Command: []string{"caf\xe9"}, Env: map[string]string{"A": "\xff"}, Workdir: "/\xff"}, "command env.A workdir"},
		{api.JobSpec{Command: x, Env: map[string]string{"A": strings.Repeat("a", int(check.MaxText))}}, "command"},
		{api.JobSpec{Command: x, Env: map[string]string{"A=B": "", "OSTLER_TASK": "1", "Z": "\x00"}}, "env.A=B env.OSTLER_TASK env.Z"},
		{api.JobSpec{Command: x, Name: strings.Repeat("n", MaxName+1), Workdir: "here"}, "name workdir"},
		{api.JobSpec{Command: x, CPU: "0", Memory: "64", Timeout: "0s"}, "cpu memory timeout"},
		{api.JobSpec{Command: x, CPU: "-1", Memory: "lots", Timeout: "30"}, "cpu memory timeout"},
		{api.JobSpec{Command: x, Priority: MaxPriority + 1, Array: new(0)}, "priority array"},
		{api.JobSpec{Command: x, Array: new(MaxArray + 1)}, "array"},
	} {
		_, problems := Check(tt.spec)
		var fields []string
		for _, p := range problems {
			if p.Cause != "" && p.Remedy != "" {
				fields = append(fields, p.Field)
			}
		}
		if got := strings.Join(fields, " "); got != tt.fields {
			t.Errorf("problems with %q, want %q: %v", got, tt.fields, problems)
		}
	}
}

func TestTasksAreASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		gone := rapid.SliceOf(rapid.IntRange(0, 25)).Draw(t, "gone")
		slices.Sort(gone)
		var want []int
		for task := range 20 {
			if !slices.Contains(gone, task) {
				want = append(want, task)
			}
		}
		skip := rapid.IntRange(0, len(want)).Draw(t, "skip")
		tasks := Tasks{{0, 20}}.Without(gone).Skip(skip)
		var got []int
		for tasks.Len() > 0 {
			got = append(got, tasks.pop())
		}
		if !slices.Equal(got, want[skip:]) {
			t.Fatalf("got %v, want %v", got, want[skip:])
		}
	})
}
