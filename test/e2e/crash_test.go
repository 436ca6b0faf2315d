// Package e2e tests ostler as its users run it: real servers, agents, keepers and jobs.
package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for tasks that sleep, so more fit at once than there are cores.
	_ = flag.Set("test.parallel", "5")
	rig.Main(m)
}

// untilFile is a shell's wait for a file, by which a test decides when a task ends.
func untilFile(name string) string { return "until [ -e " + name + " ]; do sleep 0.02; done" }

func awaitLines(t *testing.T, s *rig.Site, file string, n int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%s has %d lines", file, n), func() bool { return len(s.Lines(file)) >= n })
}

// checkOnce checks that each of a job's tasks ran once, by its own account and by the server's.
func checkOnce(t *testing.T, j rig.Job, lines []string, tasks int) {
	t.Helper()
	times := make(map[string]int)
	for _, line := range lines {
		times[line]++
	}
	for task := range tasks {
		if n := times[strconv.Itoa(task)]; n != 1 {
			t.Errorf("task %d ran %d times", task, n)
		}
	}
	if len(j.Runs) != tasks || !j.State.Ended() {
		t.Errorf("the job is %s with %d runs, want it ended with %d", j.State, len(j.Runs), tasks)
	}
}

func TestResultsOfAnOutageAreRecorded(t *testing.T) {
	for _, victims := range []string{"server", "agent", "server and agent"} {
		t.Run(victims, func(t *testing.T) {
			t.Parallel()
			s := rig.New(t)
			server := s.Server("")
			agent := s.Agent("n1", 4)
			const tasks = 30
			id := s.Submit(`echo $OSTLER_TASK >> began; `+untilFile("go")+`; echo said $OSTLER_TASK; echo $OSTLER_TASK >> ended; [ $OSTLER_TASK != 2 ] || exit 9`,
				"--no-retry", "--array", strconv.Itoa(tasks))
			waiter := s.Start("job", "wait", id)
			awaitLines(t, s, "began", 4)
			rig.Eventually(t, "job wait is waiting", func() bool { return waiter.Stderr() != "" })

			if strings.Contains(victims, "server") {
				server.Kill()
			}
			if strings.Contains(victims, "agent") {
				agent.Kill()
			}
			s.Write("go", "")
			awaitLines(t, s, "ended", 4)
			if server.Exited() {
				s.Server("")
			}
			if agent.Exited() {
				s.Agent("n1", 0)
			}

			if r := waiter.Wait(); r.Status != 1 || !strings.Contains(r.Stdout, "29 succeeded, 1 failed") {
				t.Errorf("job wait: %+v", r)
			}
			j := s.Job(id)
			checkOnce(t, j, s.Lines("began"), tasks)
			if r := j.Runs[2]; r.State != api.Failed || *r.ExitCode != 9 || r.Category != "nonzero_exit" {
				t.Errorf("the task that failed during the outage: %+v", r)
			}
			if got := s.OK("job", "logs", id, "--task", "1"); got != "said 1" {
				t.Errorf("its neighbour printed %q", got)
			}
		})
	}
}

// The kills land wherever the processes happen to be: between a commit and its
// orders, between an order and its start, between an exit and its commit.
func TestKillsAtAnyMoment(t *testing.T) {
	t.Parallel()
	t.Run("one run for each slot", func(t *testing.T) { killAtAnyMoment(t, "--no-retry") })
	t.Run("with runs assigned ahead", func(t *testing.T) { killAtAnyMoment(t) })
}

func killAtAnyMoment(t *testing.T, flags ...string) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	agents := []*rig.Process{s.Agent("n0", 3), s.Agent("n1", 3)}
	const tasks, kills = 1200, 12
	id := s.Submit(`echo $OSTLER_TASK >> ran`, append(flags, "--array", strconv.Itoa(tasks))...)

	var acknowledged []string
	var submitter sync.WaitGroup
	stop := make(chan struct{})
	c := s.Client()
	submitter.Go(func() {
		for n := 0; ; n++ {
			spec := api.JobSpec{Command: []string{"sh", "-c", fmt.Sprintf("echo %d >> singles", n)}, Workdir: s.Dir, Retry: new(false)}
			if j, err := c.Submit(t.Context(), spec); err == nil {
				acknowledged = append(acknowledged, j.ID)
			}
			progress := len(s.Lines("ran"))
			rig.Poll(func() bool { return len(s.Lines("ran")) != progress || progress >= tasks })
			select {
			case <-stop:
				return
			default:
			}
		}
	})
	random := rand.New(rand.NewPCG(1, 2))
	for kill := range kills {
		awaitLines(t, s, "ran", (kill+1)*tasks/(kills+2))
		victim := random.IntN(len(agents))
		if kill%3 != 0 {
			agents[victim].Kill()
		}
		if kill%3 != 1 {
			server.Kill()
			server = s.Server("")
		}
		if agents[victim].Exited() {
			agents[victim] = s.StartAgent(fmt.Sprint("n", victim), 0)
		}
	}
	close(stop)
	submitter.Wait()

	j := s.Ended(id)
	checkOnce(t, j, s.Lines("ran"), tasks)
	if j.State != api.Succeeded {
		t.Errorf("the array %s: %+v", j.State, j.Tasks)
	}
	for _, id := range acknowledged {
		j, err := c.Job(t.Context(), id)
		if err == nil {
			j, err = c.WaitJob(t.Context(), j)
		}
		if err != nil || j.State != api.Succeeded {
			t.Errorf("acknowledged job %s: %s, %v", id, j.State, err)
		}
	}
	singles := s.Lines("singles")
	slices.Sort(singles)
	all := rig.JSON[[]api.Job](s, "job", "list", "--limit", "0")
	if n := len(acknowledged); n == 0 || len(singles) != n || len(slices.Compact(singles)) != n || len(all) != n+1 {
		t.Errorf("%d submissions were acknowledged, %d jobs are listed, and %d ran", n, len(all)-1, len(singles))
	}
}

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// spawner leaves three processes: itself, a child, and an orphan in a session of its own.
const spawner = `echo $$ >> pids; sleep 600 & echo $! >> pids; (setsid sleep 600 & echo $! >> pids); wait`

func checkDead(t *testing.T, s *rig.Site) {
	t.Helper()
	for _, pid := range s.Lines("pids") {
		if alive(pid) {
			t.Errorf("process %s outlived its run", pid)
		}
	}
}

func TestLostKeeper(t *testing.T) {
	for _, how := range []string{"keeper alone", "agent and keeper", "reboot"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := rig.New(t)
			s.Server("")
			agent := s.Agent("n1", 2)
			id := s.Submit(spawner, "--no-retry", "--array", "2")
			awaitLines(t, s, "pids", 6)

			keeper := s.Keeper("n1")
			if how != "keeper alone" {
				agent.Kill()
			}
			_ = syscall.Kill(keeper, syscall.SIGKILL)
			if how == "reboot" {
				_ = rig.Sweep(s.Path("n1"), true) // as far as a test can go: everything on the node dies
			}
			if agent.Exited() {
				s.Agent("n1", 0)
			}

			j := s.Ended(id)
			checkDead(t, s)
			for _, r := range j.Runs {
				if r.State != api.Failed || r.Category != "internal" || r.Subcategory != "pod-missing" || r.Blame != "platform" {
					t.Errorf("run: %+v", r)
				}
			}
			if n := s.Node("n1"); len(j.Runs) != 2 || len(s.Lines("pids")) != 6 || n.Used.Slots != 0 {
				t.Errorf("%d runs, %d processes ever, %d slots in use", len(j.Runs), len(s.Lines("pids")), n.Used.Slots)
			}
			s.OK("run", "true")
		})
	}
}

func TestSilentNode(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("nodes: {heartbeat: 500ms}")
	agent := s.Agent("n1", 2)
	finishes := s.Submit(`echo x >> began; `+untilFile("go")+`; echo x >> ended`, "--no-retry")
	lingers := s.Submit(`echo x >> began; `+spawner, "--no-retry")
	awaitLines(t, s, "began", 2)

	// Silence is not absence: within the grace period the runs stay open.
	agent.Signal(syscall.SIGSTOP)
	rig.Eventually(t, "the node is unreachable", func() bool { return s.Node("n1").State == "unreachable" })
	if j := s.Job(finishes); j.State != api.Running {
		t.Fatalf("the job is %s", j.State)
	}
	if j := s.Job(s.Submit("true")); j.Waiting != "n1 is unreachable" {
		t.Errorf("a new job waits because %q", j.Waiting)
	}

	s.OK("config", "reload", s.Write("short.yaml", "nodes: {gracePeriod: 1s, heartbeat: 500ms}"))
	for _, id := range []string{finishes, lingers} {
		if j := s.Ended(id); j.Category != "internal" || j.Subcategory != "lease-expired" {
			t.Errorf("after the grace period: %+v", j.Job)
		}
	}
	s.OK("config", "reload", s.Path("site.yaml"))

	// When the node returns, a late result is only an event, and what still runs is stopped.
	s.Write("go", "")
	awaitLines(t, s, "ended", 1)
	agent.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the node is idle", func() bool { n := s.Node("n1"); return n.State == "up" && n.Used.Slots == 0 })
	checkDead(t, s)
	if !slices.ContainsFunc(s.Events("run.late"), func(e api.Event) bool { return e.Job == finishes }) || s.Job(finishes).State != api.Failed {
		t.Errorf("late results: %+v", s.Events("run.late"))
	}
}

func TestUpCarriesOnAfterItIsKilled(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	args := []string{"up", "--listen", s.Listen, "--nodes", "2"}
	up := s.Start(args...).Ready()
	id := s.Submit(`echo $OSTLER_TASK >> ran; `+untilFile("go"), "--array", "5")
	events := s.Start("events", "--follow", "--job", id, "-o", "json")
	awaitLines(t, s, "ran", 2)
	rig.Eventually(t, "events is following", func() bool { return events.Stdout() != "" })
	up.Kill()
	s.Write("go", "")
	s.Start(args...).Ready()
	checkOnce(t, s.Ended(id), s.Lines("ran"), 5)
	rig.Eventually(t, "events has heard of the end", func() bool { return strings.Contains(events.Stdout(), "job.succeeded") })
	if n := strings.Count(events.Stdout(), "\n"); n != 2 {
		t.Errorf("events printed:\n%s", events.Stdout())
	}
}
