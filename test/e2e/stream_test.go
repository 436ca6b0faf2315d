package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// inShell starts a shell command in the site's folder, with the site's variables.
func inShell(t *testing.T, s *rig.Site, script string) *rig.Process {
	cmd := s.Command()
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", script}
	return rig.Launch(t, cmd, "")
}

func contentOf(s *rig.Site, name string) string {
	data, _ := os.ReadFile(s.Path(name))
	return string(data)
}

func TestTheOutputOfTwoAttemptsIsNeverJoined(t *testing.T) {
	const (
		toFile, toPipe = "> out", "| cat > out"
		differing      = "attempt $OSTLER_ATTEMPT"
	)
	for _, tt := range []struct {
		name, flags, firstLine, redirect string
		runs                             int
		want, status                     string
	}{
		{"by default there is no second attempt", "", differing, toFile, 1, "attempt 1\n", "1"},
		{"nor through a pipe", "", differing, toPipe, 1, "attempt 1\n", "1"},
		{"a file is rewritten", "--retry", differing, toFile, 2, "attempt 2\nend\n", "0"},
		{"a pipe goes on if the start is the same", "--retry", "start", toPipe, 2, "start\nend\n", "0"},
		{"and otherwise the status says so", "--retry", differing, toPipe, 2, "attempt 1\nattempt 2\nend\n", "1"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, _ := startFleet(t, "", 2)
			s.Write("task", fmt.Sprintf(`echo %s; [ $OSTLER_ATTEMPT = 2 ] || sleep 600; echo end`, tt.firstLine))
			p := inShell(t, s, fmt.Sprintf(`{ ostler run --name j %s -- sh %s; echo $? > status; } %s`, tt.flags, s.Path("task"), tt.redirect))
			rig.Eventually(t, "the first line has been passed on", func() bool { return contentOf(s, "out") != "" })
			_ = syscall.Kill(s.Keeper("node1"), syscall.SIGKILL)
			r := p.Wait()
			if got, status := contentOf(s, "out"), strings.TrimSpace(contentOf(s, "status")); got != tt.want || status != tt.status || len(s.Job("j").Runs) != tt.runs {
				t.Errorf("status %s after %d runs, with the output %q\n%s", status, len(s.Job("j").Runs), got, r.Stderr)
			}
		})
	}
}

func TestAnAttemptThatPassedNothingOnMayBeRepeated(t *testing.T) {
	s, _ := startFleet(t, "", 2)
	r := s.Run("run", "--", "sh", "-c", `[ $OSTLER_ATTEMPT = 2 ] || { echo Input/output error >&2; exit 1; }; echo result`)
	if r.Status != 0 || r.Stdout != "result\n" {
		t.Errorf("%+v", r)
	}
	r = s.Run("run", "--retry", "--", "sh", "-c", `echo attempt $OSTLER_ATTEMPT; [ $OSTLER_ATTEMPT = 2 ]`)
	if r.Status != 0 || r.Stdout != "attempt 2\n" {
		t.Errorf("a quick failure under --retry: %+v", r)
	}
	// The output of a failure that turns out to be final still arrives.
	r = s.Run("run", "--", "sh", "-c", `echo why; exit 3`)
	if r.Status != 3 || r.Stdout != "why\n" {
		t.Errorf("a final failure: %+v", r)
	}
}

func TestEveryByteArrivesOrTheStatusSaysSo(t *testing.T) {
	t.Run("by default", func(t *testing.T) {
		s, _ := startFleet(t, "", 1)
		if r := inShell(t, s, `ostler run -- seq 1 5000000 > out && seq 1 5000000 | cmp - out`).Wait(); r.Status != 0 {
			t.Errorf("%+v", r)
		}
	})
	t.Run("beyond the limits", func(t *testing.T) {
		s, _ := startFleet(t, "runs: {maxOutput: 8Ki, maxAttachedOutput: 64Ki}", 1)
		// The reader takes nothing until the job has ended, so the follower falls behind.
		script := `{ ostler run --name j -- seq 1 500000; echo $? > status; } | { until ostler job wait j >/dev/null 2>&1; do :; done; cat > out; }`
		if r := inShell(t, s, script).Wait(); contentOf(s, "status") != "1\n" || !strings.Contains(r.Stderr, "is incomplete") {
			t.Errorf("status %s: %+v", contentOf(s, "status"), r)
		}
		s.Refused("is incomplete", "job", "logs", s.Ended(s.Submit("seq 1 5000")).ID)
	})
}

func TestLogsOfARetriedJobHaveEveryTask(t *testing.T) {
	s, _ := startFleet(t, "", 1)
	s.Ended(s.Submit(`[ $OSTLER_TASK.$OSTLER_ATTEMPT != 1.1 ] && echo task $OSTLER_TASK`, "--array", "3", "--name", "sweep", "--no-retry"))
	s.OK("job", "wait", s.OK("job", "retry", "sweep"))
	if got := s.OK("job", "logs", "sweep"); got != "task 0\ntask 1\ntask 2" {
		t.Errorf("the logs are %q", got)
	}
	if got := s.OK("job", "logs", "sweep", "--task", "2", "--follow"); got != "task 2" {
		t.Errorf("the log of a task that had succeeded is %q", got)
	}
}

func TestFollowingTwoAttemptsIntoAPipeFails(t *testing.T) {
	s, _ := startFleet(t, "", 2)
	id := s.Submit(`echo attempt $OSTLER_ATTEMPT; [ $OSTLER_ATTEMPT = 2 ] || sleep 600`)
	follower := s.Start("job", "logs", "--follow", id)
	rig.Eventually(t, "the first line has been passed on", func() bool { return follower.Stdout() != "" })
	_ = syscall.Kill(s.Keeper("node1"), syscall.SIGKILL)
	if r := follower.Wait(); r.Status != 1 || !strings.Contains(r.Stderr, "ran more than once") || s.OK("job", "logs", id) != "attempt 2" {
		t.Errorf("%+v", r)
	}
}

func TestAJobIsCancelledWhenItsOutputCannotBeWritten(t *testing.T) {
	s, _ := startFleet(t, "", 1)
	r := inShell(t, s, `ostler run --name j -- sh -c 'echo x; sleep 600' > /dev/full`).Wait()
	if r.Status != 1 || !strings.Contains(r.Stderr, "no space left") || s.Ended("j").State != api.Cancelled {
		t.Errorf("%+v", r)
	}
}
