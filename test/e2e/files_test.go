package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestExampleShardsATestSuite(t *testing.T) {
	t.Parallel()
	cache := rig.GoCache(t)
	rig.Require(t, cache != "", "go on PATH")
	// The nodes' home is empty, so the test is the same whatever the tester's has.
	s := rig.New(t).With("HOME=" + t.TempDir())
	s.Server("")
	nodes := []string{"n1", "n2", "n3"}
	for _, name := range nodes {
		s.Agent(name, 1)
	}
	if err := os.CopyFS(s.Path("laptop"), os.DirFS("../../examples/ci")); err != nil {
		t.Fatal(err)
	}
	file := s.Write("laptop/job.yaml", strings.Replace(strings.Join(s.Lines("laptop/job.yaml"), "\n"), `"no"`, fmt.Sprintf(`"yes", GOCACHE: %q`, cache), 1)+"\nretry: false")
	s.OK("apply", "-f", file)
	if err := os.RemoveAll(s.Path("laptop")); err != nil {
		t.Fatal(err)
	}
	j := s.Ended("ci")
	s.OK("job", "fetch", "ci", "--to", "results")
	var all string
	used := make(map[string]bool)
	for _, run := range j.Runs {
		folder := "results"
		if run.State == "failed" {
			folder = "results/failed"
		}
		report := strings.Join(s.Lines(fmt.Sprintf("%s/task-%d/reports/tests.txt", folder, run.Task)), "\n")
		if strings.Count(report, "=== RUN") != 2 || strings.Contains(report, "--- FAIL: TestFour") != (run.State == "failed") {
			t.Errorf("task %d %s, with the report:\n%s", run.Task, run.State, report)
		}
		all, used[run.Node] = all+report, true
	}
	if j.Tasks.Failed != 1 || len(used) != len(nodes) || strings.Count(all, "--- PASS") != 5 {
		t.Errorf("%+v on %v:\n%s", j.Tasks, used, all)
	}
}

// withFiles submits a script that has the folder in as its input, and keeps the folder out.
func withFiles(s *rig.Site, script string, flags ...string) string {
	return s.OK(append(append([]string{"run", "--detach", "--no-retry", "--input", "in", "--output-path", "out"}, flags...), "sh", "-c", "mkdir out; cp data out; "+script)...)
}

func filesSite(t *testing.T) *rig.Site {
	t.Parallel()
	s := rig.New(t)
	if err := os.Mkdir(s.Path("in"), 0o755); err != nil {
		t.Fatal(err)
	}
	s.Write("in/data", "hello\n")
	return s
}

func fetchesData(t *testing.T, s *rig.Site, job string) {
	t.Helper()
	if s.OK("job", "fetch", job, "--to", job); fmt.Sprint(s.Lines(job+"/out/data")) != "[hello]" {
		t.Errorf("job %+v has not kept its file", s.Job(job))
	}
}

func TestFilesSurviveCrashes(t *testing.T) {
	s := filesSite(t)
	server, agent := s.Server(""), s.Agent("n1", 3)
	began := func(name string) {
		rig.Eventually(t, name+" exists", func() bool { _, err := os.Stat(s.Path(name)); return err == nil })
	}
	stopped := withFiles(s, "touch "+s.Path("a")+"; sleep 600")
	failed := withFiles(s, fmt.Sprintf("touch %s; until [ -e %s ]; do sleep 0.02; done; exit 3", s.Path("b"), s.Path("gate")))
	began("a")
	began("b")
	run := s.Job(failed).Runs[0].ID
	server.Kill()
	s.Write("gate", "")
	began("n1/files/outputs/" + run)
	agent.Kill()
	s.Server("")
	s.Agent("n1", 3)
	s.OK("job", "cancel", stopped)
	for _, job := range []string{failed, stopped, withFiles(s, "sleep 600", "--timeout", "1s")} {
		s.Ended(job)
		fetchesData(t, s, job)
	}
	if sent := s.Events("file.sent"); len(sent) != 1 {
		t.Errorf("one folder was sent as %+v", sent)
	}
	rig.Eventually(t, "the node has only its cache", func() bool { left, _ := filepath.Glob(s.Path("n1/files/*/*")); return len(left) == 1 })
}

func TestFilesHaveOwnersAndLimits(t *testing.T) {
	s := filesSite(t)
	const limits = "files: {maxInput: 1Ki, maxOutput: 1Ki}\n"
	s.Server(limits)
	s.Agent("n1", 1)
	base, bob := s.Profile().URL, s.Token("user", "bob")
	alice := s.With("OSTLER_URL="+base, "OSTLER_TOKEN="+s.Token("user", "alice"))
	j := s.Ended(withFiles(alice, "head -c 2000 /dev/zero >out/big; ln -s /etc out/etc"))
	r := alice.Run("job", "fetch", j.ID, "--to", "got")
	if r.Status != 1 || len(s.Lines("got/out/data")) != 1 || !strings.Contains(r.Stderr, `"out/big" does not fit in the limit of 1Ki (files.maxOutput)`) || !strings.Contains(r.Stderr, `"out/etc" is a link`) {
		t.Errorf("%+v", r)
	}
	other := s.With("OSTLER_URL="+base, "OSTLER_TOKEN="+bob)
	other.Refused("belongs to alice", "job", "fetch", j.ID, "--to", "stolen")
	other.Refused("has no input", "run", "--input", j.Spec.Input, "true")
	if r := s.Run("run", "--input", j.Spec.Input, "cat", "data"); r != (rig.Result{Stdout: "hello\n"}) {
		t.Errorf("an admin's run of it: %+v", r)
	}
	if status, reply := request(t, "POST", base+"/api/v1/inputs", bob, "not an archive"); status != http.StatusBadRequest && status != http.StatusUnprocessableEntity {
		t.Errorf("%d %s", status, reply)
	}
	s.Refused("is not within the working folder", "run", "--output-path", "../x", "true")
	s.Write("in/big", strings.Repeat("x", 2000))
	s.Refused("limit of 1Ki (files.maxInput)", "run", "--input", "in", "true")

	if err := errors.Join(os.Remove(s.Path("home/files/"+j.Spec.Input)), os.Remove(s.Path("n1/files/cache/"+j.Spec.Input))); err != nil {
		t.Fatal(err)
	}
	s.Refused("cannot fetch the job's input: the server no longer has it", "run", "--no-retry", "--input", j.Spec.Input, "true")

	s.OK("config", "reload", s.Write("short.yaml", limits+"retention: {history: 1s}"))
	rig.Eventually(t, "the files have gone with their jobs", func() bool { left, _ := os.ReadDir(s.Path("home/files")); return len(left) == 0 })
}

func TestFetchAfterARetryBringsEveryTask(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 2)
	if err := os.Mkdir(s.Path("in"), 0o755); err != nil {
		t.Fatal(err)
	}
	s.Write("in/.ostlerignore", "\ufeffbulky\r\n")
	s.Write("in/bulky", "")
	s.Run("run", "--name", "ci", "--no-retry", "--array", "2", "--input", "in", "--output-path", "report", "--",
		"sh", "-c", "echo $OSTLER_ATTEMPT $(ls) > report; test $OSTLER_TASK$OSTLER_ATTEMPT != 11")
	s.OK("job", "retry", "ci")
	s.OK("job", "wait", "ci")
	s.OK("job", "fetch", "ci", "--to", "got")
	if got := strings.ReplaceAll(fmt.Sprint(s.Lines("got/task-0/report"), s.Lines("got/task-1/report")), " report", ""); got != "[1] [2]" {
		t.Errorf("the reports are %s", got)
	}
}
