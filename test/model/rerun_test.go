package model

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

// ownCommand gives each job a command of its own, which takes about as long as the given time.
func ownCommand(takes time.Duration) func(int) job.Spec {
	return func(i int) job.Spec { return job.Spec{Command: []string{(takes + time.Duration(i)).String()}} }
}

func TestABlackHoleCostsNoTask(t *testing.T) {
	for name, submit := range map[string]func(*world){
		"a small array": func(w *world) { w.add(0, job.Spec{Array: 7}) },
		"a tiny array":  func(w *world) { w.add(0, job.Spec{Array: 5}) },
		"commands that are started four at a time": func(w *world) {
			for i := range tasks {
				spec := ownCommand(100 * time.Millisecond)(i)
				spec.Attached = true
				w.add(time.Duration(i/4*200+i%4*20)*time.Millisecond, spec)
			}
		},
		"a few separate jobs":      func(w *world) { w.trickle(7, 0, ownCommand(100*time.Millisecond)) },
		"instant jobs, one by one": func(w *world) { w.trickle(tasks, 30*time.Millisecond, ownCommand(time.Millisecond)) },
		"a slow trickle":           func(w *world) { w.trickle(60, 400*time.Millisecond, ownCommand(100*time.Millisecond)) },
		"jobs of a few seconds":    func(w *world) { w.trickle(tasks, 20*time.Millisecond, ownCommand(3*time.Second)) },
		"jobs that are slow to fail": func(w *world) {
			w.slowFailures = true
			w.trickle(40, 0, ownCommand(20*time.Second))
		},
		"long tasks that are slow to fail": func(w *world) {
			w.slowFailures = true
			w.add(0, job.Spec{Array: 40, Command: []string{"10m"}})
		},
		"long jobs": func(w *world) { w.trickle(40, 0, ownCommand(10*time.Minute)) },
	} {
		for _, bad := range []string{"node1", "node4"} {
			t.Run(name+" "+bad, func(t *testing.T) {
				simulate(t, 2, 4, func(w *world) {
					w.fails = holes(bad)
					submit(w)
					if r := w.finish(); r.lost > 0 || r.failed == 0 {
						w.t.Errorf("%+v", r)
					}
				})
			})
		}
	}
}

// Where a broken node is given too few runs to show what it is, its first failures are final.
func TestABlackHoleThatIsSeldomUsedCostsAtMostTwoTasks(t *testing.T) {
	for _, submit := range []func(*world){
		func(w *world) { w.add(0, job.Spec{Array: 4}) },
		func(w *world) { w.trickle(40, 3*time.Second, ownCommand(100*time.Millisecond)) },
		func(w *world) {
			w.slowFailures = true
			w.trickle(40, 0, ownCommand(10*time.Minute))
		},
	} {
		play(t, 1, 4, func(w *world) {
			w.fails = holes("node1")
			submit(w)
			if r := w.finish(); r.lost > 2 {
				w.t.Errorf("%+v", r)
			}
		})
	}
}

func TestAFailingJobRunsOnce(t *testing.T) {
	for _, slots := range []int{1, 4} {
		simulate(t, 2, 0, func(w *world) {
			for i := range 4 {
				w.join(fmt.Sprint("node", i+1), slots)
			}
			w.add(0, job.Spec{Array: 30})
			w.finish()
			w.runFor(time.Minute)
			w.fails, w.slowFailures = func(attempt) bool { return true }, w.seed%2 == 1
			for i := range 20 {
				w.add(0, job.Spec{Command: []string{fmt.Sprint(i % 7)}, Attached: true})
				id := w.untilSubmitted()
				w.finish()
				runs := w.runs(id)
				if j := w.job(id); len(runs) != 1 || j.Ended.Sub(j.Submitted) > 400*time.Millisecond {
					w.t.Fatalf("job %d had %d runs, and took %s", i, len(runs), j.Ended.Sub(j.Submitted))
				}
			}
			for _, array := range []int{3 * slots, tasks} {
				w.add(0, job.Spec{Array: 4 * array})
				if r := w.finish(); r.failed != 4*array {
					w.t.Errorf("an array of %d: %+v", 4*array, r)
				}
			}
		})
	}
}

// untilSubmitted returns the id of the job that was added last, once it has been submitted.
func (w *world) untilSubmitted() string {
	for w.pending > 0 {
		w.step(time.Now().Add(time.Second))
	}
	return w.jobs[len(w.jobs)-1]
}

func TestAFailureOnABusyFleetIsSoonFinal(t *testing.T) {
	play(t, 1, 4, func(w *world) {
		w.fails = func(a attempt) bool { return a.command == "work" }
		w.add(0, job.Spec{})
		id := w.untilSubmitted()
		w.add(0, job.Spec{Array: 20, Command: []string{"1h"}})
		w.runFor(2 * time.Second)
		if j := w.job(id); j.State != fleet.Failed || len(w.runs(id)) != 1 {
			w.t.Errorf("%+v", j)
		}
	})
}

func TestFlakyWorkIsSeldomRunAgain(t *testing.T) {
	for name, submit := range map[string]func(*world){
		"an array":      func(w *world) { w.add(0, job.Spec{Array: tasks}) },
		"long tasks":    func(w *world) { w.add(0, job.Spec{Array: tasks, Command: []string{"2m"}}) },
		"separate jobs": func(w *world) { w.trickle(tasks, 20*time.Millisecond, ownCommand(100*time.Millisecond)) },
		"a trickle":     func(w *world) { w.trickle(tasks, 2*time.Second, ownCommand(100*time.Millisecond)) },
	} {
		for _, slots := range []int{1, 4} {
			t.Run(fmt.Sprint(name, ", ", slots, " slots"), func(t *testing.T) {
				var failed, again atomic.Int64
				simulate(t, 4, 0, func(w *world) {
					for i := range 4 {
						w.join(fmt.Sprint("node", i+1), slots)
					}
					w.fails, w.slowFailures = func(attempt) bool { return w.random.Float64() < 0.3 }, w.seed%2 == 0
					submit(w)
					r := w.finish()
					failed.Add(int64(r.failed))
					again.Add(int64(r.again))
				})
				t.Logf("%d of %d failures were run again", again.Load(), failed.Load())
				if again.Load()*5 >= failed.Load() {
					t.Fail()
				}
			})
		}
	}
}

// loseKeeper has an agent report that its keeper has died, or that its node has rebooted.
func (a *agent) loseKeeper(rebooted bool) {
	if rebooted {
		a.boot += "+"
	}
	a.keepers = nil
	a.newKeeper()
	a.connect()
}

func TestALostKeeperCostsNoTask(t *testing.T) {
	simulate(t, 10, 4, func(w *world) {
		w.add(0, job.Spec{Array: tasks, Workdir: "/shared"})
		for range 8 {
			w.runFor(time.Duration(200+w.random.IntN(400)) * time.Millisecond)
			w.agents[w.random.IntN(4)].loseKeeper(w.random.IntN(2) == 0)
		}
		if r := w.finish(); r.lost > 0 || r.failed == 0 || r.again != r.failed || r.everDown > 0 {
			w.t.Errorf("%+v", r)
		}
	})
}

func TestWhatFollowsALostRun(t *testing.T) {
	silence := func(_ *world, a *agent) { a.disconnect() }
	reboot := func(_ *world, a *agent) { a.loseKeeper(true) }
	remove := func(w *world, a *agent) {
		w.do(func(tx *control.Tx) error { return tx.RemoveNode(a.name, admin.Name, true) })
		w.agents = w.agents[1:]
	}
	powerOff := func(w *world, a *agent) {
		a.disconnect()
		w.do(func(tx *control.Tx) error {
			n, err := tx.Node(a.name)
			tx.PoweredOff(n, &fleet.Run{Assigned: tx.Now})
			return err
		})
	}
	for _, tt := range []struct {
		name  string
		spec  job.Spec
		fault func(*world, *agent)
		again bool
	}{
		{"a reboot", job.Spec{Workdir: "/shared"}, reboot, true},
		{"a reboot, with no retry", job.Spec{NoRetry: true}, reboot, false},
		{"a removal", job.Spec{Workdir: "/shared"}, remove, true},
		{"the removal of the only node that will do", job.Spec{On: "node1"}, remove, false},
		{"a node that is confirmed off", job.Spec{Workdir: "/shared"}, powerOff, true},
		{"silence", job.Spec{}, silence, true},
		{"silence, with a workdir", job.Spec{Workdir: "/shared"}, silence, false},
		{"silence, with a workdir and retry", job.Spec{Workdir: "/shared", Retry: true}, silence, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			play(t, 1, 2, func(w *world) {
				tt.spec.Command = []string{"1h"}
				w.add(0, tt.spec)
				id := w.untilSubmitted()
				w.runFor(time.Minute)
				tt.fault(w, w.agents[0])
				w.finish()
				want := []string{"node1 failed "}
				if tt.again {
					want = append(want, "node2 succeeded lost")
				}
				var got []string
				for _, run := range w.runs(id) {
					got = append(got, fmt.Sprintf("%s %s %s", run.Node, run.State, run.Cause))
				}
				if !slices.Equal(got, want) {
					w.t.Errorf("the runs are %q, want %q", got, want)
				}
			})
		})
	}
}

func TestATaskThatCrashesItsNodeDoesNotGoRoundTheFleet(t *testing.T) {
	play(t, 1, 6, func(w *world) {
		w.add(0, job.Spec{Command: []string{"1h"}})
		id := w.untilSubmitted()
		for range 6 {
			w.runFor(time.Minute)
			for _, a := range w.agents {
				a.loseKeeper(true)
			}
		}
		if j := w.job(id); j.State != fleet.Failed || j.Subcategory != string(fleet.PodMissing) || len(w.runs(id)) != 4 {
			w.t.Errorf("%+v has %d runs", j, len(w.runs(id)))
		}
	})
}

func TestWorkThatOnlyOneNodeCanTakeIsNeverPaused(t *testing.T) {
	play(t, 1, 4, func(w *world) {
		w.fails = holes("node1")
		for i := range 8 {
			if i == 7 {
				w.fails = holes()
			}
			w.add(0, job.Spec{On: "node1", Attached: true})
			id := w.untilSubmitted()
			w.finish()
			if j := w.job(id); j.Ended.Sub(j.Submitted) > 200*time.Millisecond || len(w.runs(id)) != 1 {
				w.t.Fatalf("try %d took %s", i, j.Ended.Sub(j.Submitted))
			}
		}
	})
}

func TestTriesOnTheOnlyFreeNodeAreReportedAtOnce(t *testing.T) {
	play(t, 1, 4, func(w *world) {
		w.add(0, job.Spec{Array: 3, Command: []string{"1h"}})
		w.runFor(time.Minute)
		w.fails = func(attempt) bool { return true }
		for i := range 10 {
			w.add(0, job.Spec{Command: []string{fmt.Sprint(i / 5)}, Attached: true})
			id := w.untilSubmitted()
			w.runFor(200 * time.Millisecond)
			if j := w.job(id); j.State != fleet.Failed || len(w.runs(id)) != 1 {
				w.t.Fatalf("try %d: %+v", i, j)
			}
		}
	})
}

// A clock that was ahead leaves evidence and standings that are dated in the future.
func TestTheLedgerRecoversFromAClockThatWasAhead(t *testing.T) {
	location := storetest.Migrated(t)
	// Each simulation starts its clock at the same instant.
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(8 * 24 * time.Hour)
		w := newWorld(t, location, 1, 4)
		w.fails = holes("node3")
		w.add(0, job.Spec{Array: 40})
		if r := w.finish(); r.down != "node3" {
			w.t.Fatalf("%+v", r)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, location, 1, 4)
		w.fails = holes("node4")
		w.add(0, job.Spec{Array: tasks})
		if r := w.finish(); r.down != "node3 node4" || r.lost > 0 || r.failed > 8 {
			w.t.Errorf("%+v", r)
		}
		w.runFor(time.Minute)
		if _, state := w.standing("node3"); state != fleet.NodeSuspect {
			w.t.Errorf("node3 is %s after its cool-down", state)
		}
	})
}
