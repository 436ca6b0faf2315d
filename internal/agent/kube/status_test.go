package kube

import (
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestAKillForMemoryFailsAPod(t *testing.T) {
	limit := core.ResourceList{core.ResourceMemory: resource.MustParse("64Mi")}
	for _, tt := range []struct {
		name   string
		limits core.ResourceList
		phase  core.PodPhase
		code   int32
		reason string
	}{
		{"over its limit", limit, core.PodFailed, 137, ""},
		{"only a child was killed", limit, core.PodSucceeded, 0, ""},
		{"it has no limit", nil, core.PodFailed, 137, fleet.ReasonNodeOutOfMemory},
	} {
		end := core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: tt.code, Reason: fleet.ReasonOOMKilled}}
		p := &core.Pod{
			ObjectMeta: meta.ObjectMeta{Name: "p"},
			Spec:       core.PodSpec{Containers: []core.Container{{Name: "main", Resources: core.ResourceRequirements{Limits: tt.limits}}}},
			Status:     core.PodStatus{Phase: tt.phase, ContainerStatuses: []core.ContainerStatus{{Name: "main", State: end}}},
		}
		trimPod(p)
		o := outcomeOf(p, read(p, nil))
		if o.State() != fleet.Failed || o.Evidence.Reason != tt.reason || o.Evidence.ErrorMessage() != "Container main failed with exit code 137 because OOMKilled: \n" {
			t.Errorf("%s: %+v", tt.name, o)
		}
	}
}
