package job

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func podSpec(more string) api.JobSpec {
	return api.JobSpec{PodSpec: []byte(`{"containers": [{"name": "main", "image": "i"}]` + more + "}")}
}

func TestCheckPod(t *testing.T) {
	for _, tt := range []struct {
		spec   api.JobSpec
		fields string
	}{
		{api.JobSpec{Image: "i"}, ""},
		{podSpec(""), ""},
		{api.JobSpec{Command: []string{"x"}, Cluster: "c", Namespace: "n"}, "cluster namespace"},
		{api.JobSpec{Image: "i", Namespace: "No_Good"}, "namespace"},
		{api.JobSpec{Image: "i", Memory: "1Gi", PodSpec: podSpec("").PodSpec}, "image memory"},
		{api.JobSpec{PodSpec: []byte(`{}`)}, "podSpec.containers"},
		{api.JobSpec{PodSpec: []byte(`[]`)}, "podSpec"},
		{podSpec(`, "hostnetwork": true`), "podSpec.hostnetwork"},
		{podSpec(`, "nodeName": "n1", "restartPolicy": "Always"`), "podSpec.nodeName podSpec.restartPolicy"},
		{podSpec(`, "automountServiceAccountToken": true`), "podSpec.automountServiceAccountToken"},
		{podSpec(`, "volumes": [{"name": "t", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}]`), "podSpec.volumes"},
	} {
		_, problems := Check(tt.spec)
		var fields []string
		for _, p := range problems {
			fields = append(fields, p.Field)
		}
		if got := strings.Join(fields, " "); got != tt.fields {
			t.Errorf("%s %+v: %v, want faults in %q", tt.spec.PodSpec, tt.spec, problems, tt.fields)
		}
	}
}

func TestWhatNeedsAnAdmin(t *testing.T) {
	for more, needs := range map[string]bool{
		``: false,
		`, "volumes": [{"name": "v", "emptyDir": {}}]`:                                                                            false,
		`, "volumes": [{"name": "v", "hostPath": {"path": "/"}}]`:                                                                 true,
		`, "volumes": [{"name": "v", "secret": {"secretName": "the-team"}}]`:                                                      false,
		`, "volumes": [{"name": "v", "secret": {"secretName": "ostler-0123456789abcdef"}}]`:                                       true,
		`, "initContainers": [{"name": "i", "image": "i", "envFrom": [{"secretRef": {"name": "\u006fstler-0123456789abcdef"}}]}]`: true,
		`, "hostPID": true`: true,
		`, "initContainers": [{"name": "i", "image": "i", "securityContext": {"privileged": true}}]`: true,
		`, "serviceAccountName": "deployer"`:            true,
		`, "priorityClassName": "system-node-critical"`: true,
	} {
		spec, problems := Check(podSpec(more))
		if user, admin := spec.Permit(fleet.User{Role: fleet.RoleUser}), spec.Permit(fleet.User{Role: fleet.RoleAdmin}); problems != nil || (user != nil) != needs || admin != nil {
			t.Errorf("%s: %v; a user gets %v, and an admin %v", more, problems, user, admin)
		}
	}
}

func TestAPodsRequest(t *testing.T) {
	spec, problems := Check(api.JobSpec{PodSpec: []byte(`{
		"initContainers": [{"name": "sidecar", "restartPolicy": "Always", "resources": {"requests": {"cpu": "100m", "memory": "10Mi"}}},
			{"name": "init", "resources": {"requests": {"cpu": 2}}}],
		"containers": [{"name": "a", "resources": {"limits": {"cpu": "1", "memory": "64Mi"}}}]}`)})
	if want := (fleet.Resources{CPU: 2100, Memory: 74 * fleet.MiB}); problems != nil || spec.Request != want {
		t.Errorf("%s, want %s; %v", spec.Request, want, problems)
	}
}
