package pod

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func read(files ...string) ([]Pod, error) {
	var l Listing
	for _, text := range files {
		if err := l.Read("f", []byte(text)); err != nil {
			return nil, err
		}
	}
	return l.Pods()
}

const failedPod = `
kind: Pod
metadata: {namespace: ml, name: train, uid: u1}
status:
  phase: Failed
  initContainerStatuses:
  - {name: proxy, state: {terminated: {exitCode: 143, reason: Error}}}
  containerStatuses:
  - {name: main, state: {terminated: {exitCode: 1, reason: Error, message: 404}}}
  - {name: side, state: {running: {}}, lastState: {terminated: {exitCode: 9}}}
`

func TestEvidence(t *testing.T) {
	got, err := read(`
kind: List
items:
- {kind: Event, type: Warning, reason: Old, message: v1, involvedObject: {kind: Pod, uid: u1}}
- {kind: Event, type: Normal, reason: New, note: events.k8s.io, regarding: {kind: Pod, uid: u1}}
- {kind: Event, message: an earlier pod, involvedObject: {kind: Pod, namespace: ml, name: train, uid: u0}}
- {kind: Event, message: a node, involvedObject: {kind: Node, uid: u1}}
- {kind: Widget, status: fine, items: 3}
- {kind: AllowList, spec: {}}
- {kind: Pod, metadata: {namespace: ml, name: train, uid: u1}, status: {phase: Running}}
`, failedPod, `[
{"kind": "Pod", "metadata": {"name": "trimmed"}},
{"kind": "Event", "message": "by name", "involvedObject": {"kind": "Pod", "name": "trimmed"}}]`)
	if err != nil {
		t.Fatal(err)
	}
	want := []Pod{
		{Name: "ml/train", Failed: true, Evidence: fleet.Evidence{
			Containers: []fleet.Container{{Name: "main", ExitCode: 1, Reason: "Error", Message: "404"}, {Name: "proxy", ExitCode: 143, Reason: "Error"}},
			Events:     []fleet.PodEvent{{Type: "Warning", Reason: "Old", Message: "v1"}, {Type: "Normal", Reason: "New", Message: "events.k8s.io"}},
		}},
		{Name: "default/trimmed", Evidence: fleet.Evidence{Events: []fleet.PodEvent{{Message: "by name"}}}},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Pod{}, "View")); diff != "" {
		t.Errorf("pods (-want +got):\n%s", diff)
	}
}

func TestStuck(t *testing.T) {
	const creating = "phase: Pending, containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}]"
	tests := []struct{ name, status, warning, want string }{
		{"being created", creating, "", ""},
		{"scheduled in the end", creating, "FailedScheduling", ""},
		{"a missing volume", creating, "FailedMount", "Pod has not started because FailedMount: why"},
		{"past its warning", creating + ", initContainerStatuses: [{state: {running: {}}}]", "FailedMount", ""},
		{"running in spite of one", "phase: Running", "Unhealthy", ""},
		{"unschedulable", "phase: Pending, conditions: [{type: PodScheduled, reason: Unschedulable, message: full}]", "", "Pod cannot be scheduled: full"},
		{"no image", "phase: Pending, containerStatuses: [{name: c, state: {waiting: {reason: ErrImagePull}}}]", "Failed", "Container c is waiting because ErrImagePull"},
		{"backing off", "phase: Running, containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 2, reason: Error}}}]",
			"", "Container c keeps failing, last with exit code 2 because Error"},
		{"between back-offs", "phase: Running, containerStatuses: [{name: c, restartCount: 1, state: {terminated: {exitCode: 2, reason: Error}}}]",
			"", "Container c keeps failing, last with exit code 2 because Error"},
		{"one container has failed once", "phase: Running, containerStatuses: [{name: c, state: {terminated: {exitCode: 2}}}]", "", ""},
		{"succeeded with a failing sidecar", "phase: Succeeded, initContainerStatuses: [{restartCount: 3, state: {terminated: {exitCode: 2}}}]", "", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			text := "{kind: Pod, metadata: {name: p, uid: u}, status: {" + tt.status + "}}"
			if tt.warning != "" {
				text += "\n---\n{kind: Event, type: Warning, message: why, involvedObject: {kind: Pod, uid: u}, reason: " + tt.warning + "}"
			}
			pods, err := read(text)
			if err != nil {
				t.Fatal(err)
			}
			if p := pods[0]; p.Stuck != (tt.want != "") || p.Evidence.Message != tt.want {
				t.Errorf("stuck = %v with %q, want %q", p.Stuck, p.Evidence.Message, tt.want)
			}
		})
	}
}

func TestWrongInput(t *testing.T) {
	tests := []struct{ name, text, want string }{
		{"nothing", " \n", "f: it is empty"},
		{"a table", "NAME   READY   STATUS\noom    0/1     OOMKilled\n", "kubectl's table"},
		{"a table of events", "LAST SEEN   TYPE   MESSAGE\n1m   Warning   Error: a: b\n", "kubectl's table"},
		{"describe", "Name:         oom\nNamespace:    default\n", "kubectl describe"},
		{"kubectl's complaint", "error: You must be logged in to the server\n", "a message from kubectl"},
		{"JSON cut short", `{"kind": "List", "items": [{"kind": "Pod"`, "f:1: the JSON ends"},
		{"YAML cut short", "apiVersion: v1\nitems:\n- kind: Pod\n", "cut short"},
		{"events alone", "kind: EventList\nitems: [{reason: Failed}]", "no pods"},
		{"an unknown phase", "kind: Pod\nmetadata: {name: p}\nstatus: {phase: FAILED}", `has the phase "FAILED"`},
		{"prose", "hello", "something other than"},
		{"a wrong type in JSON", `{"kind": "Pod", "metadata": {"name": "p"}, "status": {"phase": []}}`, "pod default/p: status.phase has the wrong type"},
		{"a wrong type in YAML", "kind: Pod\nmetadata: {name: p}\nstatus: [1]", "pod default/p: the value on line 3 has the wrong type"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := read(tt.text); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q in it", err, tt.want)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(failedPod)
	f.Add(`{"kind": "PodList", "items": [{"metadata": {"name": "p"}, "status": {"phase": "Pending"}}, null]}`)
	f.Add("kind: List\nitems: [&a {kind: Event, regarding: {kind: Pod}}, *a, ~]")
	f.Fuzz(func(t *testing.T, text string) {
		pods, err := read(text)
		var hinted interface{ Hint() string }
		if err != nil && (!errors.As(err, &hinted) || hinted.Hint() == "") {
			t.Fatalf("%q has no remedy", err)
		}
		for _, p := range pods {
			if p.Stuck && (p.Failed || p.Evidence.Message == "") {
				t.Fatalf("%+v is stuck, but has failed or does not say why", p)
			}
		}
	})
}
