package kubernetes

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// The node with GPUs has no kubelet, so its pods are only placed.
func TestRealKubernetesDevicesAndSelectors(t *testing.T) {
	s := start(t, "executor", "")
	s.addNodes("gpus", "plain")
	for _, node := range []string{"gpus", "plain"} {
		s.k.Kubectl("patch", "node", node, "--type", "merge", "-p", `{"spec": {"taints": null}}`)
	}
	s.k.Kubectl("label", "node", "plain", "zone=west")
	s.k.Kubectl("patch", "node", "gpus", "--subresource", "status", "--type", "merge", "-p", `{"status": {"capacity": {"nvidia.com/gpu": "2"}, "allocatable": {"nvidia.com/gpu": "2"}}}`)
	s.awaitNode("gpus", "has them", func(n api.Node) bool { return n.Capacity.Resources["gpu"] == 2 })
	for flags, want := range map[string]string{"--gpus 2": "gpus 2", "--on plain": "plain", "--selector zone=west": "plain"} {
		id := s.submit(sh("true"), strings.Fields(flags)...)
		s.k.Await(want, `{.items[*].spec.nodeName} {.items[*].spec.containers[0].resources.requests.nvidia\.com/gpu}`, "pods", "-l", "ostler/job="+id)
	}
	s.Refused("no node can ever fit 3 gpu", "run", "--image", rig.Busybox, "--gpus", "3")
}

func TestRealKubernetesPreemption(t *testing.T) {
	s := start(t, "executor", "")
	slots := s.Node("cluster").Capacity.Slots
	var fillers []string
	for range slots {
		fillers = append(fillers, s.submit(sh(idle), "--priority-class", "background"))
		s.runningPod(fillers[len(fillers)-1])
	}
	if j := s.Ended(s.submit(sh("true"))); j.State != api.Succeeded {
		t.Errorf("the job that had the right is %+v", j)
	}
	if j := s.Ended(fillers[slots-1]); j.State != api.Preempted || j.Subcategory != "urgency" || len(s.Events("run.preempted")) != 1 {
		t.Errorf("the newest of the others is %+v", j)
	}
}
