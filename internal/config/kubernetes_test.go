package config

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ostler-fleet/ostler/internal/evidence/pod"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

func TestKubernetesSettings(t *testing.T) {
	type settings struct {
		link.Kubernetes
		MaxRetries int
		Cordon     bool
	}
	const armadas = `kubernetes: {QPS: 1, minimumJobSize: {memory: 1}, toleratedTaints: [a], podKillTimeout: 5m, minimumPodAge: "0s", pendingPodChecks: {deadlineForInitContainers: 0}}`
	fromArmada := func(s *settings) { s.MinimumPodAge, s.Checks.Pending.DeadlineForInitContainers = 0, 0 }
	tests := []struct {
		name, text string
		change     func(*settings)
	}{
		{"defaults", "", func(*settings) {}},
		{"our own", "kubernetes: {cordon: true, maxRetries: 0, steadyAfter: 90s, probe: {image: i, command: [c]}}", func(s *settings) {
			s.Cordon, s.MaxRetries, s.SteadyAfter, s.Probe.Image, s.Probe.Command = true, 0, 90*time.Second, "i", []string{"c"}
		}},
		{"a list replaces only its own default", "kubernetes: {pendingPodChecks: {events: [{type: Normal, action: Fail}]}}", func(s *settings) {
			s.Checks.Pending.Events = []fleet.EventCheck{{Type: "Normal", Action: "Fail"}}
		}},
		{"an empty list", "kubernetes: {pendingPodChecks: {containerStatuses: []}}", func(s *settings) { s.Checks.Pending.ContainerStatuses = nil }},
		{"an executor's file", "application: {clusterId: a}\n" + armadas, fromArmada},
		{"Helm values", "replicas: 1\napplicationConfig: {" + armadas + "}", fromArmada},
		{"an Executor", "apiVersion: install.armadaproject.io/v1alpha1\nkind: Executor\nspec: {applicationConfig: {application: {}, " + armadas + "}}", fromArmada},
		{"our keys among Armada's", "application: {}\nKubernetes: {QPS: 1, Cordon: true}", func(s *settings) { s.Cordon = true }},
		{"our section beside Helm values", "applicationConfig: {" + armadas + "}\nkubernetes: {cordon: true}", func(s *settings) { fromArmada(s); s.Cordon = true }},
		{"Armada's scheduler", "scheduling: {maxRetries: 7, retryPolicy: {globalMaxRetries: 9}}", func(s *settings) { s.MaxRetries = 7 }},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			want := settings{MaxRetries: 3, Kubernetes: link.Kubernetes{
				FailedPodExpiry: 10 * time.Minute, MinimumPodAge: 3 * time.Minute, MaxTerminatedPods: 1000, StuckTerminatingPodExpiry: 30 * time.Second,
				SteadyAfter: time.Minute, Probe: link.Probe{Timeout: 2 * time.Minute},
			}}
			lists := defaults().Kubernetes.PendingPodChecks
			want.Checks.Pending = fleet.PendingChecks{
				DeadlineForUpdates: 5 * time.Minute, DeadlineForNodeAssignment: 5 * time.Minute, DeadlineForInitContainers: 5 * time.Minute,
				Events: lists.Events, ContainerStatuses: lists.ContainerStatuses,
			}
			tt.change(&want)
			site := mustSite(t, tt.text)
			if diff := cmp.Diff(want, settings{site.Agent.Kubernetes, site.Kubernetes.MaxRetries, site.Kubernetes.Cordon}, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("settings (-want +got):\n%s", diff)
			}
		})
	}
}

func TestKubernetesMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"kubernetes: {QPS: 1}":                "unknown key \"QPS\" in kubernetes",
		"kubernetes: {probe: {command: [a]}}": "no image to run it in",
		"kubernetes:\n  pendingPodChecks:\n    events:\n    - type: Warning\n      action: fail": `f:5: pendingPodChecks.events[0].action must be Fail or Retry, not "fail"`,
	} {
		_, err := ParseSite("f", []byte(text))
		checkMistakes(t, err, want)
	}
}

func TestMistakesInArmadasKubernetesSettings(t *testing.T) {
	for text, want := range map[string]string{
		"kubernetes: {failedPodExpiry: 600}":                        "f:3: kubernetes.failedPodExpiry must be a duration",
		"kubernetes: none":                                          "kubernetes must be a mapping",
		"kubernets: {}":                                             `did you mean "kubernetes"?`,
		"kubernetes: {pendingPodCheck: {}}":                         `did you mean "pendingPodChecks"?`,
		"kubernetes: {failedPodChecks: {podStatuses: {regexp: (}}}": "is not a regular expression",
		"applicationConfig: {pendingPodChecks: {}}":                 "pendingPodChecks is in a place where it would be ignored",
		"scheduling: {maxRetries: -1}":                              "kubernetes.maxRetries must be from 0",
		"scheduling: {maxRetries: 1}\nkubernetes: {maxRetries: 2}":  "is already set on line 3",
	} {
		data := []byte("application: {errorCategories: {}}\nnodes: {heartbeat: 1s}\n" + text)
		_, err := ParseSite("f", data)
		checkMistakes(t, err, want)
	}
}

func TestPodChecksOnRealPods(t *testing.T) {
	want := map[string]string{
		"image-invalid-name": "Fail 0s", "image-not-found": "Fail 1m30s", "image-refused": "Fail 1m30s", "image-unauthorized": "Fail 1m30s",
		"wrong-arch-index": "Fail 1m30s", "image-never-pull": "Retry 5m0s", "missing-configmap": "Retry 5m0s", "oom-at-start": "Retry 5m0s",
		"run-as-non-root": "Retry 5m0s", "unschedulable": "Retry 5m0s for want of room",
		"gpu-admission-error": "failed, and retried", "out-of-gpu": "failed, and retried",
	}
	checks := mustSite(t, `kubernetes: {failedPodChecks: {
events: [{type: Warning, reason: UnexpectedAdmissionError}], podStatuses: [{regexp: 'enough resource|EmptyDir'}]}}`).Kubernetes.Checks
	for _, name := range []string{"pods-events.json", "pods-events.yaml"} {
		data, err := os.ReadFile("../../test/conformance/testdata/real-pods/" + name)
		var listing pod.Listing
		if err != nil || listing.Read(name, data) != nil {
			t.Fatalf("cannot read %s: %v", name, err)
		}
		pods, _ := listing.Pods()
		got := make(map[string]string)
		for _, p := range pods {
			name, changed := strings.TrimPrefix(p.Name, "default/"), p.View.Changed()
			if retry, _ := checks.Failed(p.View); p.Failed && retry {
				got[name] = "failed, and retried"
			} else if p.View.Unstarted() {
				limit := checks.Pending(p.View, changed.Add(-time.Second)).Recheck
				v := checks.Pending(p.View, limit)
				got[name] = string(v.Action) + " " + limit.Sub(changed).Round(time.Second).String()
				if v.NoRoom {
					got[name] += " for want of room"
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
