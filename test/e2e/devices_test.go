package e2e

import (
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestNoTwoRunsHaveOneGPU(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("runs: {killAfter: 1h}")
	agent := s.Agent("n1", 4, "--gpus", "2")
	// A run that finds its GPU's folder there fails. One that is told to stop holds on until it is let go.
	const hold = `trap "" TERM; mkdir "gpu$CUDA_VISIBLE_DEVICES" || exit 9; echo "$CUDA_VISIBLE_DEVICES" >> began; until [ -e "go$OSTLER_TASK" -o -e go ]; do sleep 0.01; done; rmdir "gpu$CUDA_VISIBLE_DEVICES"`
	id := s.Submit(hold, "--gpus", "1", "--array", "12", "--no-retry")
	began := func(n int) {
		t.Helper()
		rig.Eventually(t, "more runs begin", func() bool { return len(s.Lines("began")) >= n })
	}
	began(2)
	agent.Kill()
	s.Write("go0", "")
	agent = s.Agent("n1", 4)
	began(3)
	server.Kill()
	s.Write("go2", "")
	s.Server("")
	began(4)

	// The server gives both runs up, and they are still alive when the agent is back.
	agent.Kill()
	s.OK("config", "reload", s.Write("site.yaml", "{nodes: {gracePeriod: 100ms}, runs: {killAfter: 1h}}"))
	rig.Eventually(t, "their leases expire", func() bool { return s.Job(id).Tasks.Failed == 2 })
	s.OK("config", "reload", s.Write("site.yaml", "{runs: {killAfter: 1h}}"))
	s.Agent("n1", 4)
	s.Write("go3", "")
	began(5)
	s.Write("go", "")
	for _, run := range s.Ended(id).Runs {
		if len(run.Devices) != 1 || run.State != api.Succeeded && run.Subcategory != "lease-expired" {
			t.Errorf("%+v", run)
		}
	}
}
