package pod

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

func second(n int) time.Time { return time.Date(2026, 1, 1, 12, 0, n, 0, time.UTC) }

const startingPod = `{"kind": "Pod",
"metadata": {"name": "p", "uid": "u", "creationTimestamp": "2026-01-01T12:00:00Z", "deletionTimestamp": "2026-01-01T13:00:00Z"},
"spec": {"nodeName": "n", "initContainers": [{"name": "proxy", "restartPolicy": "Always"}, {"name": "fetch"}]},
"status": {"phase": "Pending",
  "conditions": [{"lastTransitionTime": "2026-01-01T13:00:02+01:00"}, {"lastTransitionTime": "2026-01-01T12:00:01Z"}, {"lastTransitionTime": null}, {"lastTransitionTime": "soon"}],
  "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "PodInitializing"}}}],
  "initContainerStatuses": [
    {"name": "proxy", "state": {"running": {"startedAt": "2026-01-01T12:00:03Z"}}},
    {"name": "fetch", "lastState": {"terminated": {"startedAt": "2026-01-01T12:00:04Z"}},
     "state": {"terminated": {"exitCode": 128, "startedAt": "1970-01-01T00:00:00Z", "finishedAt": "2026-01-01T12:00:05Z"}}}]}}`

func TestView(t *testing.T) {
	events := []fleet.PodEvent{{Type: "Normal", Reason: "Pulled"}}
	want := podcheck.Pod{Phase: "Pending", Node: "n", Created: second(0), Transitioned: second(2), Events: events, Containers: []podcheck.Container{
		{Name: "main", State: podcheck.Waiting, Reason: "PodInitializing"},
		{Name: "proxy", State: podcheck.Running, Started: second(3)},
		{Name: "fetch", Init: true, State: podcheck.Terminated, ExitCode: 128, Finished: second(5), RanBefore: true, StartedBefore: second(4)},
	}}
	parsed, err := Parse([]byte(startingPod), events)
	if diff := cmp.Diff(want, parsed.View); err != nil || diff != "" {
		t.Errorf("error %v, and view (-want +got):\n%s", err, diff)
	}
	for _, text := range []string{startingPod, "# as YAML\n" + startingPod} {
		listed, err := read(text, "{kind: Event, type: Normal, reason: Pulled, regarding: {kind: Pod, uid: u}}")
		if diff := cmp.Diff([]Pod{parsed}, listed); err != nil || diff != "" {
			t.Errorf("error %v, and pods (-parsed +listed):\n%s", err, diff)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "null", "[]", `{"metadata": {"name": "p"}, "status": {"phase": "Gone"}}`} {
		if _, err := Parse([]byte(text), nil); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestLatest(t *testing.T) {
	for event, want := range map[string]int{
		"lastTimestamp: 2026-01-01T12:00:01Z":              5,
		"lastTimestamp: 2026-01-01 12:00:06+00:00":         6,
		"deprecatedLastTimestamp: 2026-01-01T12:00:07Z":    7,
		"eventTime: 2026-01-01T12:00:08.000000Z":           8,
		"series: {lastObservedTime: 2026-01-01T12:00:09Z}": 9,
	} {
		var l Listing
		if err := l.Read("f", []byte("kind: Event\n"+event+"\n---\n"+startingPod)); err != nil || !l.Latest().Equal(second(want)) {
			t.Errorf("with %s: %v, %v", event, l.Latest(), err)
		}
	}
}
