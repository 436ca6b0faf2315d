package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

var moreSeeds = flag.Int("seeds", 1, "multiply the number of seeds of each simulation")

// A world is a site in simulated time, whose runs take 0.05 to 0.2 s unless their command is a duration.
type world struct {
	*site
	seed   int
	random *rand.Rand
	agents []*agent
	jobs   []string // since the last finish

	fails        func(attempt) bool
	slowFailures bool // a failure takes as long as a success, rather than no time

	agenda  []happening // soonest first
	planned map[string]bool
	pending int // submissions on the agenda
}

type attempt struct{ node, command string }

type happening struct {
	at time.Time
	do func()
}

// simulate plays a scenario with so many seeds, and returns when all have ended.
func simulate(t *testing.T, seeds, nodes int, scenario func(*world)) {
	t.Run("seed", func(t *testing.T) {
		for seed := range seeds * *moreSeeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { t.Parallel(); play(t, seed, nodes, scenario) })
		}
	})
}

func play(t *testing.T, seed, nodes int, scenario func(*world)) {
	location := storetest.Migrated(t)
	synctest.Test(t, func(t *testing.T) { scenario(newWorld(t, location, seed, nodes)) })
}

func newWorld(t *testing.T, location string, seed, nodes int) *world {
	w := &world{site: newSite(t, location), seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 1)), fails: holes(), planned: make(map[string]bool)}
	for i := range nodes {
		w.join(fmt.Sprint("node", i+1), 1)
	}
	return w
}

func (w *world) join(name string, slots int) { w.agents = append(w.agents, w.site.join(name, slots)) }

func (w *world) configure(text string) {
	site, err := config.ParseSite("site.yaml", []byte(text))
	if err != nil {
		w.t.Fatal(err)
	}
	w.do(func(tx *control.Tx) error { tx.Configure(site, []byte(text), "site.yaml", ""); return nil })
}

func (w *world) after(d time.Duration, do func()) {
	at := time.Now().Add(d)
	i, _ := slices.BinarySearchFunc(w.agenda, at.Add(1), func(h happening, at time.Time) int { return h.at.Compare(at) })
	w.agenda = slices.Insert(w.agenda, i, happening{at, do})
}

// add submits a job after a while.
func (w *world) add(after time.Duration, spec job.Spec) {
	if spec.Array = max(spec.Array, 1); spec.Command == nil {
		spec.Command = []string{"work"}
	}
	w.pending++
	w.after(after, func() { w.pending--; w.jobs = append(w.jobs, w.submitAsIs(spec)) })
}

func (w *world) trickle(jobs int, gap time.Duration, spec func(int) job.Spec) {
	for i := range jobs {
		w.add(time.Duration(i)*gap, spec(i))
	}
}

func (w *world) restart() {
	_ = w.stop()
	w.start()
	for _, a := range w.agents {
		a.link = nil
		a.connect()
	}
}

// step has the agents obey, and then lets time pass until the next thing happens, or until the limit.
func (w *world) step(limit time.Time) {
	synctest.Wait()
	for _, a := range w.agents {
		for a.linked() && a.link.unread() > 0 {
			a.obey()
			synctest.Wait()
		}
		for _, live := range a.current().Live {
			if !w.planned[live.Run] {
				w.planned[live.Run] = true
				w.plan(a, live)
			}
		}
	}
	if len(w.agenda) > 0 && w.agenda[0].at.Before(limit) {
		limit = w.agenda[0].at
	}
	select {
	case <-w.ordered:
	case <-time.After(time.Until(limit)):
	}
	if len(w.agenda) > 0 && !w.agenda[0].at.After(time.Now()) {
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		next.do()
	}
}

func (w *world) plan(a *agent, live link.LiveRun) {
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(w.random.Int64N(int64(most-least)))
	}
	command := w.commands[live.Run]
	took, err := time.ParseDuration(command)
	if err != nil || took == 0 {
		took = between(50*time.Millisecond, 200*time.Millisecond)
	}
	code := 0
	if w.fails(attempt{a.name, command}) {
		if code = 1; !w.slowFailures {
			took = between(2*time.Millisecond, 8*time.Millisecond)
		}
	}
	w.after(took, func() {
		if slices.Contains(a.current().Live, live) {
			a.end(exited(live.Run, code))
		}
	})
}

func (w *world) runFor(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		w.step(end)
	}
	synctest.Wait()
}

// A result sums up the jobs of one stretch.
type result struct {
	failed, lost int // runs, and tasks
	again        int // runs that were not their task's first
	blamed       map[fleet.Blame]int
	ranOn        map[string]int
	down         string // the nodes that are, in order
	everDown     int
	took         time.Duration
}

// finish runs until every job has ended.
func (w *world) finish() result {
	start := time.Now()
	for done := 0; w.pending > 0 || done < len(w.jobs); {
		if len(w.agenda) == 0 && w.job(w.jobs[done]).State.Ended() {
			done++
		} else if w.step(time.Now().Add(time.Second)); time.Since(start) > 24*time.Hour {
			w.t.Fatalf("job %+v does not end", w.job(w.jobs[done]))
		}
	}
	r := result{blamed: make(map[fleet.Blame]int), ranOn: make(map[string]int), everDown: len(w.events("node.down")), took: time.Since(start)}
	for _, id := range w.jobs {
		r.lost += w.job(id).Tasks.Failed
		for _, run := range w.runs(id) {
			if run.Cause != "" {
				r.again++
			}
			if r.ranOn[run.Node]++; run.State == fleet.Failed {
				r.failed++
				r.blamed[run.Label.Blame]++
			}
		}
	}
	for _, a := range w.agents {
		if _, state := w.standing(a.name); state == fleet.NodeDown {
			r.down = strings.TrimSpace(r.down + " " + a.name)
		}
	}
	w.jobs = nil
	return r
}
