package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/holds"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

func (a *agent) outcome(run string) (o fleet.Outcome, ended bool) {
	outcomes := a.current().Outcomes
	if i := slices.IndexFunc(outcomes, func(o fleet.Outcome) bool { return o.Run == run }); i >= 0 {
		return outcomes[i], true
	}
	return o, false
}

func (a *agent) waits(run string) bool {
	return slices.ContainsFunc(a.waiting, func(w link.Assignment) bool { return w.Run == run })
}

func (a *agent) lineUp(start link.Assignment) {
	switch before, ended := a.outcome(start.Behind); {
	case ended && before.State() == fleet.Succeeded:
		a.begin(start)
	case a.has(start.Behind) || a.waits(start.Behind):
		a.waiting = append(a.waiting, start)
	default:
		a.giveUp(start.Run)
	}
}

func (a *agent) giveUp(run string) {
	a.waiting = slices.DeleteFunc(a.waiting, func(w link.Assignment) bool { return w.Run == run })
	a.end(fleet.Outcome{Run: run, Stopped: true, Recalled: true})
}

func (a *agent) passOn(o fleet.Outcome) {
	i := slices.IndexFunc(a.waiting, func(w link.Assignment) bool { return w.Behind == o.Run })
	if i >= 0 && o.State() == fleet.Succeeded {
		a.begin(a.waiting[i])
		a.waiting = slices.Delete(a.waiting, i, i+1)
	} else if i >= 0 {
		a.giveUp(a.waiting[i].Run)
	}
}

// joinAhead joins an agent that takes runs ahead.
func (s *site) joinAhead(name string, slots int) *agent {
	a := s.join(name, slots)
	a.ahead = true
	a.connect()
	return a
}

// warm has an agent finish runs until it has several waiting.
func (a *agent) warm() {
	for range 6 {
		a.obey()
		a.exit(0)
	}
	a.obey()
}

func array(tasks int) job.Spec { return job.Spec{Array: tasks, Command: []string{"true"}} }

func TestWhatIsAssignedAhead(t *testing.T) {
	other := func(spec job.Spec) func(*site, *agent) {
		return func(s *site, _ *agent) { s.submitAsIs(spec) }
	}
	for _, tt := range []struct {
		name   string
		change func(*job.Spec)
		beside func(*site, *agent)
		want   bool
	}{
		{name: "short tasks", want: true},
		{name: "tasks that may not be retried", change: func(s *job.Spec) { s.NoRetry = true }},
		{name: "long tasks", beside: func(_ *site, a *agent) { a.takes = time.Second }},
		{name: "on an older agent", beside: func(_ *site, a *agent) { a.ahead = false; a.connect() }},
		{name: "before a later job", beside: other(array(1)), want: true},
		{name: "beside another line that the node could serve", beside: other(job.Spec{Array: 1, Command: []string{"true"}, Priority: -1})},
		{name: "beside one that it could not", beside: other(job.Spec{Array: 1, Command: []string{"true"}, Pod: &job.Pod{Image: "any"}}), want: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, spec := newSite(t, storetest.Migrated(t)), array(100)
			a := s.joinAhead("a", 1)
			if tt.change != nil {
				tt.change(&spec)
			}
			id := s.submitAsIs(spec)
			if tt.beside != nil {
				tt.beside(s, a)
			}
			a.warm()
			counts := s.job(id).Tasks
			if (len(a.waiting) > 0) != tt.want || counts.Ahead != len(a.waiting) || counts.Running() != 1 || counts.Queued() != 93 || len(s.runs(id)) != 7 {
				t.Errorf("%d runs wait on the node, and the job has %+v", len(a.waiting), counts)
			}
		})
	}
}

func TestNothingGoesAheadOfWorkThatIsSecondInItsLine(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	a := s.joinAhead("a", 2)
	retried := array(1)
	retried.Retry = true
	s.submitAsIs(retried)
	s.submitAsIs(retried)
	b := s.join("b", 1)
	last := s.submitAsIs(retried)
	s.submitAsIs(array(500))
	a.obey()
	b.obey()
	// Of the three second opinions, one takes b, and the next waits for b, in front of the one that needs a.
	for _, live := range slices.Clone(a.current().Live) {
		a.end(exited(live.Run, 1))
	}
	a.warm()
	b.exit(1)
	for range 100 {
		a.obey()
		a.exit(0)
	}
	if j := s.job(last); j.State != fleet.Succeeded {
		t.Errorf("the job that needs a is %s, with the runs %+v", j.State, s.runs(last))
	}
}

func TestWhatBecomesOfRunsThatAreAhead(t *testing.T) {
	const tasks = 30
	for _, tt := range []struct {
		name              string
		befalls           func(s *site, a *agent, id string)
		succeeded, failed int
		again             bool // some have a second run
	}{
		{name: "the run before them fails", befalls: func(_ *site, a *agent, _ string) { a.exit(1) }, succeeded: tasks - 1, failed: 1},
		{name: "their node is held", succeeded: tasks, befalls: func(s *site, _ *agent, _ string) {
			s.do(func(tx *control.Tx) error { _, err := tx.MarkDown("a", "admin", "its fan", false); return err })
		}},
		{name: "the server restarts", succeeded: tasks, befalls: func(s *site, a *agent, _ string) { _ = s.stop(); s.start(); a.link = nil; a.connect() }},
		{name: "their job is cancelled", succeeded: 6, befalls: func(s *site, _ *agent, id string) {
			s.do(func(tx *control.Tx) error { _, err := job.Cancel(tx, admin, id); return err })
		}},
		{name: "their keeper dies", succeeded: tasks, again: true, befalls: func(_ *site, a *agent, _ string) { a.keepers = nil; a.newKeeper(); a.connect() }},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newSite(t, storetest.Migrated(t))
			a, id := s.joinAhead("a", 1), s.submitAsIs(array(tasks))
			a.warm()
			b, ahead := s.join("b", 1), slices.Clone(a.waiting)
			tt.befalls(s, a, id)
			for a.obey(); a.drain()+b.drain() > 0; {
				b.obey()
			}
			for _, w := range ahead {
				if s.starts[w.Run] > 0 {
					t.Errorf("task %d was started all the same", w.Origin.Task)
				}
			}
			if failures := s.events("run.failed"); len(failures) > 1 {
				t.Errorf("one run had the slot, and the failures are %v", failures)
			}
			j, again := s.job(id), slices.ContainsFunc(s.runs(id), func(r fleet.Run) bool { return r.Attempt > 1 })
			if len(ahead) == 0 || !j.State.Ended() || j.Tasks.Succeeded != tt.succeeded || j.Tasks.Failed != tt.failed || again != tt.again {
				t.Errorf("%d were ahead, and the job is %s with %+v", len(ahead), j.State, j.Tasks)
			}
		})
	}
}

// Whatever is lost or late, no node is overfilled, and a task starts again only as a new attempt after one that failed.
func TestPromisesHoldAhead(t *testing.T) {
	for seed := range uint64(4 * *moreSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, location string) { playAhead(newSite(t, location), rand.New(rand.NewPCG(seed, 1))) })
		})
	}
}

func playAhead(s *site, random *rand.Rand) {
	agents := []*agent{s.joinAhead("a", 1), s.joinAhead("b", 3)}
	jobs, waited := []string{s.submitAsIs(array(100)), s.submitAsIs(array(100))}, 0
	for range 600 {
		a := agents[random.IntN(len(agents))]
		a.slow = random.IntN(2) == 0
		switch roll := random.IntN(200); {
		case roll < 60:
			a.obey()
		case roll < 150 && len(a.current().Live) > 0:
			a.end(exited(a.current().Live[random.IntN(len(a.current().Live))].Run, random.IntN(50)/49))
		case roll < 175 && a.linked():
			a.tell()
		case roll < 180:
			a.connect()
		case roll < 186 && len(a.waiting) > 0:
			a.giveUp(a.waiting[random.IntN(len(a.waiting))].Run)
		case roll < 190 && a.linked():
			a.disconnect()
		case roll < 192:
			s.do(func(tx *control.Tx) error { _, err := tx.MarkDown(a.name, "admin", "its fan", false); return err })
			s.do(func(tx *control.Tx) error {
				_, err := tx.LiftHolds(a.name, "admin", holds.Choice{All: true})
				return err
			})
		case roll < 193:
			s.do(func(tx *control.Tx) error { _, err := job.Cancel(tx, admin, jobs[len(jobs)-2]); return err })
			jobs = append(jobs, s.submitAsIs(array(50)))
		case roll < 195:
			a.keepers = nil
			a.newKeeper()
			a.connect()
		case roll >= 197:
			_ = s.stop()
			s.start()
			agents[0].link, agents[1].link = nil, nil
		}
		if waited += len(a.waiting); len(a.current().Live) > a.slots {
			s.t.Fatalf("a node with %d slots has %+v", a.slots, a.current().Live)
		}
	}
	for _, a := range agents {
		a.slow = false
	}
	for range 3 { // a drain ends when its agent has nothing, and the other's may yet give it more
		for agents[0].drain()+agents[1].drain() > 0 {
			continue
		}
	}

	recorded := 0
	for _, id := range jobs {
		j, runs, succeeded := s.job(id), s.runs(id), 0
		for i, run := range runs {
			first := i == 0 || runs[i-1].Task != run.Task
			if n := s.starts[run.ID]; n > 1 || n == 0 && run.ExitCode != nil || first != (run.Attempt == 1) || !first && runs[i-1].State != fleet.Failed {
				s.t.Errorf("run %+v started %d times", run, n)
			}
			if recorded += s.starts[run.ID]; run.State == fleet.Succeeded {
				succeeded++
			}
		}
		if t := j.Tasks; t.Succeeded != succeeded || t.Succeeded+t.Failed+t.Cancelled != t.Total || t.Ahead != 0 {
			s.t.Errorf("job %+v has %d runs that succeeded", j, succeeded)
		}
	}
	if recorded != len(s.starts) || waited == 0 || len(s.events("run.unknown")) > 0 {
		s.t.Errorf("%d runs started, of which %d have records; runs were seen waiting %d times; %v", len(s.starts), recorded, waited, s.events("run.unknown"))
	}
}
