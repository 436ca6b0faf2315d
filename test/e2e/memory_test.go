package e2e

import (
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/opencontainers/cgroups"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/test/rig"
)

// hog needs 400 MiB, and stands in a pipeline whose last command succeeds without it.
const hog = "dd if=/dev/zero bs=400M count=1 | cat >/dev/null"

func TestAChildThatIsKilledForMemoryEndsItsRun(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	limits := s.Node("n1").MemoryLimits
	rig.Require(t, limits.Enforced, "cgroups that it may make: "+limits.Reason)
	for _, script := range []string{hog, hog + "; sleep 600"} {
		j := s.Ended(s.Submit(script, "--memory", "50Mi"))
		if j.Category != "oom" || len(j.Runs) != 1 || j.Runs[0].Blame != "job" {
			t.Errorf("%s: %+v", script, j.Runs)
		}
	}
}

// shortNode starts a site whose one node has 250 MiB. A cgroup around the agent stands in for the node, so that the machine itself is never short.
func shortNode(t *testing.T) *rig.Site {
	t.Parallel()
	own, err := cgroup.Find("ostler-test-" + rand.Text())
	rig.Require(t, err == nil && own.Version == cgroup.V1, "cgroups of version 1")
	node := filepath.Join(own.Dir, own.Prefix)
	rig.Require(t, os.Mkdir(node, 0o755) == nil, "cgroups that it may make")
	t.Cleanup(func() {
		if err := own.Clear(); err != nil {
			t.Error(err)
		}
	})
	s := rig.New(t)
	s.Server("")
	agent := s.Command("agent", "--dir", s.Path("n1"), "--name", "n1", "--slots", "1", "--run-as", rig.Me(t), "--join", s.Token("agent", ""))
	agent.Args = slices.Concat([]string{"sh", "-c", `echo $$ >"$0"/cgroup.procs && exec "$@"`, node}, agent.Args)
	agent.Path = "/bin/sh"
	rig.Launch(t, agent, "agent").Ready()
	// The limit comes after the agent has measured its node, as when another program takes the memory.
	if err := cgroups.WriteFile(node, "memory.limit_in_bytes", "250M"); err != nil {
		t.Fatal(err)
	}
	_ = cgroups.WriteFile(node, "memory.memsw.limit_in_bytes", "250M") // It is there only if the kernel counts swap.
	return s
}

func TestARunThatIsKilledForItsNodesMemoryIsNotToBlame(t *testing.T) {
	s := shortNode(t)
	for _, tt := range []struct {
		script   string
		flags    []string
		category string
	}{
		{hog + "; sleep 600", []string{"--memory", "1Gi"}, "node_memory"},
		{hog, nil, "node_memory"},
		{hog, []string{"--memory", "20Mi"}, "oom"},
		{"echo NodeOutOfMemory | tee $OSTLER_TERMINATION_LOG; kill -KILL $$", nil, "killed"},
	} {
		run := s.Ended(s.Submit(tt.script, append(tt.flags, "--no-retry")...)).Runs[0]
		if run.Category != tt.category || (run.Blame == "job") != (tt.category == "oom") {
			t.Errorf("%s with %v: %+v", tt.script, tt.flags, run)
		}
	}
}

// Most of these tasks are assigned ahead, and so have no cgroup of their own.
func TestAVeryShortTaskIsToldOfItsNodesMemoryToo(t *testing.T) {
	s := shortNode(t)
	j := s.Ended(s.Submit("case $OSTLER_TASK in 50) exec dd if=/dev/zero of=/dev/null bs=400M count=1;; 99) kill -KILL $$;; esac", "--array", "100"))
	categories := make(map[int]string)
	for _, run := range j.Runs {
		if run.Category != "" {
			categories[run.Task] = run.Category
		}
	}
	if want := map[int]string{50: "node_memory", 99: "killed"}; !maps.Equal(categories, want) {
		t.Errorf("the tasks failed as %v, want %v", categories, want)
	}
}
