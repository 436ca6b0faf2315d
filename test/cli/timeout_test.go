package cli

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestATimeoutHoldsWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	s.Agent("n1", 1)
	id := s.Submit("sleep 600")
	drain := s.Start("node", "drain", "n1", "--timeout", "1s")
	rig.Eventually(t, "it waits", func() bool { return strings.Contains(drain.Stderr(), "waiting for 1 run") })
	server.Kill()
	gaveUp := map[*rig.Process]string{
		drain: "node n1 still has 1 run after 1s",
		s.Start("job", "wait", "j", "--timeout", "50ms"):     "job j has not ended after 50ms",
		s.Start("service", "wait", "s", "--timeout", "50ms"): "service s is not ready after 50ms",
		s.Start("vm", "wait", "v", "--timeout", "50ms"):      "VM v has not ended after 50ms",
	}
	for p, want := range gaveUp {
		if r := p.Wait(); r.Status != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("got %+v, want %q", r, want)
		}
	}
	s.Server("")
	s.OK("job", "cancel", id)
}
