package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

const tasks = 200

// holes makes the named nodes fail everything at once.
func holes(names ...string) func(attempt) bool {
	return func(a attempt) bool { return slices.Contains(names, a.node) }
}

// The ways in which the same 200 tasks may arrive.
var submissions = map[string]func(w *world, noRetry bool){
	"an array": func(w *world, noRetry bool) { w.add(0, job.Spec{Array: tasks, NoRetry: noRetry}) },
	"separate jobs": func(w *world, noRetry bool) {
		w.trickle(tasks, 0, func(int) job.Spec { return job.Spec{NoRetry: noRetry} })
	},
	"jobs that trickle in, each with a command of its own": func(w *world, noRetry bool) {
		w.trickle(tasks, 20*time.Millisecond, func(i int) job.Spec { return job.Spec{Command: []string{fmt.Sprint(i)}, NoRetry: noRetry} })
	},
}

func TestBlackHole(t *testing.T) {
	for name, submit := range submissions {
		for _, noRetry := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", no retry ", noRetry), func(t *testing.T) {
				simulate(t, 10, 4, func(w *world) {
					w.fails = holes("node4")
					submit(w, noRetry)
					r := w.finish()
					if r.failed > 8 || r.blamed[fleet.BlameNode] != r.failed || !noRetry && r.lost > 0 || r.down != "node4" {
						w.t.Errorf("%+v", r)
					}
				})
			})
		}
	}
}

func TestSeveralBlackHoles(t *testing.T) {
	for name, submit := range submissions {
		for _, bad := range [][]string{{"node3", "node4"}, {"node2", "node3", "node4"}} {
			t.Run(fmt.Sprint(name, bad), func(t *testing.T) {
				simulate(t, 5, 4, func(w *world) {
					w.fails = holes(bad...)
					submit(w, false)
					r := w.finish()
					if braked := len(w.events("brake.engaged")); r.lost > 0 || len(strings.Fields(r.down)) != 2 || strings.Contains(r.down, "node1") || braked != len(bad)-2 {
						w.t.Errorf("%+v, and the brake engaged %d times", r, braked)
					}
				})
			})
		}
	}
}

func TestPoison(t *testing.T) {
	for _, nodes := range []int{1, 2, 4} {
		for _, slow := range []bool{false, true} {
			t.Run(fmt.Sprint(nodes, " nodes, slow ", slow), func(t *testing.T) {
				simulate(t, 5, nodes, func(w *world) {
					// The same command has worked before, which is the harder case.
					w.add(0, job.Spec{Array: 30})
					w.finish()
					w.fails, w.slowFailures = func(attempt) bool { return true }, slow
					w.add(0, job.Spec{Array: tasks})
					if r := w.finish(); r.failed > 220 || r.lost != tasks || r.everDown > 0 || r.blamed[fleet.BlameNode] > 0 || r.took > 50*time.Second {
						w.t.Errorf("%+v", r)
					}
				})
			})
		}
	}
}

func TestPoisonOnTheOnlyFreeNode(t *testing.T) {
	simulate(t, 3, 4, func(w *world) {
		w.add(0, job.Spec{Array: 50})
		w.finish()
		w.add(0, job.Spec{Array: 3, Command: []string{"1h"}})
		w.fails = func(a attempt) bool { return a.command == "work" }
		w.add(time.Second, job.Spec{Array: tasks})
		w.add(5*time.Minute, job.Spec{Command: []string{"other"}, NoRetry: true})
		if w.runFor(6 * time.Minute); w.job(w.jobs[len(w.jobs)-1]).State != fleet.Succeeded {
			w.t.Error("the pause kept other work from the node")
		}
		if r := w.finish(); r.everDown > 0 || r.failed > 220 {
			w.t.Errorf("%+v", r)
		}
	})
}

func TestFlaky(t *testing.T) {
	var seeds, convicting atomic.Int32
	simulate(t, 100, 4, func(w *world) {
		if w.seed%4 > 1 { // work that used to be sound is the harder case
			w.add(0, job.Spec{Array: tasks})
			w.finish()
		}
		w.fails, w.slowFailures = func(attempt) bool { return w.random.Float64() < 0.3 }, w.seed%2 == 0
		w.add(0, job.Spec{Array: tasks})
		if seeds.Add(1); w.finish().everDown > 0 {
			convicting.Add(1)
		}
	})
	if t.Logf("a node went down in %d of %d seeds", convicting.Load(), seeds.Load()); convicting.Load()*100 > seeds.Load() {
		t.Fail()
	}
}

func TestOutage(t *testing.T) {
	for _, length := range []time.Duration{100 * time.Millisecond, 3 * time.Second} {
		for _, from := range []time.Duration{300 * time.Millisecond, 5 * time.Second} {
			t.Run(fmt.Sprint(length, " from ", from), func(t *testing.T) {
				simulate(t, 6, 4, func(w *world) {
					start := time.Now().Add(from)
					w.fails = func(attempt) bool { since := time.Since(start); return 0 <= since && since < length }
					if w.slowFailures = w.seed%3 == 0; w.seed%2 == 0 {
						w.add(0, job.Spec{Array: tasks})
					}
					w.trickle(tasks, 45*time.Millisecond, func(int) job.Spec { return job.Spec{} })
					if r := w.finish(); r.everDown > 0 {
						w.t.Errorf("%+v", r)
					}
				})
			})
		}
	}
}

func TestABlackHoleOfManySlots(t *testing.T) {
	simulate(t, 3, 0, func(w *world) {
		for i := range 4 {
			w.join(fmt.Sprint("node", i+1), 16)
		}
		w.fails = holes("node4")
		w.add(0, job.Spec{Array: 3 * tasks})
		if r := w.finish(); r.lost > 0 || r.down != "node4" || r.failed > 16+8 {
			w.t.Errorf("%+v", r)
		}
	})
}

func TestALemonIsFound(t *testing.T) {
	simulate(t, 3, 4, func(w *world) {
		w.fails, w.slowFailures = func(a attempt) bool { return a.node == "node2" && w.random.Float64() < 0.5 }, true
		w.add(0, job.Spec{Array: 2 * tasks})
		if r := w.finish(); r.lost > 0 || r.down != "node2" {
			w.t.Errorf("%+v", r)
		}
	})
}

// A restart at any moment changes nothing, and neither does the snapshot that a long history brings.
func TestEvidenceSurvivesRestarts(t *testing.T) {
	simulate(t, 5, 4, func(w *world) {
		if w.seed == 0 {
			w.add(0, job.Spec{Array: 1990})
			w.finish()
		}
		w.fails = holes("node4")
		w.add(0, job.Spec{Array: tasks})
		for range 30 {
			w.runFor(time.Duration(20+w.random.IntN(80)) * time.Millisecond)
			w.restart()
		}
		if r := w.finish(); r.failed > 8 || r.blamed[fleet.BlameNode] != r.failed || r.lost > 0 || r.down != "node4" {
			w.t.Errorf("%+v", r)
		}
	})
}

func (w *world) standing(name string) (s blame.Standing, state fleet.NodeState) {
	_ = w.writer.View(func(live *control.State) error {
		n, err := live.Node(name)
		s, state = n.Standing(), n.Load().State
		return err
	})
	return s, state
}

func (w *world) expectNode4(want fleet.NodeState) {
	w.t.Helper()
	if s, state := w.standing("node4"); state != want {
		w.t.Fatalf("node4 is %s, want %s: %+v", state, want, s)
	}
}

func TestProbation(t *testing.T) {
	play(t, 1, 4, func(w *world) {
		w.fails = holes("node4")
		coolDown := time.Minute
		for relapse := range 6 {
			w.add(0, job.Spec{Array: 100})
			r := w.finish()
			if s, _ := w.standing("node4"); r.lost > 0 || s.Relapses != relapse || s.Until.Sub(s.Verdict.At) != coolDown || relapse > 0 && r.failed > 3 {
				w.t.Fatalf("relapse %d: %+v, %+v", relapse, s, r)
			}
			w.runFor(coolDown / 2)
			w.restart()
			w.expectNode4(fleet.NodeDown)
			w.runFor(coolDown / 2)
			w.expectNode4(fleet.NodeSuspect)
			coolDown *= 2
		}

		// A repeat offender waits for a person.
		w.add(0, job.Spec{Array: 100})
		w.finish()
		w.runFor(30 * 24 * time.Hour)
		w.expectNode4(fleet.NodeDown)
		w.do(func(tx *control.Tx) error { _, err := tx.BringUp("node4", admin.Name); return err })
		w.expectNode4(fleet.NodeUp)

		// A person's hold outlasts the ledger's.
		w.add(0, job.Spec{Array: 100})
		w.finish()
		w.do(func(tx *control.Tx) error { _, err := tx.MarkDown("node4", admin.Name, "mine", false); return err })
		w.runFor(time.Hour)
		if s, state := w.standing("node4"); s.Relapses != 0 || s.Phase != blame.OnProbation || state != fleet.NodeDown {
			w.t.Errorf("node4 is %s: %+v", state, s)
		}
	})
}

func TestARepairedNodeComesBack(t *testing.T) {
	play(t, 1, 4, func(w *world) {
		w.fails = holes("node4")
		w.add(0, job.Spec{Array: 100})
		w.finish()
		w.fails = holes()
		w.runFor(time.Minute)
		w.add(0, job.Spec{Array: 20, NoRetry: true})
		if r := w.finish(); r.ranOn["node4"] > 0 {
			w.t.Errorf("on probation it took work that may not be retried: %+v", r)
		}
		w.expectNode4(fleet.NodeSuspect)
		w.add(0, job.Spec{Array: 40})
		w.finish()
		w.expectNode4(fleet.NodeUp)
	})
}

func TestObserveChangesNothing(t *testing.T) {
	play(t, 1, 4, func(w *world) {
		w.configure("blame: {mode: observe}")
		w.fails, w.slowFailures = holes("node4"), true
		w.add(0, job.Spec{Array: tasks})
		if r := w.finish(); r.everDown > 0 || r.ranOn["node4"] < tasks/5 || len(w.events("node.convicted")) != 1 {
			w.t.Errorf("%+v, with the verdicts %+v", r, w.events("node.convicted"))
		}
		w.expectNode4(fleet.NodeUp)
		w.add(0, job.Spec{Array: 20})
		if r := w.finish(); r.lost > 0 || r.failed == 0 {
			w.t.Errorf("after the verdict: %+v", r)
		}
		w.configure("blame: {mode: enforce}")
		w.expectNode4(fleet.NodeUp)
	})
}

func TestLongTasksAreNotLost(t *testing.T) {
	for _, bad := range [][]string{{"node4"}, {"node2", "node3", "node4"}} {
		for _, array := range []int{1, 60} {
			simulate(t, 1, 4, func(w *world) {
				w.fails = holes(bad...)
				w.trickle(60/array, 0, func(int) job.Spec { return job.Spec{Array: array, Command: []string{"10m"}} })
				if r := w.finish(); r.lost > 0 {
					w.t.Errorf("with %s, in arrays of %d: %+v", bad, array, r)
				}
			})
		}
	}
}

func TestPoisonOnABusyFleetEnds(t *testing.T) {
	simulate(t, 2, 4, func(w *world) {
		w.add(0, job.Spec{Array: 2, Command: []string{"10h"}})
		w.fails = func(a attempt) bool { return a.command == "work" }
		w.add(time.Second, job.Spec{Array: tasks})
		if w.runFor(10 * time.Minute); !w.job(w.jobs[1]).State.Ended() || len(w.runs(w.jobs[1])) > 220 || len(w.events("node.down")) > 0 {
			w.t.Errorf("%+v", w.job(w.jobs[1]))
		}
	})
}

func TestTheBrakeBindsMarkDown(t *testing.T) {
	for nodes, want := range map[int]int{1: 0, 2: 1, 4: 2, 15: 3} {
		play(t, 1, nodes, func(w *world) {
			w.configure("errorCategories: {categories: [{name: dead, markDown: true, rules: [{onExitCodes: {operator: In, values: [1]}}]}]}")
			w.fails = func(attempt) bool { return true }
			w.add(0, job.Spec{Array: 20})
			if r := w.finish(); r.everDown != want || r.lost != 20 || r.failed > 20+10+2*nodes || len(w.events("brake.engaged")) == 0 {
				w.t.Errorf("on %d nodes: %+v", nodes, r)
			}
			// With every node convicted, even work that may not be retried has to go somewhere.
			w.fails = holes()
			w.add(0, job.Spec{NoRetry: true})
			if r := w.finish(); r.lost > 0 {
				w.t.Errorf("on %d nodes, afterwards: %+v", nodes, r)
			}
		})
	}
}

func TestASecondOpinion(t *testing.T) {
	const always = "retry: {secondOpinions: true}"
	blames := func(w *world) string {
		var all []string
		for _, run := range w.runs(w.jobs[len(w.jobs)-1]) {
			all = append(all, fmt.Sprint(run.Node, ":", run.Label.Blame))
		}
		return strings.Join(all, " ")
	}
	for _, tt := range []struct {
		name, settings string
		busy           int // nodes
		fails          func(attempt) bool
		want           string
		longest        time.Duration
	}{
		{"is not asked for by default", "", 0, holes("node1"), "node1:unknown", time.Second},
		{"succeeds", always, 0, holes("node1"), "node1:unknown node2:", time.Second},
		{"fails", always, 0, holes("node1", "node2", "node3"), "node1:job node2:job", 2 * time.Second},
		{"does not wait for ever", always, 2, holes("node3"), "node3:unknown", time.Minute},
		{"is earned by a category", "retry: {nodeCategories: [nonzero_exit]}", 0, holes("node1"), "node1:unknown node2:", time.Second},
		{"then waits for a node", "retry: {nodeCategories: [nonzero_exit]}", 2, holes("node3"), "node3:unknown node1:", 61 * time.Minute},
		{"is turned off", "retry: {secondOpinions: false, nodeCategories: [nonzero_exit]}", 0, holes("node1"), "node1:unknown", time.Second},
		{"is turned off with all else", "retry: {enabled: false, secondOpinions: true}", 0, holes("node1"), "node1:unknown", time.Second},
	} {
		t.Run(tt.name, func(t *testing.T) {
			play(t, 1, 3, func(w *world) {
				w.configure(tt.settings)
				w.fails = tt.fails
				for range tt.busy {
					w.add(0, job.Spec{Command: []string{"1h"}})
				}
				w.add(0, job.Spec{})
				if w.runFor(tt.longest); blames(w) != tt.want || !w.job(w.jobs[tt.busy]).State.Ended() {
					t.Errorf("the runs are %q, want %q; job %+v", blames(w), tt.want, w.job(w.jobs[tt.busy]))
				}
			})
		})
	}
}

// Whatever fails, and whenever the server restarts, every job ends with its counts true to its runs.
func TestRetriesKeepCount(t *testing.T) {
	simulate(t, 10, 4, func(w *world) {
		chance := map[string]float64{}
		w.fails = func(a attempt) bool { return w.random.Float64() < max(chance[a.node], chance[a.command]) }
		pick := func(random *rand.Rand) float64 { return []float64{0, 0, 0.3, 1}[random.IntN(4)] }
		for i := range 25 {
			chance[fmt.Sprint("node", 1+w.random.IntN(4))], chance[fmt.Sprint(i%5)] = pick(w.random), pick(w.random)
			w.add(0, job.Spec{Array: 1 + w.random.IntN(20), Command: []string{fmt.Sprint(i % 5)}, NoRetry: i%7 == 0})
			switch w.runFor(time.Duration(w.random.IntN(600)) * time.Millisecond); w.random.IntN(6) {
			case 0:
				w.restart()
			case 1:
				id := w.jobs[w.random.IntN(len(w.jobs))]
				w.do(func(tx *control.Tx) error { _, err := job.Cancel(tx, admin, id); return err })
			}
		}
		jobs := w.jobs
		w.finish()
		for _, id := range jobs {
			j, succeeded, attempts := w.job(id), 0, map[int]int{}
			for _, run := range w.runs(id) {
				if attempts[run.Task]++; run.State == fleet.Succeeded {
					succeeded++
				}
				if run.Attempt != attempts[run.Task] || run.Attempt > 4 || j.Spec.NoRetry && run.Attempt > 1 || !run.State.Ended() {
					w.t.Errorf("run %+v", run)
				}
			}
			if c := j.Tasks; c.Succeeded != succeeded || c.Again != 0 || c.Failed < 0 || c.Succeeded+c.Failed+c.Cancelled != c.Total {
				w.t.Errorf("job %+v has %d successes", j, succeeded)
			}
		}
	})
}
