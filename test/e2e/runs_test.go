package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestFailuresGetTheirCategories(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 4)
	sh := func(script string) []string { return []string{"sh", "-c", script} }
	for _, tt := range []struct {
		name     string
		args     []string
		status   int
		category string
		message  string
	}{
		{"exit code", sh("exit 3"), 3, "nonzero_exit", "exited with code 3"},
		{"signal", sh("ulimit -c 0; kill -SEGV $$"), 139, "crash/segfault", "was killed by SIGSEGV"},
		{"termination message", sh("echo No space left on device > $OSTLER_TERMINATION_LOG; exit 4"), 4, "disk_full", "exited with code 4: No space left on device"},
		{"output", sh("echo read: Input/output error >&2; exit 1"), 1, "io_error", "exited with code 1"},
		{"timeout", []string{"--timeout", "50ms", "sleep", "600"}, 143, "timeout", "50ms"},
		{"missing command", []string{"no-such-command"}, 127, "command_not_found", `could not be started: exec: "no-such-command"`},
		{"missing command in a shell", sh("no-such-command"), 127, "command_not_found", "exited with code 127"},
		{"missing folder", []string{"--workdir", "/no/such/folder", "true"}, 1, "internal/job-creation-failed", "/no/such/folder"},
		{"out of memory", []string{"--memory", "16Mi", "sh", "-c", "head -c 200000000 /dev/zero | tail"}, 137, "oom", "was killed for going over its memory limit"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if limits := s.Node("n1").MemoryLimits; tt.category == "oom" {
				if !limits.Enforced && !strings.Contains(s.OK("node", "show", "n1"), "not enforced: "+limits.Reason) {
					t.Error("node show does not say that memory limits are not enforced")
				}
				rig.Require(t, limits.Enforced, "cgroups that it may make: "+limits.Reason)
			}
			r := s.Run(slices.Concat([]string{"run", "--no-retry", "--name", tt.name}, tt.args)...)
			run := s.Job(tt.name).Runs[0]
			category := strings.TrimSuffix(run.Category+"/"+run.Subcategory, "/")
			if r.Status != tt.status || category != tt.category || !strings.Contains(run.Message, tt.message) || (run.Hint == "") != (run.Category == "internal") {
				t.Errorf("status %d, run %+v\nwant status %d, %s, %q", r.Status, run, tt.status, tt.category, tt.message)
			}
		})
	}
}

func rules(category, action string) string {
	return "errorCategories: {categories: [{name: " + category + ", action: " + action + ", rules: [{onExitCodes: {operator: In, values: [3]}}]}]}"
}

func TestReload(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server(rules("first", "Retain"))
	s.Agent("n1", 1)
	expect := func(want string) {
		t.Helper()
		if got := s.Ended(s.Submit("exit 3", "--no-retry")).Category; got != want {
			t.Errorf("category %q, want %q", got, want)
		}
	}
	expect("first")

	s.Write("site.yaml", rules("second", "Retain"))
	server.Signal(syscall.SIGHUP)
	rig.Eventually(t, "the file is loaded", func() bool { return len(s.Events("config.loaded")) == 2 })
	expect("second")

	s.Write("site.yaml", rules("internal", "Keep"))
	server.Signal(syscall.SIGHUP)
	rig.Eventually(t, "the file is refused", func() bool { return strings.Contains(server.Stderr(), "the old ones stay in force") })
	s.Refused(`site.yaml:1: category name "internal" is reserved`, "config", "reload")
	s.Refused("Keep", "config", "reload")
	expect("second")

	s.Write("site.yaml", rules("third", "Retain"))
	s.OK("config", "reload")
	expect("third")

	// Accepted settings are in the database, so they outlive the file.
	server.Kill()
	s.Server("")
	expect("third")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestScratchFoldersAndHistoryAreCleanedUp(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server(rules("gone", "Delete"))
	s.Agent("n1", 1)
	var runs []api.Run
	for _, status := range []string{"4", "3", "0"} {
		runs = append(runs, s.Ended(s.Submit("echo $OSTLER_SCRATCH >> scratch; exit "+status, "--no-retry")).Runs[0])
	}
	scratch := s.Lines("scratch")
	rig.Eventually(t, "deleted folders are gone", func() bool { return !exists(scratch[1]) && !exists(scratch[2]) })
	if !exists(scratch[0]) || runs[0].Scratch != scratch[0] || runs[1].Scratch != "" {
		t.Errorf("the retained folder %s: exists %v, runs %+v", scratch[0], exists(scratch[0]), runs)
	}

	open := s.Submit(untilFile("go"))
	s.OK("config", "reload", s.Write("short.yaml", "retention: {scratch: 1ms, history: 1s}"))
	rig.Eventually(t, "retention has removed the rest", func() bool {
		return !exists(scratch[0]) && len(rig.JSON[[]api.Job](s, "job", "list")) == 1 && len(s.Events("run.failed")) == 0
	})
	if j := s.Job(open); j.State != api.Running {
		t.Errorf("the unfinished job is %s", j.State)
	}
	s.Write("go", "")
}

func TestStoppingEndsAllDescendants(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("runs: {killAfter: 1s}")
	s.Agent("n1", 1)

	t.Run("cancel warns first, and then insists", func(t *testing.T) {
		id := s.Submit(`trap 'echo x >> warned' TERM; `+spawner+`; while :; do sleep 0.05; done`, "--array", "3")
		awaitLines(t, s, "pids", 3)
		s.OK("job", "cancel", id)
		j := s.Ended(id)
		checkDead(t, s)
		if j.State != api.Cancelled || j.Tasks.Cancelled != 3 || len(j.Runs) != 1 || j.Runs[0].Signal != "SIGKILL" || len(s.Lines("warned")) == 0 {
			t.Errorf("job %+v, warned %d times", j, len(s.Lines("warned")))
		}
	})
	t.Run("interrupting run cancels its job", func(t *testing.T) {
		run := s.Start("run", "--name", "interrupted", "--workdir", ".", "sh", "-c", spawner)
		awaitLines(t, s, "pids", 6)
		run.Signal(os.Interrupt)
		if r := run.Wait(); r.Status != 130 || s.Ended("interrupted").State != api.Cancelled {
			t.Errorf("run: %+v", r)
		}
		checkDead(t, s)
	})
	t.Run("removing a node by force", func(t *testing.T) {
		id := s.Submit(spawner, "--no-retry")
		awaitLines(t, s, "pids", 9)
		s.OK("node", "remove", "n1", "--force")
		if j := s.Ended(id); j.Subcategory != "externally-deleted" {
			t.Errorf("job %+v", j)
		}
		rig.Eventually(t, "its processes are gone", func() bool { return !slices.ContainsFunc(s.Lines("pids"), alive) })
	})
}

func TestOutput(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("runs: {maxOutput: 8Ki, outputTail: 1Ki}")
	agent := s.Agent("n1", 1)

	// Following shows output as it comes, and loses none when the server restarts.
	id := s.Submit(`echo first; ` + untilFile("go") + `; echo second`)
	follower := s.Start("job", "logs", "-f", id)
	rig.Eventually(t, "the first line is shown", func() bool { return follower.Stdout() == "first\n" })
	server.Kill()
	s.Write("go", "")
	s.Server("")
	if r := follower.Wait(); r.Status != 0 || r.Stdout != "first\nsecond\n" {
		t.Errorf("logs -f: %+v", r)
	}

	// The cap keeps head and tail, and says what it dropped.
	failed := s.Ended(s.Submit(`seq 100000; printf '\377\000end'; exit 1`, "--no-retry")).ID
	const tail = "99999\n100000\n\xff\x00end"
	r := s.Run("job", "logs", failed)
	if !strings.HasPrefix(r.Stdout, "1\n2\n3\n") || !strings.HasSuffix(r.Stdout, tail) || len(r.Stdout) > 8<<10 || !strings.Contains(r.Stderr, "not kept") {
		t.Errorf("capped output: %d bytes, %q", len(r.Stdout), r.Stderr)
	}

	// A failed run's tail outlives its node.
	s.OK("node", "remove", "n1")
	if r := agent.Wait(); r.Status == 0 || !strings.Contains(r.Stderr, "has been removed") {
		t.Errorf("the removed agent: %+v", r)
	}
	if r := s.Run("job", "logs", failed); r.Status != 0 || len(r.Stdout) != 1<<10 || !strings.HasSuffix(r.Stdout, tail) {
		t.Errorf("stored tail: status %d, %d bytes, %q", r.Status, len(r.Stdout), r.Stderr)
	}
	s.Refused("n1 cannot be reached", "job", "logs", id)

	// With a new token, the same folder joins again.
	s.Agent("n1", 0, "--join", s.Token("agent", ""))
	s.OK("run", "true")
}
