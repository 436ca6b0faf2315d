package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/rig"
)

const (
	// work takes 0.05 to 0.2 s.
	work = `sleep $(printf 0.%02d $((5 + $$ % 16)))`
	// unlessBroken fails at once on a node for which the site's folder has a file.
	unlessBroken = `[ -e broken-$OSTLER_NODE ] && exit 1; ` + work
)

// startFleet starts a server and one-slot nodes, and breaks the named ones.
func startFleet(t *testing.T, settings string, nodes int, broken ...string) (*rig.Site, *rig.Process) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server(settings)
	for i := range nodes {
		s.Agent(fmt.Sprint("node", i+1), 1)
	}
	for _, name := range broken {
		s.Write("broken-"+name, "")
	}
	return s, server
}

// A toll sums up all of a site's jobs, once they have ended.
type toll struct {
	runs, failed, onNode, lost int
	everDown                   []string
}

func tollOf(t *testing.T, s *rig.Site) (sum toll) {
	t.Helper()
	c := s.Client()
	for j, err := range c.Jobs(t.Context(), client.JobFilter{}) {
		if err == nil {
			_, err = c.WaitJob(t.Context(), j)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, j := range rig.JSON[[]rig.Job](s, "job", "list", "--runs", "--limit", "0") {
		sum.lost += j.Tasks.Failed
		for _, r := range j.Runs {
			if sum.runs++; r.State == api.Failed {
				sum.failed++
			}
			if r.Blame == "node" {
				sum.onNode++
			}
		}
	}
	for _, e := range s.Events("node.down") {
		sum.everDown = append(sum.everDown, e.Node)
	}
	return sum
}

func submitSeparately(t *testing.T, s *rig.Site, script string, jobs int) {
	c := s.Client()
	for i := range jobs {
		// The last word is the script's own name, and makes each command differ.
		if _, err := c.Submit(t.Context(), api.JobSpec{Command: []string{"sh", "-c", script, fmt.Sprint(i)}, Workdir: s.Dir}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBlackHole(t *testing.T) {
	for _, how := range []string{"an array", "separate jobs", "no retry", "the server is killed"} {
		t.Run(how, func(t *testing.T) {
			s, server := startFleet(t, "", 4, "node4")
			switch how {
			case "separate jobs":
				submitSeparately(t, s, unlessBroken, 200)
			case "no retry":
				s.Submit(unlessBroken, "--array", "200", "--no-retry")
			default:
				s.Submit(unlessBroken, "--array", "200")
			}
			if how == "the server is killed" {
				rig.Eventually(t, "there is evidence", func() bool { return len(s.Events("run.failed")) >= 4 })
				server.Kill()
				s.Server("")
			}
			got := tollOf(t, s)
			if got.failed > 8 || got.onNode != got.failed || got.lost > 0 && how != "no retry" || !slices.Equal(got.everDown, []string{"node4"}) {
				t.Errorf("%+v", got)
			}
			n := s.Node("node4")
			if len(n.Convicting) != got.failed || how != "no retry" && !strings.Contains(n.Verdict.Reason, "tasks that then succeeded on other nodes") {
				t.Errorf("node4: %+v", n)
			}

			// The same ledger, given the same history, names the same node.
			history := s.Write("history.json", s.OK("job", "list", "--runs", "--limit", "0", "-o", "json"))
			if audit := s.OK("audit", history, "-o", "json"); !strings.Contains(audit, `"node": "node4"`) || strings.Count(audit, `"node":`) != 1 {
				t.Errorf("audit:\n%s", audit)
			}
		})
	}
}

func TestSeveralBlackHoles(t *testing.T) {
	for _, broken := range [][]string{{"node1", "node3"}, {"node2", "node3", "node4"}} {
		t.Run(fmt.Sprint(len(broken)), func(t *testing.T) {
			s, server := startFleet(t, "blame: {coolDown: 1h}", 4, broken...)
			s.Submit(unlessBroken, "--array", "200")
			got := tollOf(t, s)
			if got.lost > 0 || len(got.everDown) != 2 || !slices.Contains(broken, got.everDown[0]) || !slices.Contains(broken, got.everDown[1]) {
				t.Errorf("%+v", got)
			}
			for _, said := range []string{server.Stderr(), s.Run("node", "list").Stderr} {
				if strings.Contains(said, "the brake") != (len(broken) == 3) {
					t.Errorf("of the brake it says %q", said)
				}
			}
		})
	}
}

func TestPoison(t *testing.T) {
	for _, nodes := range []int{1, 2, 4} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			s, _ := startFleet(t, "", nodes)
			s.Submit("echo read: Input/output error; exit 1", "--array", "200")
			if got := tollOf(t, s); got.runs > 220 || got.lost != 200 || got.onNode > 0 || got.everDown != nil {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestFlaky(t *testing.T) {
	s, _ := startFleet(t, "", 4)
	// Which runs fail is fixed, and has nothing to do with their nodes.
	const flaky = work + `; [ $(echo $OSTLER_TASK.$OSTLER_ATTEMPT | cksum | cut -d' ' -f1 | tail -c 2) -ge 3 ]`
	s.Submit(flaky, "--array", "200")
	if got := tollOf(t, s); got.failed < 40 || 5*(got.runs-200) >= got.failed || got.everDown != nil {
		t.Errorf("%+v", got)
	}
	id := s.Submit(flaky, "--array", "20", "--retry")
	if summary := s.Run("job", "wait", id).Stdout; !strings.Contains(summary, "Passed only on a retry") {
		t.Errorf("the summary:\n%s", summary)
	}
}

func TestOutage(t *testing.T) {
	for _, length := range []string{"0.1", "3"} {
		for _, after := range []int{10, 150} {
			t.Run(fmt.Sprint(length, " s after ", after), func(t *testing.T) {
				s, _ := startFleet(t, "", 4)
				// The outage is a file, which one task makes and removes, while a stream of work goes on.
				script := fmt.Sprintf(`[ -e outage ] && exit 1; if [ $OSTLER_TASK = %d ] && mkdir began; then touch outage; sleep %s; rm outage; touch over; fi; %s`, after, length, work)
				s.Submit(script, "--array", "200")
				rig.Eventually(t, "the outage is over", func() bool {
					if exists(s.Path("began")) {
						submitSeparately(t, s, script, 1)
					}
					return exists(s.Path("over"))
				})
				submitSeparately(t, s, script, 20)
				if got := tollOf(t, s); got.everDown != nil {
					t.Errorf("%+v", got)
				}
			})
		}
	}
}

func TestHoldsAndProbation(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server(fmt.Sprintf(`{blame: {coolDown: 100ms}, health: {command: [sh, -c, '! cat %s/sick-$OSTLER_NODE'], interval: 1s}}`, s.Dir))
	for _, name := range []string{"node1", "node2", "node3", "node4"} {
		s.Agent(name, 1)
	}
	holds := func(name string) (owners []string) {
		for _, h := range s.Node(name).Holds {
			owners = append(owners, h.Owner)
		}
		return owners
	}
	until := func(name string, owners ...string) {
		t.Helper()
		rig.Eventually(t, fmt.Sprint(name, " has the holds ", owners), func() bool { return slices.Equal(holds(name), owners) })
	}

	// A health check places and lifts its own hold, and no other.
	s.Write("sick-node1", "the fan has stopped")
	until("node1", "health-check")
	if reason := s.Node("node1").Holds[0].Reason; !strings.Contains(reason, "the fan has stopped") {
		t.Errorf("the reason is %q", reason)
	}
	s.OK("node", "drain", "node1", "--reason", "new fan")
	_ = os.Remove(s.Path("sick-node1"))
	until("node1", "person")

	// A convicted node stays held while its check fails, and then comes back by itself.
	s.Write("broken-node4", "")
	id := s.Submit(unlessBroken, "--array", "100000")
	rig.Eventually(t, "node4 is convicted", func() bool { return len(s.Events("node.convicted")) > 0 })
	s.Write("sick-node4", "no disk")
	rig.Eventually(t, "its check fails", func() bool { return slices.Contains(holds("node4"), "health-check") })
	_, _ = os.Remove(s.Path("broken-node4")), os.Remove(s.Path("sick-node4"))
	rig.Eventually(t, "node4 has passed its probation", func() bool { return len(s.Events("node.cleared")) > 0 })
	if n := s.Node("node4"); n.State != "up" || !slices.Equal(holds("node1"), []string{"person"}) {
		t.Errorf("node4 is %s, and node1 has the holds %q", n.State, holds("node1"))
	}
	s.OK("job", "cancel", id)
}

func TestDrainWaitsForWork(t *testing.T) {
	s, _ := startFleet(t, "", 1)
	id := s.Submit(untilFile("go"))
	s.Refused("still has 1 run", "node", "drain", "node1", "--timeout", "1ms")
	drain := s.Start("node", "drain", "node1")
	rig.Eventually(t, "it is waiting", func() bool { return strings.Contains(drain.Stderr(), "waiting for 1 run") })
	s.Write("go", "")
	if r := drain.Wait(); r.Status != 0 || s.Job(id).State != api.Succeeded || s.Node("node1").State != "down" {
		t.Errorf("drain: %+v", r)
	}
}

func TestRetryPolicies(t *testing.T) {
	s, _ := startFleet(t, "", 2)
	s.OK("apply", "-f", s.Write("policy.yaml", `
kind: RetryPolicy
name: default
retryLimit: 2
defaultAction: Fail
backoff: {initial: 10ms}
rules:
  - {action: Retry, onCategory: oom, mutate: {resources: {memory: {factor: 4, max: 200Mi}}}}
  - {action: Retry, onCategory: nonzero_exit, mutate: {affinity: {avoidSameNode: true}}}
  - {action: Fail, onCategory: command_not_found}
`))
	// Both nodes are soon tried, and the last retry does not wait for a third.
	j := s.Ended(s.Submit("exit 3"))
	if len(j.Runs) != 3 || j.Runs[0].Node == j.Runs[1].Node || j.Category != "nonzero_exit" || !strings.HasPrefix(j.Message, "Retry policy: policy retry limit exceeded (2/2)") {
		t.Errorf("out of retries: %+v", j)
	}
	if j := s.Ended(s.Submit("exit 127")); len(j.Runs) != 1 || !strings.HasPrefix(j.Runs[0].Message, "Retry policy: ") {
		t.Errorf("under a rule that says Fail: %+v", j)
	}
	if j := s.Ended(s.Submit("exit 3", "--no-retry")); len(j.Runs) != 1 {
		t.Errorf("with --no-retry: %+v", j)
	}
	s.Refused(`no retry policy named "absent"`, "run", "--retry-policy", "absent", "true")

	t.Run("more memory", func(t *testing.T) {
		rig.Require(t, s.Node("node1").MemoryLimits.Enforced, "cgroups that it may make")
		j := s.Ended(s.Submit("head -c 90000000 /dev/zero | tail > /dev/null", "--memory", "16Mi"))
		if j.State != api.Succeeded || len(j.Runs) != 3 || j.Runs[1].Category != "oom" || j.Runs[2].Cause != "policy" {
			t.Errorf("%+v", j)
		}
	})
}
