package model

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

func spoil(tx *control.Tx) error {
	tx.SQL.Exec(`INSERT INTO queues (name) VALUES ('default')`)
	return nil
}

// Whatever is lost or repeated, no run starts twice, no node is overfilled, and every job ends with its tasks accounted for.
func TestPromisesHoldUnderFaults(t *testing.T) {
	for seed := range uint64(6 * *moreSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, location string) { playFaults(newSite(t, location), rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func playFaults(s *site, random *rand.Rand) {
	agents := []*agent{s.join("a", 1), s.join("b", 3)}
	jobs := []string{s.submit(job.Spec{Array: 20})}
	for range 400 {
		a := agents[random.IntN(len(agents))]
		switch roll := random.IntN(100); {
		case roll < 30:
			a.obey()
		case roll < 60:
			a.exit(random.IntN(4) / 3)
		case roll < 75:
			a.connect()
		case roll < 81:
			jobs = append(jobs, s.submit(job.Spec{Array: 1 + random.IntN(6), Priority: random.IntN(2), Request: fleet.Resources{Memory: fleet.Bytes(random.IntN(3)) * 300 * fleet.MiB}}))
		case roll < 84:
			id := jobs[random.IntN(len(jobs))]
			s.do(func(tx *control.Tx) error { _, err := job.Cancel(tx, admin, id); return err })
		case roll < 92 && a.linked():
			a.disconnect()
			if len(a.current().Live) == 0 {
				a.newKeeper() // the old one retires
			}
		case roll < 95:
			a.keepers = a.keepers[:len(a.keepers)-1] // the keeper dies
			a.newKeeper()
			a.connect()
		case roll < 98:
			if err := s.writer.Do(s.t.Context(), spoil); err == nil {
				s.t.Fatal("a spoilt commit was acknowledged")
			}
			if s.do(func(*control.Tx) error { return nil }); s.writer.Trouble() != nil {
				s.t.Fatal("the writer has not noticed that the database works")
			}
		default:
			_ = s.stop()
			s.start()
			agents[0].link, agents[1].link = nil, nil
		}
		var used fleet.Resources
		for _, live := range a.current().Live {
			used = used.Add(live.Request)
		}
		if len(a.current().Live) > a.slots || used.Memory > fleet.GiB {
			s.t.Fatalf("a node with %d slots has %+v", a.slots, a.current().Live)
		}
	}
	for agents[0].drain()+agents[1].drain() > 0 {
		continue
	}

	for _, id := range jobs {
		j, states, tasks := s.job(id), make(map[fleet.State]int), make(map[int]int)
		for _, run := range s.runs(id) {
			states[run.State]++
			tasks[run.Task]++
			mustHaveStarted := run.ExitCode != nil
			if n := s.starts[run.ID]; n > 1 || n == 0 && mustHaveStarted || tasks[run.Task] > 1 {
				s.t.Errorf("run %+v started %d times", run, n)
			}
		}
		if t := j.Tasks; !j.State.Ended() || states[fleet.Running] > 0 || states[fleet.Succeeded] != t.Succeeded || states[fleet.Failed] != t.Failed || t.Succeeded+t.Failed+t.Cancelled != t.Total {
			s.t.Errorf("job %+v has the runs %v", j, states)
		}
	}
}

func TestWhatAReportSaysOfAnOpenRun(t *testing.T) {
	for _, tt := range []struct {
		name    string
		befalls func(*agent)
		want    fleet.State
		message string
	}{
		{"its order was lost", func(*agent) {}, fleet.Succeeded, ""},
		{"its keeper retired without it", (*agent).newKeeper, fleet.Succeeded, ""},
		{"its keeper died", func(a *agent) { a.keepers = nil; a.newKeeper() }, fleet.Failed, "keeper on node a died"},
		{"its node rebooted", func(a *agent) { a.keepers, a.boot = nil, "second"; a.newKeeper() }, fleet.Failed, "rebooted"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newSite(t, storetest.Migrated(t))
			a := s.join("a", 1)
			id := s.submit(job.Spec{Array: 1})
			a.disconnect()
			tt.befalls(a)
			a.drain()
			if runs := s.runs(id); len(runs) != 1 || runs[0].State != tt.want || !strings.Contains(runs[0].Message, tt.message) {
				t.Errorf("runs: %+v", runs)
			}
		})
	}
}

func TestAnUnknownRunKeepsItsResources(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	a := s.join("a", 1)
	a.current().Live = []link.LiveRun{{Run: "stranger"}}
	a.connect()
	id := s.submit(job.Spec{Array: 1})
	if a.obey(); len(a.current().Live) != 1 || s.job(id).State != fleet.Queued || len(s.events("run.unknown")) != 1 {
		t.Fatalf("the keeper has %+v, and the job is %s", a.current(), s.job(id).State)
	}
	if a.drain(); s.job(id).State != fleet.Succeeded {
		t.Errorf("the job is %s", s.job(id).State)
	}
}

func TestARemovedNodesRunsAreStoppedWhenItJoinsAgain(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	a := s.join("a", 1)
	s.submit(job.Spec{Array: 1})
	a.obey()
	a.disconnect()
	s.do(func(tx *control.Tx) error { return tx.RemoveNode("a", admin.Name, true) })
	s.do(func(tx *control.Tx) (err error) { a.id, err = tx.Enrol("a", "a", ""); return err })
	a.connect()
	if a.obey(); len(a.current().Live) > 0 {
		t.Errorf("the keeper still has %+v", a.current().Live)
	}
}

func TestABadCommandIsRefusedAlone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		submit := func(tx *control.Tx) error {
			_, err := job.Submit(tx, admin.Name, job.Spec{Array: 1, Queue: job.DefaultQueue})
			return err
		}
		gate := make(chan struct{})
		commands := []control.Command{
			func(*control.Tx) error { <-gate; return nil }, // so that the rest share a commit
			submit, spoil, submit,
			func(*control.Tx) error { panic("a bug") },
			func(tx *control.Tx) error { _ = submit(tx); return fleet.Refuse(fleet.Invalid, "too late") },
			submit,
		}
		results := make(chan bool, len(commands))
		for _, command := range commands {
			_ = s.writer.Post(t.Context(), command, func(err error) { results <- err == nil })
		}
		close(gate)
		for i, want := range []bool{true, true, false, true, false, false, true} {
			if got := <-results; got != want {
				t.Errorf("command %d succeeded: %v", i, got)
			}
		}
		if ran, told := s.join("a", 1).drain(), len(s.events("job.submitted")); ran != 3 || told != 3 {
			t.Errorf("%d jobs ran and %d were announced, want 3", ran, told)
		}
	})
}

func TestADeposedWriterStops(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		a := s.join("a", 1)
		a.obey()
		if _, err := storetest.Open(t, location).TakeTerm(); err != nil {
			t.Fatal(err)
		}
		err := s.writer.Do(t.Context(), func(tx *control.Tx) error {
			_, err := job.Submit(tx, admin.Name, job.Spec{Array: 1, Queue: job.DefaultQueue})
			return err
		})
		if err == nil || s.stop() == nil || len(a.link.inbox) > 0 || len(s.events("job.submitted")) > 0 {
			t.Errorf("the write gave %v, and the agent was sent %+v", err, a.link.inbox)
		}
	})
}

func TestOrderOfTheQueue(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	small, large := fleet.Resources{Memory: fleet.MiB}, fleet.Resources{Memory: 2 * fleet.GiB}
	for _, spec := range []job.Spec{{Name: "first"}, {Name: "fits nowhere", Request: large}, {Name: "second", Request: small}, {Name: "third"}, {Name: "urgent", Priority: 1}} {
		spec.Array = 2
		s.submit(spec)
	}
	a := s.join("a", 1)
	var order []string
	for a.obey(); len(a.current().Live) > 0; a.obey() {
		order = append(order, s.job(read(s, store.OpenRuns)[0].Work).Spec.Name)
		a.exit(0)
	}
	if want := []string{"urgent", "first", "second", "third"}; !slices.Equal(slices.Compact(order), want) {
		t.Errorf("jobs ran in the order %q", order)
	}
}

func TestJobQueries(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		a := s.join("a", 1)
		old, id := s.submit(job.Spec{Name: "nightly", Array: 1}), s.submit(job.Spec{Name: "nightly", Array: 4})
		for _, code := range []int{0, 0, 1, 139, 1} {
			a.obey()
			a.exit(code)
		}
		if s.job("nightly").ID != id || s.job(old[:10]).ID != old {
			t.Error("a name is not its newest job, or a prefix not its job")
		}
		s.do(func(tx *control.Tx) (err error) {
			tx.SQL.AddUser("other", tx.Now)
			for _, name := range []string{"nightly", fleet.ShortID(old), old[:6], "theirs"} {
				j, _ := job.Submit(tx, "other", job.Spec{Name: name, Array: 1, Queue: job.DefaultQueue})
				_, err = job.Cancel(tx, admin, j.ID)
			}
			return err
		})
		if s.job("nightly").ID != id || s.job(fleet.ShortID(old)).ID != old || s.job(old[:6]).ID != old || s.job("other/theirs").User != "other" {
			t.Error("another user's names hide one's own jobs, or cannot be found")
		}
		var refusal *fleet.Refusal
		if err := s.db.Read(t.Context(), func(r store.Reader) error { _, err := job.Find(r, admin.Name, "%"); return err }); !errors.As(err, &refusal) {
			t.Errorf("Find(%%) = %v", err)
		}
		failures := read(s, func(r store.Reader) ([]job.Failure, error) { return job.Failures(r, id, 10000) })
		if len(failures) != 2 || failures[0].Runs != 2 || failures[1].Task != 2 || !strings.Contains(failures[1].Message, "139") {
			t.Errorf("failures: %+v", failures)
		}

		var again job.Job
		s.do(func(tx *control.Tx) (err error) { again, err = job.Retry(tx, admin, id); return err })
		if first := s.runs(again.ID)[0]; again.Tasks.Total != 3 || first.Task != 1 || first.Attempt != 2 {
			t.Errorf("the retry %+v began with %+v", again, first)
		}
		list := func(f job.Filter) []job.Job {
			f.Limit = 10
			return read(s, func(r store.Reader) ([]job.Job, error) { jobs, _, err := job.List(r, f); return jobs, err })
		}
		if jobs := list(job.Filter{State: fleet.Failed, User: admin.Name, Cursor: again.Seq}); len(jobs) != 1 || jobs[0].ID != id {
			t.Errorf("failed jobs: %+v", jobs)
		}

		for more := true; more; {
			s.do(func(tx *control.Tx) (err error) { more, err = job.Prune(tx.SQL, tx.Now.Add(time.Hour), 2); return err })
		}
		if jobs := list(job.Filter{}); len(jobs) != 1 || jobs[0].ID != again.ID || len(s.runs(id)) > 0 {
			t.Errorf("after pruning: %+v", jobs)
		}
	})
}
