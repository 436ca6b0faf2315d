package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestAStoppedKeeperMakesItsNodeUnreachable(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	agent := s.Agent("n1", 2)
	first := s.Submit("touch began; " + untilFile("go"))
	rig.Eventually(t, "the run has begun", func() bool { return exists(s.Path("began")) })
	keeper := s.Keeper("n1")
	signal := func(sig syscall.Signal) {
		if err := syscall.Kill(keeper, sig); err != nil {
			t.Fatal(err)
		}
	}
	showsWhy := func() {
		t.Helper()
		rig.Eventually(t, "the node is stalled", func() bool { return s.Node("n1").Stalled != "" })
		for _, command := range [][]string{{"node", "list"}, {"node", "show", "n1"}, {"status"}} {
			said := s.Run(command...).Stdout
			if !strings.Contains(said, "unreachable") || !strings.Contains(said, "is stopped") || strings.Contains(said, "Nothing needs a person") {
				t.Errorf("%s says:\n%s", command, said)
			}
		}
	}
	signal(syscall.SIGSTOP)
	showsWhy()
	second := s.Submit("true")

	agent.Kill()
	rig.Eventually(t, "only the agent's silence is known", func() bool { return s.Node("n1").Stalled == "" })
	s.StartAgent("n1", 2)
	showsWhy()
	if j := s.Job(second); j.State != api.Queued {
		t.Errorf("the node was given work: %+v", j.Runs)
	}

	signal(syscall.SIGCONT)
	s.Write("go", "")
	for _, id := range []string{first, second} {
		if j := s.Ended(id); j.State != api.Succeeded || len(j.Runs) != 1 {
			t.Errorf("%+v", j.Runs)
		}
	}

	// The agent that sees the keeper stop also sees it go on.
	signal(syscall.SIGSTOP)
	third := s.Submit("true")
	showsWhy()
	signal(syscall.SIGCONT)
	if j := s.Ended(third); j.State != api.Succeeded || len(j.Runs) != 1 || s.Node("n1").State != "up" {
		t.Errorf("%+v on %+v", j.Runs, s.Node("n1"))
	}
}
