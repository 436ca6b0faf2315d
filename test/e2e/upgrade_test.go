package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// install replaces a site's program as a package manager does, with a new file under the old name.
func install(t *testing.T, s *rig.Site, program string) {
	t.Helper()
	s.Program = s.Path("ostler")
	// Another process writes it, or one that this forks meanwhile would keep it open, and it could not be run.
	if out, err := exec.Command("cp", program, s.Program+".new").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	} else if err := os.Rename(s.Program+".new", s.Program); err != nil {
		t.Fatal(err)
	}
}

// OSTLER_TEST_LAST_RELEASE names the program to upgrade from. Without it, that is this release.
func TestAnUpgradeStopsNoWork(t *testing.T) {
	t.Parallel()
	this, err := exec.LookPath("ostler")
	if err != nil {
		t.Fatal(err)
	}
	s := rig.New(t)
	install(t, s, cmp.Or(os.Getenv("OSTLER_TEST_LAST_RELEASE"), this))
	server, agent := s.Server("", "--db", s.DB), s.Agent("n1", 4)
	keeper := s.Keeper("n1")
	lasting := s.Submit("echo before; echo lasting >> ran; " + untilFile("end") + "; echo after")
	unseen := s.Submit("echo unseen >> ran; "+untilFile("away")+"; touch ended; exit 3", "--no-retry")
	doomed := s.Submit("echo doomed >> ran; " + untilFile("never"))
	awaitLines(t, s, "ran", 3)
	array := s.Submit("echo $OSTLER_TASK >> tasks", "--array", "60")
	awaitLines(t, s, "tasks", 1)

	install(t, s, this)
	server.Stop()
	s.Server("")
	checkOnce(t, s.Ended(array), s.Lines("tasks"), 60)
	if out := s.OK("run", "echo", "an old agent"); out != "an old agent" {
		t.Errorf("with the new server: %q", out)
	}

	agent.Stop()
	release(s, "away")
	rig.Eventually(t, "a run ends with no agent", func() bool { return exists(s.Path("ended")) })
	s.Agent("n1", 4)
	if out := s.OK("run", "echo", "a new agent"); out != "a new agent" || syscall.Kill(keeper, 0) != nil {
		t.Errorf("over the old keeper: %q", out)
	}
	s.OK("job", "cancel", doomed)
	release(s, "end")
	for id, want := range map[string]api.State{lasting: api.Succeeded, unseen: api.Failed, doomed: api.Cancelled} {
		if j := s.Ended(id); j.State != want || len(j.Runs) != 1 || id == unseen && *j.Runs[0].ExitCode != 3 {
			t.Errorf("want it %s: %+v", want, j)
		}
	}
	if out := s.OK("job", "logs", lasting); out != "before\nafter" {
		t.Errorf("its output: %q", out)
	}
	checkRan(t, s, "doomed lasting unseen")

	// An agent that loses its keeper starts one of its own release, whatever is in the program's file by then.
	other := s.Agent("n2", 1)
	install(t, s, "/bin/false")
	s.Program = this
	if err := syscall.Kill(s.Keeper("n2"), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "the node runs work again", func() bool {
		return other.Exited() || s.Run("run", "--on", "n2", "true").Status == 0
	})
	if other.Exited() {
		t.Errorf("the agent has stopped: %s", other.Stderr())
	}
}
