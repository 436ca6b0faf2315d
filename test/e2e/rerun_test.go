package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func causesOf(j rig.Job) string {
	var causes []string
	for _, run := range j.Runs {
		causes = append(causes, strings.TrimSpace(fmt.Sprint(run.Step, " ", run.State, " ", run.Cause)))
	}
	return strings.Join(causes, ", ")
}

func TestOnlyAMachinesFaultEarnsASecondRun(t *testing.T) {
	s, _ := startFleet(t, "", 4)
	const mendsItself = `; [ $OSTLER_ATTEMPT = 2 ]`
	for _, tt := range []struct {
		name, script string
		flags        []string
		want         string
	}{
		{"a program's own error", "echo KeyError" + mendsItself, nil, "failed"},
		{"a crash", "kill -SEGV $$", nil, "failed"},
		{"a mistyped working folder", "true", []string{"--workdir", "/no/such/folder"}, "failed"},
		{"a lost GPU", "echo GPU is lost" + mendsItself, nil, "failed, succeeded second-opinion"},
		{"an I/O error", "echo Input/output error" + mendsItself, nil, "failed, succeeded second-opinion"},
		{"a full disk", "echo No space left on device; exit 1", nil, "failed, failed second-opinion"},
		{"a full disk, with no retry", "echo No space left on device; exit 1", []string{"--no-retry"}, "failed"},
		{"any error, with retry", "echo KeyError" + mendsItself, []string{"--retry"}, "failed, succeeded second-opinion"},
	} {
		if got := causesOf(s.Ended(s.Submit(tt.script, tt.flags...))); got != tt.want {
			t.Errorf("%s: %s, want %s", tt.name, got, tt.want)
		}
		s.OK("job", "wait", s.Submit("true", "--array", "4")) // Each node is in good standing again.
	}
	s.Refused("contradict", "run", "--retry", "--no-retry", "true")
}

func TestAKilledKeeperOrARebootCostsNoTask(t *testing.T) {
	for _, reboot := range []bool{false, true} {
		t.Run(fmt.Sprint("reboot ", reboot), func(t *testing.T) {
			s, _ := startFleet(t, "", 2)
			agent := s.Agent("victim", 2)
			id := s.Submit(`echo $OSTLER_NODE >> started; `+untilFile("go"), "--array", "4")
			rig.Eventually(t, "every task has started", func() bool { return len(s.Lines("started")) == 4 })
			keeper := s.Keeper("victim")
			if reboot {
				agent.Kill()
			}
			_ = syscall.Kill(keeper, syscall.SIGKILL)
			if reboot {
				s.Agent("victim", 2)
			}
			rig.Eventually(t, "the loss is known", func() bool { return len(s.Events("task.retrying")) == 2 })
			s.Write("go", "")
			j := s.Ended(id)
			onVictimAgain := slices.ContainsFunc(j.Runs, func(r api.Run) bool { return r.Cause != "" && r.Node == "victim" })
			if j.Tasks.Succeeded != 4 || j.Tasks.Retried != 2 || onVictimAgain {
				t.Errorf("%+v", j)
			}
		})
	}
}

func TestAWholeNodeJobGoesAgainOnlyForAMachinesFault(t *testing.T) {
	s, _, _ := startLab(t, 2, "true", "")
	const firstTime = `mkdir $OSTLER_JOB 2>/dev/null`
	for _, tt := range []struct {
		name, script string
		flags        []string
		want         api.State
		commands     int
	}{
		{"its own error", "! " + firstTime, nil, api.Failed, 1},
		{"its own error, with retry", "! " + firstTime, []string{"--retry"}, api.Succeeded, 2},
		{"an I/O error", "echo I/O error; ! " + firstTime, nil, api.Succeeded, 2},
		{"a killed keeper", "if " + firstTime + "; then kill -9 $PPID; sleep 600; fi", nil, api.Succeeded, 2},
		{"a killed keeper, with no retry", "kill -9 $PPID; sleep 600", []string{"--no-retry"}, api.Failed, 1},
	} {
		j := s.Ended(submitWhole(s, 1, tt.script, tt.flags...))
		if steps := causesOf(j); j.State != tt.want || strings.Count(steps, "command") != tt.commands || strings.Count(steps, "reimage") != tt.commands {
			t.Errorf("%s: it is %s after %s", tt.name, j.State, steps)
		}
		if named := strings.Contains(s.Run("job", "wait", j.ID).Stdout, "Passed only on a retry"); named != (tt.commands > 1) {
			t.Errorf("%s: the summary names a retry: %t", tt.name, named)
		}
	}
}

func TestTheAttemptsOfAWholeNodeJobAreKeptApart(t *testing.T) {
	s, _, _ := startLab(t, 1, "true", "")
	const script = `if mkdir tried; then echo I/O error; touch $OSTLER_ARCHIVE/partial; exit 1; fi; touch $OSTLER_ARCHIVE/whole`
	r := s.Run("run", "--name", "j", "--nodes", "1", "--resource-class", "trial", "--workdir", s.Dir, "--", "sh", "-c", script)
	if r.Status != 1 || !strings.Contains(r.Stderr, "ran more than once") || s.Job("j").State != api.Succeeded {
		t.Errorf("%+v", r)
	}
	s.OK("job", "fetch", "j", "--to", "got")
	if !exists(s.Path("got/whole")) || !exists(s.Path("got/failed/partial")) || exists(s.Path("got/partial")) {
		t.Error("the failed attempt's file is not set apart")
	}
}
