package model

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

// A farm is nodes of four cores and four GPUs, in simulated time. A job's command is how long its tasks take.
type farm struct {
	*site
	nodes []*farmNode
	// worked is the slot-seconds that each job has had, by its name.
	worked map[string]float64
	fails  func(node string, devices []fleet.Device) bool
}

type farmNode struct {
	name, id string
	slots    int
	link     *session
	live     []*farmRun
}

type farmRun struct {
	link.Assignment
	ends    time.Time
	stopped bool
}

const tick, notice = time.Second, 2 * time.Second

var farmCapacity = fleet.Resources{CPU: 4 * fleet.Core, Devices: "gpu=4"}

func onFarm(t *testing.T, nodes, slots int, weights map[string]float64, test func(*farm)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := &farm{site: newSite(t, storetest.Migrated(t)), worked: make(map[string]float64), fails: func(string, []fleet.Device) bool { return false }}
		f.do(func(tx *control.Tx) error {
			for name, weight := range weights {
				tx.PutQueue(fleet.Queue{Name: name, Weight: weight})
			}
			_, err := job.PutPolicy(tx, "admin", retry.Policy{Name: "again", Default: retry.Fail, Rules: []retry.Rule{{Action: retry.Retry, Category: fleet.CategoryPreemption}}})
			return err
		})
		for i := range nodes {
			n := &farmNode{name: fmt.Sprint("n", i), slots: slots}
			f.do(func(tx *control.Tx) (err error) { n.id, err = tx.Enrol(n.name, n.name, ""); return err })
			f.nodes = append(f.nodes, n)
			f.connect(n)
		}
		test(f)
	})
}

func (f *farm) connect(n *farmNode) {
	n.link = &session{}
	keeper := link.Keeper{ID: "keeper", Current: true}
	for _, r := range n.live {
		keeper.Live = append(keeper.Live, link.LiveRun{Run: r.Run, Request: r.Launch.Request, Origin: r.Origin})
	}
	report := link.Report{Facts: fleet.Facts{Slots: n.slots, Capacity: farmCapacity, Devices: "gpu=0 gpu=1 gpu=2 gpu=3"}, Keepers: []link.Keeper{keeper}}
	f.do(func(tx *control.Tx) error { return tx.Report(n.id, n.link, report) })
}

func (f *farm) restart() {
	_ = f.stop()
	f.start()
	for _, n := range f.nodes {
		f.connect(n)
	}
}

func (f *farm) run(name, queue, class string, tasks int, takes time.Duration, changes ...func(*job.Spec)) (id string) {
	spec := job.Spec{Name: name, Queue: queue, Class: fleet.PriorityClass{Name: class}, Array: tasks, Command: []string{takes.String()}}
	for _, change := range changes {
		change(&spec)
	}
	f.do(func(tx *control.Tx) error { j, err := job.Submit(tx, admin.Name, spec); id = j.ID; return err })
	return id
}

func cores(n int) func(*job.Spec) {
	return func(s *job.Spec) { s.Request.CPU = fleet.CPU(n) * fleet.Core }
}

func gpus(n int) func(*job.Spec) {
	return func(s *job.Spec) { s.Request.Devices = fleet.CountsOf(map[string]int{fleet.GPU: n}) }
}

func retried(s *job.Spec) { s.RetryPolicy = "again" }

func (f *farm) obey(n *farmNode) {
	for n.link.unread() > 0 {
		orders := n.link.read()
		for _, a := range orders.Start {
			if takes, _ := time.ParseDuration(a.Launch.Command[0]); !slices.ContainsFunc(n.live, func(r *farmRun) bool { return r.Run == a.Run }) {
				if f.fails(n.name, a.Origin.Devices) {
					takes = 0
				}
				n.live = append(n.live, &farmRun{Assignment: a, ends: time.Now().Add(takes)})
			}
		}
		for _, stop := range orders.Stop {
			for _, r := range n.live {
				if soon := time.Now().Add(notice); r.Run == stop.Run && soon.Before(r.ends) {
					r.ends, r.stopped = soon, true
				}
			}
		}
	}
	var used fleet.Resources
	var devices []fleet.Device
	for _, r := range n.live {
		used, devices = used.Add(r.Launch.Request), append(devices, r.Origin.Devices...)
	}
	if slices.Sort(devices); len(n.live) > n.slots || !used.Within(farmCapacity) || len(slices.Compact(devices)) != used.Devices.Of(fleet.GPU) {
		f.t.Fatalf("%s has %d runs, with %v and the devices %v", n.name, len(n.live), used, devices)
	}
}

func (f *farm) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		synctest.Wait()
		for _, n := range f.nodes {
			f.obey(n)
			for _, r := range n.live {
				f.worked[r.Origin.Name] += tick.Seconds()
			}
		}
		time.Sleep(tick)
		for _, n := range f.nodes {
			var ended []fleet.Outcome
			n.live = slices.DeleteFunc(n.live, func(r *farmRun) bool {
				if r.ends.After(time.Now()) {
					return false
				}
				o := exited(r.Run, map[bool]int{true: 1}[f.fails(n.name, r.Origin.Devices)])
				o.Stopped, o.Ended = r.stopped, time.Now()
				ended = append(ended, o)
				return true
			})
			if ended != nil {
				f.do(func(tx *control.Tx) error { return tx.Record(n.id, ended) })
			}
		}
	}
}

func (f *farm) expectRunning(want map[string]int) {
	f.t.Helper()
	for name, tasks := range want {
		if got := f.job(name).Tasks.Running(); got != tasks {
			f.t.Errorf("%s has %d tasks running, want %d", name, got, tasks)
		}
	}
}

func (f *farm) preemptions() map[string]int {
	counts := make(map[string]int)
	for _, e := range f.events("run.preempted") {
		counts[f.job(e.Work).Spec.Name+" "+e.Category+"/"+e.Subcategory]++
	}
	return counts
}

var threeToOne = map[string]float64{"big": 3, "small": 1}

func TestBusyQueuesSettleAtTheirWeights(t *testing.T) {
	for _, slots := range []int{1, 2, 3, 4, 10} {
		t.Run(fmt.Sprint(slots, " slots"), func(t *testing.T) {
			onFarm(t, 1, slots, threeToOne, func(f *farm) {
				f.run("small", "small", "", 100_000, 5*time.Second)
				f.pass(time.Minute)
				f.expectRunning(map[string]int{"small": slots}) // the other's share is lent
				f.run("big", "big", "", 100_000, 2*time.Second)
				f.pass(10 * time.Second)
				clear(f.worked)
				if f.pass(4 * time.Minute); math.Abs(f.worked["big"]/f.worked["small"]-3) > 0.3 {
					f.t.Errorf("they have had %v", f.worked)
				}
			})
		})
	}
}

func TestALentShareIsTakenBack(t *testing.T) {
	onFarm(t, 2, 4, threeToOne, func(f *farm) {
		f.run("lasting", "small", "", 1, time.Hour)
		f.run("borrower", "small", "preemptible", 7, time.Hour)
		f.pass(time.Minute)
		f.run("modest", "big", "preemptible", 2, time.Hour)
		f.pass(3 * time.Second)
		f.expectRunning(map[string]int{"modest": 0}) // it may yet get them by waiting
		f.pass(4 * time.Second)
		f.restart() // while the notice runs
		f.pass(time.Minute)
		f.expectRunning(map[string]int{"modest": 2, "borrower": 5})

		f.run("greedy", "big", "preemptible", 100, time.Hour)
		f.pass(10 * time.Minute)
		f.expectRunning(map[string]int{"modest": 2, "greedy": 4, "borrower": 1, "lasting": 1})
		f.run("hurried", "small", "urgent", 1, time.Minute)
		f.pass(4 * time.Second)
		f.expectRunning(map[string]int{"hurried": 1})
		if got := fmt.Sprint(f.preemptions()); got != "map[borrower preemption/fairshare:6 greedy preemption/urgency:1]" {
			f.t.Error(got)
		}
		for _, run := range f.runs(f.job("borrower").ID) {
			if run.Attempt > 1 || run.Label.Blame != "" || run.State != fleet.Running && run.State != fleet.Preempted {
				f.t.Errorf("with no policy, it has the run %+v", run)
			}
		}
	})
}

func TestALargeJobIsNotStarved(t *testing.T) {
	for name, queue := range map[string]string{"in its own queue": "big", "in another": "small"} {
		t.Run(name, func(t *testing.T) {
			onFarm(t, 2, 8, threeToOne, func(f *farm) {
				for i := range 8 { // so that no two end together
					f.run("first", "big", "", 1, time.Duration(3+2*i)*time.Second, cores(1))
				}
				large := f.run("large", queue, "", 1, time.Second, cores(4))
				f.run("stream", "big", "", 100_000, 17*time.Second, cores(1))
				if f.pass(time.Minute); f.job(large).State != fleet.Succeeded || f.job("stream").Tasks.Begun < 12 {
					f.t.Errorf("the large job is %s, and the stream has %+v", f.job(large).State, f.job("stream").Tasks)
				}
			})
		})
	}
}

func TestALargeJobIsNotStarvedWithinALimit(t *testing.T) {
	onFarm(t, 2, 8, nil, func(f *farm) {
		f.do(func(tx *control.Tx) error {
			tx.PutQueue(fleet.Queue{Name: "capped", Weight: 1, Max: fleet.Resources{Devices: "gpu=2"}})
			return nil
		})
		f.run("first", "capped", "", 1, 3*time.Second, gpus(1))
		large := f.run("large", "capped", "", 1, time.Second, gpus(2))
		f.run("stream", "capped", "", 100_000, 6*time.Second, gpus(1))
		if f.pass(time.Minute); f.job(large).State != fleet.Succeeded {
			f.t.Errorf("the large job is %s", f.job(large).State)
		}
		f.expectRunning(map[string]int{"stream": 2})
	})
}

func TestALargeJobDoesNotWaitBehindALongRun(t *testing.T) {
	on := func(node string) func(*job.Spec) { return func(s *job.Spec) { s.On = node } }
	onFarm(t, 2, 8, nil, func(f *farm) {
		f.run("lasting", fleet.DefaultQueue, "", 1, 100*time.Hour, gpus(2), on("n0"))
		f.run("first", fleet.DefaultQueue, "", 1, 3*time.Second, gpus(2), on("n1"))
		large := f.run("large", fleet.DefaultQueue, "", 1, time.Second, gpus(4))
		f.run("stream", fleet.DefaultQueue, "", 100_000, 6*time.Second, gpus(2), on("n1"))
		if f.pass(time.Minute); f.job(large).State != fleet.Succeeded {
			f.t.Errorf("the large job is %s", f.job(large).State)
		}
		f.expectRunning(map[string]int{"stream": 2})
	})
}

func TestATaskWhoseRoomIsTakenPreemptsAgain(t *testing.T) {
	onFarm(t, 1, 2, nil, func(f *farm) {
		f.run("filler", fleet.DefaultQueue, "background", 2, time.Hour)
		f.pass(time.Second)
		f.run("plain", fleet.DefaultQueue, "", 1, time.Hour)
		f.pass(time.Second)
		f.run("hurried", fleet.DefaultQueue, "urgent", 1, time.Hour)
		f.pass(10 * time.Second)
		f.expectRunning(map[string]int{"filler": 0, "plain": 1, "hurried": 1})
	})
}

func TestAQueueKeepsToItsLimits(t *testing.T) {
	onFarm(t, 2, 4, nil, func(f *farm) {
		f.do(func(tx *control.Tx) error {
			tx.PutQueue(fleet.Queue{Name: "capped", Weight: 100, MaxRuns: 3, Max: fleet.Resources{Devices: "gpu=2"}})
			return nil
		})
		f.run("filler", fleet.DefaultQueue, "background", 100, time.Hour)
		f.run("training", "capped", "", 10, time.Hour, gpus(1))
		f.run("plain", "capped", "", 10, time.Hour)
		f.pass(time.Minute)
		f.restart()
		f.pass(time.Minute)
		f.expectRunning(map[string]int{"training": 2, "plain": 1, "filler": 5})
		if got := fmt.Sprint(f.preemptions()); got != "map[filler preemption/urgency:3]" {
			f.t.Error(got)
		}
	})
}

func TestFailuresThatFollowADevice(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			onFarm(t, nodes, 4, nil, func(f *farm) {
				f.fails = func(node string, devices []fleet.Device) bool {
					return node == "n0" && slices.Contains(devices, "gpu=2")
				}
				id := f.run("training", fleet.DefaultQueue, "", 60*nodes, 3*time.Second, gpus(1))
				f.pass(30 * time.Second)
				f.restart()
				f.pass(2 * time.Minute)
				if down := f.events("device.down"); len(down) != 1 || down[0].Node != "n0" || down[0].Message[:5] != "gpu 2" || len(f.events("node.down")) > 0 || f.job(id).State != fleet.Succeeded {
					f.t.Errorf("the devices that are down are %+v, and the nodes %+v; the job has %+v", down, f.events("node.down"), f.job(id).Tasks)
				}
			})
		})
	}
}

// TestSharingStarvesNobodyAndEnds gives queues a stream of work of all sizes, which is retried whenever it is preempted.
func TestSharingStarvesNobodyAndEnds(t *testing.T) {
	for seed := range uint64(6 * *moreSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			queues := []string{"a", "b", "c"}
			onFarm(t, 1+r.IntN(3), 2+r.IntN(6), map[string]float64{"a": 1, "b": float64(1 + r.IntN(4)), "c": float64(1 + r.IntN(9))}, func(f *farm) {
				if r.IntN(2) == 0 {
					f.do(func(tx *control.Tx) error {
						tx.PutQueue(fleet.Queue{Name: "a", Weight: 1, Max: fleet.Resources{CPU: 4 * fleet.Core, Devices: "gpu=4"}})
						return nil
					})
				}
				some := func(queue, class string, tasks int) string {
					size := []func(*job.Spec){cores(0), cores(1), cores(1), cores(2), cores(4), gpus(1), gpus(3), gpus(4)}[r.IntN(8)]
					return f.run("", queue, class, tasks, time.Duration(1+r.IntN(20))*time.Second, size, retried)
				}
				// One queue never lets up. It cannot keep the others' work from ending.
				f.run("flood", "c", "preemptible", 1_000_000, time.Duration(5+r.IntN(10))*time.Second, cores(r.IntN(2)), gpus(r.IntN(2)), retried)
				var jobs []string
				for range 12 {
					jobs = append(jobs, some(queues[r.IntN(2)], []string{"", "preemptible", "preemptible", "urgent"}[r.IntN(4)], 1+r.IntN(3)))
					if f.pass(time.Duration(r.IntN(15)) * time.Second); r.IntN(10) == 0 {
						f.restart()
					}
				}
				for minutes := 0; slices.ContainsFunc(jobs, func(id string) bool { return f.job(id).State != fleet.Succeeded }); minutes++ {
					if f.pass(time.Minute); minutes == 120 {
						for _, id := range jobs {
							f.t.Logf("%+v", f.job(id))
						}
						f.t.Fatal("some work has starved")
					}
				}
				for _, id := range jobs {
					for _, run := range f.runs(id) {
						if run.Attempt > 5 {
							f.t.Fatalf("a task has been preempted over and over: %+v", run)
						}
					}
				}

				// With work that never ends and never changes, preemption comes to rest.
				f.do(func(tx *control.Tx) error { _, err := job.Cancel(tx, admin, "flood"); return err })
				for _, queue := range queues {
					f.run("", queue, "preemptible", 20, 1000*time.Hour, cores(r.IntN(4)), gpus(r.IntN(3)), retried)
					f.pass(10 * time.Second)
				}
				f.pass(2 * time.Minute)
				before := len(f.events("run.preempted"))
				if f.pass(5 * time.Minute); len(f.events("run.preempted")) != before {
					f.t.Errorf("preemption goes on: %+v", f.events("run.preempted")[before:])
				}
			})
		})
	}
}
