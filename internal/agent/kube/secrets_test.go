package kube

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

func TestARestartedExecutorMasksWhatThePodWasGiven(t *testing.T) {
	b := newBench(t).start()
	order := func(run, value string) {
		secrets := []fleet.SecretUse{{Name: "s", Env: "S", File: "s", Value: []byte(value)}}
		b.Apply(link.Orders{Start: []link.Assignment{{Run: run, Keeper: b.id, Launch: fleet.Launch{Secrets: secrets, Pod: &fleet.PodLaunch{Image: "i"}}}}})
	}
	secrets := core.SchemeGroupVersion.WithResource("secrets")
	for _, run := range []string{"a", "robbed"} {
		order(run, "fake") // every pod's log is "fake logs"
		b.launch(run)
		b.change(run, func(p *core.Pod) {
			exited(1)(p)
			p.Status.Phase, p.Status.ContainerStatuses[0].State.Terminated.Message = core.PodRunning, "a fake one"
		})
	}
	b.halt()
	spec, _ := json.Marshal(b.pod("a").Spec)
	journal, _ := os.ReadFile(journalIn(b.dir).path("a"))
	if all := string(spec) + string(journal); strings.Contains(all, "fake") || strings.Contains(all, "ZmFrZQ") || !strings.Contains(all, "secretKeyRef") {
		t.Errorf("the spec and the journal are %s", all)
	}
	if err := b.objects.Delete(secrets, "jobs", podName("robbed")); err != nil {
		t.Fatal(err)
	}
	b.start()
	order("a", "changed since")
	for run, want := range map[string][2]string{"a": {"*** logs", "a *** one"}, "robbed": {"", "***"}} {
		b.change(run, func(p *core.Pod) { p.Status.Phase = core.PodFailed })
		if e := b.outcome(run).Evidence; string(e.Output) != want[0] || e.Containers[0].Message != want[1] {
			t.Errorf("%s: %+v", run, e)
		}
	}
	b.until("its Secret is deleted", func() bool { _, err := b.objects.Get(secrets, "jobs", podName("a")); return err != nil })
}
