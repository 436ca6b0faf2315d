package kube

import (
	"fmt"
	"slices"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

func podWith(changes ...func(*core.Pod)) *core.Pod {
	p := &core.Pod{ObjectMeta: meta.ObjectMeta{Namespace: "shop", Name: "web-1", CreationTimestamp: meta.Now()}, Spec: core.PodSpec{NodeName: "n1", RestartPolicy: core.RestartPolicyNever}}
	for _, change := range changes {
		change(p)
	}
	return p
}

// deleting has a deletion whose grace period ends so long from now.
func deleting(in time.Duration, grace int64) func(*core.Pod) {
	return func(p *core.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(meta.NewTime(time.Now().Add(in))), &grace
	}
}

func TestJudge(t *testing.T) {
	made, now := record{Asked: time.Now(), Made: true}, time.Now()
	stopping := record{Made: true, Verdict: &fleet.Outcome{Stopped: true}, Judged: now}
	unplaced := func(p *core.Pod) {
		p.Spec.NodeName, p.Status = "", core.PodStatus{Phase: core.PodPending, Conditions: []core.PodCondition{{Type: core.PodScheduled, Status: core.ConditionFalse}}}
	}
	stuck := func(p *core.Pod) {
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, core.ContainerStatus{Name: "other"})
	}
	sidecar := func(p *core.Pod) {
		p.Status.InitContainerStatuses = []core.ContainerStatus{{Name: "proxy", State: core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: 137}}}}
	}
	for _, tt := range []struct {
		name string
		r    record
		v    view
		want string
	}{
		{"new", record{}, view{gone: true}, "create"},
		{"asked for, with no trace", record{Asked: now}, view{gone: true}, "create"},
		{"asked for, with events", record{Asked: now}, view{gone: true, events: []fleet.PodEvent{{}}}, "pod-missing"},
		{"asked for long ago", record{Asked: now.Add(-time.Hour)}, view{gone: true}, "pod-missing"},
		{"running", made, view{pod: podWith(running())}, "wait"},
		{"a sidecar is killed at the end", made, view{pod: podWith(exited(0), sidecar)}, "succeeded"},
		{"it ended before the order to stop", made, view{pod: podWith(exited(1)), stopped: true}, "failed"},
		{"it ended, and was then deleted", made, view{pod: podWith(exited(0), deleting(time.Minute, 0)), gone: true}, "succeeded"},
		{"it exits 0 on its deletion", made, view{pod: podWith(exited(0), deleting(time.Second, 0)), gone: true}, "externally-deleted"},
		{"deleted by force", made, view{pod: podWith(running()), gone: true}, "externally-deleted"},
		{"within its grace", made, view{pod: podWith(running(), deleting(-time.Second, 30))}, "wait"},
		{"beyond it", made, view{pod: podWith(running(), deleting(-time.Hour, 30))}, "stuck-terminating"},
		{"unplaced", made, view{pod: podWith(unplaced)}, "wait"},
		{"unplaced when a node is held", made, view{pod: podWith(unplaced), outdated: true}, "delete"},
		{"running when a node is held", made, view{pod: podWith(running()), outdated: true}, "wait"},
		{"a second opinion finds no node", record{Made: true, Launch: fleet.Launch{Pod: &fleet.PodLaunch{Patience: time.Second}}}, view{pod: podWith(unplaced)}, "delete"},
		{"given up beside a container that runs", record{Made: true, Verdict: &fleet.Outcome{Failed: true}}, view{pod: podWith(running(), stuck), gone: true}, "failed"},
		{"ordered to stop", made, view{pod: podWith(running()), stopped: true}, "delete"},
		{"its deletion was not heard", stopping, view{pod: podWith(running())}, "delete"},
		{"it has stopped", stopping, view{pod: podWith(exited(143)), gone: true}, "cancelled"},
		{"it does not stop", stopping, view{pod: podWith(running(), deleting(-time.Hour, 30))}, "stuck-terminating"},
	} {
		got := "wait"
		switch rule := judge(&tt.r, tt.v, link.Kubernetes{StuckTerminatingPodExpiry: time.Minute}, nil, now); {
		case rule.create:
			got = "create"
		case rule.verdict != nil:
			got = "delete"
		case rule.outcome != nil && rule.outcome.Internal != "":
			got = string(rule.outcome.Internal)
		case rule.outcome != nil:
			got = string(rule.outcome.State())
		}
		if got != tt.want {
			t.Errorf("%s: %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestMoveFor(t *testing.T) {
	for _, tt := range []struct {
		name, cordoner, marker, hold string
		want                         move
	}{
		{"in service", "", "", "", leave},
		{"held", "", "", "h1", cordon},
		{"cordoned already", manager, "c", "h1", leave},
		{"held anew", manager, "c", "h2", cordon},
		{"let go", manager, "c", "", uncordon},
		{"somebody's cordon", "kubectl", "", "", leave},
		{"somebody's, and held", "kubectl", "", "h1", leave},
		{"another site's", manager, "d", "", leave},
		{"somebody's, over ours", "kubectl", "c", "", unmark},
		{"a person has uncordoned it", "", "c", "h1", leave},
		{"and the hold is lifted", "", "c", "", unmark},
		{"and it is held anew", "", "c", "h2", cordon},
	} {
		n := &core.Node{Spec: core.NodeSpec{Unschedulable: tt.cordoner != ""}}
		if tt.cordoner != "" {
			n.ManagedFields = []meta.ManagedFieldsEntry{{Manager: tt.cordoner}}
		}
		if tt.marker != "" {
			n.Annotations = map[string]string{byNote: tt.marker, holdNote: "h1"}
		}
		if got := moveFor(n, "c", fleet.Cordon{Hold: tt.hold}); got != tt.want {
			t.Errorf("%s: %d, want %d", tt.name, got, tt.want)
		}
	}
}

func TestWorkloadOf(t *testing.T) {
	for _, tt := range []struct{ kind, name, want string }{
		{"ReplicaSet", "web-6d4b", "shop/Deployment/web"},
		{"ReplicaSet", "bare", "shop/ReplicaSet/bare"},
		{"Job", "report-29123456", "shop/CronJob/report"},
		{"Job", "build-42", "shop/Job/build-42"},
		{"StatefulSet", "db", "shop/StatefulSet/db"},
		{"", "", "shop/Pod/web-1"},
	} {
		p := podWith()
		if p.Labels = map[string]string{"pod-template-hash": "6d4b"}; tt.kind != "" {
			p.OwnerReferences = []meta.OwnerReference{{Kind: tt.kind, Name: tt.name, Controller: new(true)}}
		}
		if got := workloadOf(p); got != tt.want {
			t.Errorf("%s, want %s", got, tt.want)
		}
	}
}

func TestSights(t *testing.T) {
	checks, _ := podcheck.New(testChecks)
	crash := core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: 1}}
	looping := func(restarts int32, state, last core.ContainerState) func(*core.Pod) {
		return func(p *core.Pod) {
			p.Spec.RestartPolicy, p.Status.Phase = core.RestartPolicyAlways, core.PodRunning
			p.Status.ContainerStatuses = []core.ContainerStatus{{Name: "main", RestartCount: restarts, State: state, LastTerminationState: last}}
		}
	}
	ready := func(since time.Duration) func(*core.Pod) {
		return func(p *core.Pod) {
			p.Status.Conditions = []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue, LastTransitionTime: meta.NewTime(time.Now().Add(-since))}}
		}
	}
	up, backingOff, none := core.ContainerState{Running: &core.ContainerStateRunning{}}, core.ContainerState{Waiting: &core.ContainerStateWaiting{}}, core.ContainerState{}
	for _, tt := range []struct {
		name string
		life []*core.Pod
		want string
	}{
		{"it fails", []*core.Pod{podWith(running()), podWith(exited(1)), podWith(exited(1))}, "[failed]"},
		{"it succeeds", []*core.Pod{podWith(exited(0))}, "[succeeded]"},
		{"it is drained", []*core.Pod{podWith(exited(143), deleting(20*time.Second, 30)), podWith(exited(143), deleting(time.Second, 0))}, "[]"},
		{"it does not start", []*core.Pod{podWith(waiting("Creating")), podWith(waiting("ImagePullBackOff")), podWith(waiting("ImagePullBackOff"))}, "[failed]"},
		{"it is an executor's", []*core.Pod{podWith(exited(1), func(p *core.Pod) { p.Labels = map[string]string{agentLabel: "x"} })}, "[]"},
		{"it crashes twice", []*core.Pod{
			podWith(looping(0, crash, none)), podWith(looping(0, backingOff, crash)), podWith(looping(1, up, crash), ready(time.Second)),
			podWith(looping(1, crash, crash)), podWith(looping(1, backingOff, crash)), podWith(looping(2, up, crash)),
		}, "[failed failed]"},
		{"its sidecar is stopped", []*core.Pod{podWith(exited(0), func(p *core.Pod) {
			p.Spec.RestartPolicy, p.Status.Phase, p.Status.InitContainerStatuses = core.RestartPolicyOnFailure, core.PodRunning, []core.ContainerStatus{{State: crash}}
		})}, "[]"},
		{"it stays up", []*core.Pod{podWith(looping(0, up, none), ready(time.Hour))}, "[succeeded]"},
	} {
		var ids []string
		var got []fleet.State
		for _, p := range tt.life {
			all, _ := sights(p, nil, checks, time.Minute, time.Now())
			for _, s := range all {
				if !slices.Contains(ids, s.ID) {
					ids, got = append(ids, s.ID), append(got, s.Outcome.State())
				}
			}
		}
		if fmt.Sprint(got) != tt.want {
			t.Errorf("%s: %v, want %s", tt.name, got, tt.want)
		}
	}
}

func TestManifest(t *testing.T) {
	pod, err := manifest(&record{Run: "r", Launch: fleet.Launch{Command: []string{"echo", "$(HOME)"}, Env: []string{"A=$$"}, Pod: &fleet.PodLaunch{Image: "i"}}}, "c", link.Settings{})
	if c := pod.Spec.Containers[0]; err != nil || c.Command[1] != "$$(HOME)" || c.Env[len(c.Env)-1].Value != "$$$$" || *pod.Spec.AutomountServiceAccountToken || pod.Spec.Affinity != nil {
		t.Errorf("%v: %+v", err, pod.Spec)
	}

	const spec = `{"containers": [{"name": "a", "resources": {"limits": {"memory": "100Mi"}}}], "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
		{"nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "Exists"}]}, {"matchExpressions": [{"key": "b", "operator": "Exists"}]}]}}}}`
	pod, err = manifest(&record{Run: "r", Launch: fleet.Launch{Request: fleet.Resources{Memory: 150 * fleet.MiB}, Pod: &fleet.PodLaunch{Spec: spec, Asked: 100 * fleet.MiB, Exclude: []string{"n1", "n2"}}}}, "c", link.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	if limit := pod.Spec.Containers[0].Resources.Limits.Memory().String(); limit != "150Mi" {
		t.Errorf("a retry with more memory has the limit %s", limit)
	}
	for _, term := range pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		if len(term.MatchExpressions) != 1 || len(term.MatchFields) != 2 {
			t.Errorf("a term does not both keep its own and exclude: %+v", term)
		}
	}
}

func TestWitnesses(t *testing.T) {
	pod := func(kind, owner, node string, crashed bool) *core.Pod {
		return podWith(running(), func(p *core.Pod) {
			p.Name, p.Spec.NodeName, p.Spec.RestartPolicy = owner+"-"+node, node, core.RestartPolicyAlways
			p.OwnerReferences = []meta.OwnerReference{{Kind: kind, Name: owner, Controller: new(true)}}
			if p.Status.Conditions = []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue, LastTransitionTime: meta.Now()}}; crashed {
				p.Status.Conditions, p.Status.ContainerStatuses[0].State = nil, core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: 1}}
			}
		})
	}
	crashed := func(owner string) *core.Pod { return pod("StatefulSet", owner, "n1", true) }
	ready := func(owner string) *core.Pod { return pod("StatefulSet", owner, "n1", false) }
	for name, tt := range map[string]struct {
		pods []*core.Pod
		want bool
	}{
		"one workload":            {[]*core.Pod{crashed("a"), crashed("a")}, false},
		"two":                     {[]*core.Pod{crashed("a"), crashed("b"), ready("c")}, true},
		"two on a busy node":      {[]*core.Pod{crashed("a"), crashed("b"), ready("c"), ready("d")}, false},
		"two beside its own sets": {[]*core.Pod{crashed("a"), crashed("b"), pod("DaemonSet", "c", "n1", false), pod("DaemonSet", "d", "n1", false)}, true},
	} {
		if got := mostlyCrashing(tt.pods); got != tt.want {
			t.Errorf("%s: %v", name, got)
		}
	}

	var siblings []*core.Pod
	for _, node := range []string{"n1", "n2", "n2", "n3", "n4", "n5", "n6"} {
		siblings = append(siblings, pod("StatefulSet", "a", node, node == "n3"))
	}
	var got []string
	for _, s := range witnesses(fleet.Sighting{Member: "n1"}, siblings, time.Now()) {
		got = append(got, s.Member)
	}
	if want := []string{"n2", "n4", "n5"}; !slices.Equal(got, want) {
		t.Errorf("the witnesses are on %v, want %v", got, want)
	}
}
