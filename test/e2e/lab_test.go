package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// startLab starts a server and a runner, with machines m1... of class trial, which the script reimages in the site's folder.
func startLab(t *testing.T, machines int, reimage, settings string, runnerArgs ...string) (s *rig.Site, server, runner *rig.Process) {
	t.Parallel()
	s = rig.New(t)
	server = s.Server(fmt.Sprintf("%s\nlab: {reimage: {trial: {parallel: 4, command: [sh, -c, %q]}}}", settings, "cd "+s.Dir+"; "+reimage))
	inventory := "kind: Node\nname: runner\nrunner: true\n"
	for i := range machines {
		inventory += fmt.Sprintf("---\nkind: Node\nname: m%d\nresource_class: trial\n", i+1)
	}
	s.OK("apply", "-f", s.Write("nodes.yaml", inventory))
	return s, server, s.Agent("runner", 8, runnerArgs...)
}

func submitWhole(s *rig.Site, nodes int, script string, flags ...string) string {
	return s.Submit(script, append(flags, "--nodes", fmt.Sprint(nodes), "--resource-class", "trial")...)
}

func holdsOf(s *rig.Site) (holds []string) {
	for _, n := range rig.JSON[[]api.Node](s, "node", "list") {
		for _, h := range n.Holds {
			holds = append(holds, n.Name+": "+h.Reason)
		}
	}
	return holds
}

func leasesOf(s *rig.Site) []api.Lease { return rig.JSON[[]api.Lease](s, "lease", "list") }

func needAnsible(t *testing.T) {
	_, err := exec.LookPath("ansible-playbook")
	rig.Require(t, err == nil, "ansible-playbook")
}

func TestAnAnsibleFailureMarksItsTargetDown(t *testing.T) {
	needAnsible(t)
	for _, unlock := range []bool{true, false} {
		t.Run(fmt.Sprint("unlock_on_failure ", unlock), func(t *testing.T) {
			t.Parallel()
			s := rig.New(t)
			example, _ := filepath.Abs("../../examples/lab")
			jobs, _ := os.ReadFile(example + "/job.yaml")
			text := strings.ReplaceAll(string(jobs), "playbook: ", fmt.Sprintf("unlock_on_failure: %v\nplaybook: %s/", unlock, example))
			s.Start("up", "--listen", s.Listen, "--nodes", "1", "--config", example+"/site.yaml").Ready()
			s.OK("apply", "-f", example+"/nodes.yaml", "-f", s.Write("jobs.yaml", text))

			const reason = "ansible failure: Wanted 2 disks of ~1700 GB (rotational=False), but only matched 1: ['nvme1n1']"
			first := s.Ended("first")
			if last := first.Runs[len(first.Runs)-1]; first.State != api.Failed || last.Step != "playbook" || last.Blame != "node" || !slices.Equal(holdsOf(s), []string{"trial002: " + reason}) {
				t.Fatalf("holds %q after %+v\n%s", holdsOf(s), first, s.Run("job", "logs", "first").Stdout)
			}
			s.OK("job", "fetch", "first", "--to", s.Path("first"))
			if !strings.Contains(strings.Join(s.Lines("first/ansible_failures.yaml"), " "), "trial002") {
				t.Error("the failure log was not archived")
			}
			if kept := s.Node("trial002").Lease; unlock != (kept == nil) {
				t.Fatalf("its lease: %+v", kept)
			} else if !unlock {
				if kept.Description != "job "+first.ID[:8]+" first" || kept.ExpiresAt.IsZero() || s.Job("second").State != api.Queued {
					t.Errorf("the kept lease: %+v", kept)
				}
				s.OK("lease", "release", kept.ID)
			}

			// The job that was waiting never gets the broken node.
			if second := s.Ended("second"); second.State != api.Succeeded || !slices.Equal(second.Targets, []string{"trial001", "trial003"}) || len(leasesOf(s)) > 0 {
				t.Errorf("%+v", second)
			}
			s.OK("job", "fetch", "second", "--to", s.Path("second"))
			if report := s.Lines("second/report.txt"); !slices.Equal(report, []string{"tested trial001 trial003"}) {
				t.Errorf("its report: %q", report)
			}
		})
	}
}

func TestOnlyAJobsOwnTargetsAreMarkedDown(t *testing.T) {
	s, _, _ := startLab(t, 3, "true", "disable_targets: {ansible_failure_patterns: {trial: ['no disk']}}")
	log := `m2.lab.example: {msg: no disk}\n\nm3: {msg: no disk}\n\nm1: {msg: "cut sh`
	j := s.Ended(submitWhole(s, 2, `printf '`+log+`' > $ANSIBLE_FAILURE_LOG`))
	if j.State != api.Succeeded || !slices.Equal(holdsOf(s), []string{"m2: ansible failure: no disk"}) || len(s.Events("run.damaged")) != 1 {
		t.Errorf("holds %q after %+v", holdsOf(s), j)
	}
}

func TestTenFailedReimages(t *testing.T) {
	s, _, _ := startLab(t, 4, `echo $OSTLER_TARGET >> reimaged; [ $OSTLER_TARGET != m2 ]`, "")
	failures := func() int { return strings.Count(strings.Join(s.Lines("reimaged"), " "), "m2") }
	for jobs := 0; failures() < 10; jobs++ {
		if holds := holdsOf(s); holds != nil || jobs > 50 {
			t.Fatalf("after %d failures in %d jobs: %q", failures(), jobs, holds)
		}
		if j := s.Ended(submitWhole(s, 2, "true", "--no-retry")); j.State != api.Succeeded || slices.Contains(j.Targets, "m2") {
			t.Fatalf("%+v", j)
		}
		if state := s.Node("m2").State; failures() < 10 && state != "suspect" {
			t.Errorf("m2 is %s after %d failures", state, failures())
		}
	}
	if holds := holdsOf(s); !slices.Equal(holds, []string{"m2: reimage failed 10 times"}) || failures() != 10 {
		t.Fatalf("after %d failures: %q", failures(), holds)
	}

	// Bringing it up ends the streak.
	s.OK("node", "up", "m2")
	s.Refused("the reimage failed", "node", "reimage", "m2")
	if holds := holdsOf(s); holds != nil {
		t.Errorf("after one more: %q", holds)
	}
}

func TestAnImagingOutageHoldsNoNode(t *testing.T) {
	s, _, _ := startLab(t, 20, `mkdir busy-$OSTLER_TARGET; ls -d busy-* | wc -l >> at-once; rmdir busy-$OSTLER_TARGET; [ -e mended ]`, "")
	for range 11 {
		var each []*rig.Process
		for i := range 20 {
			each = append(each, s.Start("node", "reimage", fmt.Sprint("m", i+1)))
		}
		for _, p := range each {
			p.Wait()
		}
	}
	id := submitWhole(s, 3, "true")
	rig.Eventually(t, "the job backs off", func() bool { return strings.Contains(s.Job(id).Waiting, "backs off") })
	s.Write("mended", "")
	j := s.Ended(id)
	if j.State != api.Succeeded || j.Runs[0].Blame != "platform" || holdsOf(s) != nil || len(s.Events("reimage.outage")) != 1 {
		t.Errorf("holds %q after %+v", holdsOf(s), j)
	}
	if counts := s.Lines("at-once"); len(counts) < 220 || slices.Max(counts) > "4" {
		t.Errorf("%d reimages, and up to %s at once", len(counts), slices.Max(counts))
	}
}

func TestAWholeNodeJobSurvivesAKillAtEveryStep(t *testing.T) {
	// Each step says that it has begun, and waits to be let go on.
	gated := func(step string) string { return fmt.Sprintf("echo %s >> steps; %s", step, untilFile("go-"+step)) }
	steps := []string{"queued", "reimage", "playbook", "command"}
	for _, victim := range []string{"server", "runner", "keeper"} {
		for _, at := range steps {
			t.Run(victim+" at "+at, func(t *testing.T) {
				s, server, runner := startLab(t, 2, gated("reimage"), "")
				if err := os.WriteFile(s.Path("ansible-playbook"), []byte("#!/bin/sh\n"+gated("playbook")), 0o755); err != nil {
					t.Fatal(err)
				}
				blocker := rig.JSON[api.Lease](s, "lease", "take", "m1")
				id := submitWhole(s, 2, gated("command"), "--playbook", "any.yaml", "--env", "PATH="+s.Dir+":"+os.Getenv("PATH"))
				for _, step := range steps {
					if step != "queued" {
						rig.Eventually(t, step+" has begun", func() bool { return slices.Contains(s.Lines("steps"), step) })
					}
					if step == at && victim == "keeper" {
						_ = syscall.Kill(s.Keeper("runner"), syscall.SIGKILL)
						if at != "queued" {
							rig.Eventually(t, "the step is lost", func() bool { return len(s.Events("run.failed")) > 0 })
						}
					} else if step == at {
						map[string]*rig.Process{"server": server, "runner": runner}[victim].Kill()
					}
					s.Write("go-"+step, "")
					if step == at && victim == "server" {
						s.Server("")
					} else if step == at && victim == "runner" {
						s.Agent("runner", 0)
					}
					if step == "queued" {
						s.OK("lease", "release", blocker.ID)
					}
				}

				j := s.Ended(id)
				switch ran := strings.Join(s.Lines("steps"), " "); {
				case victim != "keeper" && (j.State != api.Succeeded || ran != "reimage reimage playbook command"):
					t.Errorf("it ran %q: %+v", ran, j)
				case victim == "keeper" && (j.State != api.Succeeded || at != "queued" && strings.Count(ran, "reimage") != 4):
					t.Errorf("it ran %q: %+v", ran, j)
				}
				if leases := leasesOf(s); len(leases) > 0 || holdsOf(s) != nil {
					t.Errorf("leases %+v, holds %q", leases, holdsOf(s))
				}
				s.OK("lease", "take", "m1", "m2") // and the rig finds no process left
			})
		}
	}
}

func TestANodeIsNotFreeWhileAStepMayBeRunning(t *testing.T) {
	s, _, runner := startLab(t, 2, "echo x >> began; "+untilFile("never"), "nodes: {gracePeriod: 1s}")
	id := submitWhole(s, 2, "true")
	awaitLines(t, s, "began", 2)
	s.Refused("is in use by job", "lease", "release", s.Job(id).Lease)
	runner.Kill()
	s.OK("job", "cancel", id)
	if j := s.Ended(id); j.State != api.Cancelled || len(leasesOf(s)) > 0 {
		t.Fatalf("%+v", j)
	}
	s.Refused("still being worked on", "lease", "take", "m1")
	s.OK("node", "free", "m1")
	s.OK("lease", "take", "m1")

	waiter := s.Start("lease", "take", "m2", "--wait")
	rig.Eventually(t, "the lease waits", func() bool { return strings.Contains(waiter.Stderr(), "still being worked on") })
	s.Agent("runner", 0)
	if r := waiter.Wait(); r.Status != 0 {
		t.Errorf("once the runner had stopped the step: %+v", r)
	}
}

func TestReimagingIsForTheTenant(t *testing.T) {
	s, _, _ := startLab(t, 1, `echo "$OSTLER_OWNER $OSTLER_OS $OSTLER_OS_VERSION $OSTLER_SSH_KEY"`, "")
	owner, other := s.With("OSTLER_TOKEN="+s.Token("user", "owner")), s.With("OSTLER_TOKEN="+s.Token("user", "other"))
	owner.Refused("has no lease", "node", "reimage", "m1")
	owner.OK("lease", "take", "m1")
	other.Refused("has no lease", "node", "reimage", "m1")
	s.Refused("someone else's work", "node", "reimage", "m1")
	owner.Refused("not a plain word", "node", "reimage", "m1", "--os-type", "x; reboot")
	owner.Refused("not a public key", "node", "reimage", "m1", "--ssh-key", s.Write("id", "-----BEGIN OPENSSH PRIVATE KEY-----"))
	r := owner.Run("node", "reimage", "m1", "--os-type", "rocky", "--os-version", "9.4", "--ssh-key", s.Write("id.pub", "ssh-ed25519 AAAA $(me)\n"))
	if r.Status != 0 || r.Stderr != "owner rocky 9.4 ssh-ed25519 AAAA\n" {
		t.Errorf("%+v", r)
	}
	s.OK("node", "add", "plain")
	s.Refused("never reimaged", "node", "reimage", "plain")
}

func TestAMistypedImageCostsNoNode(t *testing.T) {
	s, _, _ := startLab(t, 2, "exit 64", "")
	j := s.Ended(submitWhole(s, 1, "true", "--os-version", "24.4"))
	if j.State != api.Failed || len(j.Runs) != 1 || j.Runs[0].Blame != "job" || s.Node("m1").State != "up" {
		t.Errorf("%+v", j)
	}
}

func TestANodeThatIsMarkedDownInTimeIsNotReimaged(t *testing.T) {
	s, _, _ := startLab(t, 6, "echo $OSTLER_TARGET >> reimaged; "+untilFile("go"), "")
	id := submitWhole(s, 5, "true")
	awaitLines(t, s, "reimaged", 4)
	s.Refused("a runner that answers", "node", "free", "m1")
	s.OK("node", "down", "m5", "--reason", "data recovery")
	s.Write("go", "")
	if j := s.Ended(id); j.State != api.Succeeded || slices.Contains(s.Lines("reimaged"), "m5") {
		t.Errorf("reimaged %q for %+v", s.Lines("reimaged"), j)
	}
}

func TestTheLastNodeOfAClassSaysWhyItIsNotHeld(t *testing.T) {
	s, _, _ := startLab(t, 1, "false", "")
	for range 11 {
		s.Run("node", "reimage", "m1")
	}
	if n := s.Node("m1"); n.Suspicion != "reimage failed 10 times; it is not held, since it is the last working node of its class" {
		t.Errorf("%+v", n)
	}
}

func TestReimagesAndPlaybooksHaveDifferentAccounts(t *testing.T) {
	rig.Require(t, os.Geteuid() == 0, "root")
	s, _, _ := startLab(t, 1, "id -un", "", "--run-as", "nobody")
	if got := s.OK("run", "--nodes", "1", "--resource-class", "trial", "--", "sh", "-c", "id -un; grep -c m1 $ANSIBLE_INVENTORY"); got != "root\nnobody\n1" {
		t.Errorf("the steps printed %q", got)
	}

	// That account has no home, and real modules work all the same.
	needAnsible(t)
	const play = `echo '[{hosts: all, connection: local, gather_facts: false, tasks: [{command: id -un}]}]' > play.yaml; ansible-playbook -v play.yaml`
	if got := s.OK("run", "--nodes", "1", "--resource-class", "trial", "--", "sh", "-c", play); !strings.Contains(got, `"stdout": "nobody"`) {
		t.Errorf("the playbook printed:\n%s", got)
	}
}

func TestPower(t *testing.T) {
	bmc, isOn := rig.BMC(t)
	s, server, runner := startLab(t, 1, "true", "")
	s.OK("node", "set", "m1", "--bmc", bmc.Address, "--bmc-user", bmc.User, "--bmc-password-file", s.Write("password", bmc.Password))
	var said []string
	for _, step := range [][2]string{{"on", "on"}, {"status", "on"}, {"off", "off"}, {"status", "off"}, {"cycle", "on"}} {
		if got := s.OK("node", "power", step[0], "m1"); got != step[1] || isOn() != (got == "on") {
			t.Errorf("after %s it says %q, and the power is on: %v", step[0], got, isOn())
		}
	}
	const wrong = "n0t-the-one"
	s.OK("node", "set", "m1", "--bmc-password-file", s.Write("password", wrong))
	r := s.Run("node", "power", "off", "m1", "-o", "json")
	if r.Status == 0 || !isOn() {
		t.Errorf("with a wrong password: %+v", r)
	}
	said = append(said, r.Stdout, r.Stderr, server.Stderr(), runner.Stderr(), s.OK("events", "--limit", "0", "-o", "json"), s.OK("node", "show", "m1", "-o", "json"))
	if all := strings.Join(said, ""); strings.Contains(all, wrong) {
		t.Errorf("the password shows in:\n%s", all)
	}
}
