package model

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

// A cluster is a model of a Kubernetes cluster's agent, whose scheduler likes its first node best.
type cluster struct {
	*site
	name, id string
	role     fleet.ClusterRole
	members  []string
	link     *session
	pending  []link.Assignment
	cordons  []fleet.Cordon
}

func (s *site) joinCluster(name string, role fleet.ClusterRole, members ...string) *cluster {
	c := &cluster{site: s, name: name, role: role, members: members}
	s.do(func(tx *control.Tx) (err error) { c.id, err = tx.Enrol(name, name, ""); return err })
	c.connect()
	return c
}

func (c *cluster) Send(m link.FromServer) {
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	if c.pending = append(c.pending, m.Orders.Start...); m.Orders.Cluster != nil {
		c.cordons = m.Orders.Cluster.Cordons
	}
	select {
	case c.ordered <- struct{}{}:
	default:
	}
}

func (*cluster) Close() {}

func (c *cluster) connect() {
	c.link, c.pending = &session{}, nil
	report := link.Report{Facts: fleet.Facts{Role: c.role, Namespaces: "jobs"}, Keepers: []link.Keeper{{ID: "journal", Current: true}}}
	for _, name := range c.members {
		report.Members = append(report.Members, fleet.Member{Name: name, Pods: 10, Capacity: fleet.Resources{CPU: fleet.Core, Memory: fleet.GiB}})
	}
	c.do(func(tx *control.Tx) error { return tx.Report(c.id, c, report) })
}

// finish runs a job's pods until it has ended.
func (c *cluster) finish(id string, on func(member, run string) fleet.Outcome) job.Job {
	c.t.Helper()
	for deadline := time.After(time.Minute); ; {
		c.link.mu.Lock()
		pods := c.pending
		c.pending = nil
		c.link.mu.Unlock()
		for _, a := range pods {
			i := slices.IndexFunc(c.members, func(m string) bool { return !slices.Contains(a.Launch.Pod.Exclude, m) })
			if i < 0 {
				c.t.Fatalf("a pod may go nowhere: %v", a.Launch.Pod.Exclude)
			}
			o := on(c.members[i], a.Run)
			o.Run, o.Pod, o.Member = a.Run, "jobs/"+a.Run, c.members[i]
			c.do(func(tx *control.Tx) error { return tx.Record(c.id, []fleet.Outcome{o}) })
		}
		if j := c.job(id); j.State.Ended() {
			return j
		} else if len(pods) > 0 {
			continue
		}
		select {
		case <-c.ordered:
		case <-time.After(10 * time.Millisecond): // a job may end with no order
		case <-deadline:
			c.t.Fatalf("it has not ended: %+v", c.runs(id))
		}
	}
}

func (s *site) settings(text string) {
	settings, err := config.ParseSite("site", []byte(text))
	if err != nil {
		s.t.Fatal(err)
	}
	s.do(func(tx *control.Tx) error { tx.Configure(settings, []byte(text), "site", ""); return nil })
}

func podJob(array int) job.Spec {
	return job.Spec{Pod: &job.Pod{Image: "i"}, Array: array, Queue: job.DefaultQueue}
}

func TestABlackHoleInAClusterIsExcluded(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		s.settings("kubernetes: {cordon: true}")
		c := s.joinCluster("prod", fleet.Executor, "bad", "n2", "n3")
		failures := 0
		j := c.finish(s.submitAsIs(podJob(60)), func(member, run string) fleet.Outcome {
			if member != "bad" {
				time.Sleep(5 * time.Millisecond) // the work takes a while, and failing takes none
				return exited(run, 0)
			}
			failures++
			return exited(run, 1)
		})
		if j.State != fleet.Succeeded || failures > 12 {
			t.Errorf("the job %s, after %d failed runs", j.State, failures)
		}
		s.do(func(tx *control.Tx) error { _, err := tx.MarkDown("n3", "admin", "its fan", false); return err })
		_ = s.stop()
		s.start()
		c.connect()
		if !slices.ContainsFunc(c.cordons, func(c fleet.Cordon) bool { return c.Member == "n3" && c.Reason == "its fan" }) {
			t.Errorf("after a restart the cordons are %+v", c.cordons)
		}
	})
}

func TestASecondOpinionThatCannotBeHad(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	c := s.joinCluster("prod", fleet.Executor, "gpu", "plain")
	spec := podJob(1)
	spec.Retry = true
	j := c.finish(s.submitAsIs(spec), func(member, run string) fleet.Outcome {
		if member == "gpu" {
			return exited(run, 1)
		}
		return fleet.Outcome{Failed: true, Returned: fleet.NoRoom, Evidence: fleet.Evidence{Message: "Unable to start pod."}}
	})
	if runs := s.runs(j.ID); j.Category != "nonzero_exit" || len(runs) != 2 {
		t.Errorf("the job failed as %s/%s, with the runs %+v", j.Category, j.Subcategory, runs)
	}
}

func TestAControlPlaneIsNoWitness(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	c := s.joinCluster("prod", fleet.Executor, "worker")
	s.do(func(tx *control.Tx) error {
		return tx.Heard(c.id, link.ClusterNews{Members: []fleet.Member{{Name: "plane", Pods: 10, ControlPlane: true}}})
	})
	j := c.finish(s.submitAsIs(podJob(1)), func(_, run string) fleet.Outcome { return exited(run, 1) })
	if runs := s.runs(j.ID); len(runs) != 1 {
		t.Errorf("the runs are %+v", runs)
	}
	s.do(func(tx *control.Tx) error {
		if n, _ := tx.Node("worker"); !strings.Contains(tx.Brake(n), "last working node") {
			t.Errorf("the brake says %q", tx.Brake(n))
		}
		return nil
	})
}

func TestPodsThatDoNotStart(t *testing.T) {
	for _, tt := range []struct {
		name     string
		members  int
		returned fleet.Return
		failFast bool
		runs     int
		want     string
	}{
		{"it starts at last", 3, fleet.Unstarted, false, 3, ""},
		{"a full cluster costs nothing", 1, fleet.NoRoom, false, 7, ""},
		{"maxRetries", 6, fleet.Unstarted, false, 4, "kubernetes.maxRetries"},
		{"every node", 2, fleet.Unstarted, false, 2, "every node"},
		{"a pod that is withdrawn has not been tried", 2, fleet.Withdrawn, true, 7, ""},
		{"fail-fast", 3, fleet.Unstarted, true, 1, "a second time"},
	} {
		s := newSite(t, storetest.Migrated(t))
		s.settings("blame: {mode: observe}")
		c, spec, runs := s.joinCluster("prod", fleet.Executor, strings.Fields("a b c d e f")[:tt.members]...), podJob(1), 0
		spec.NoRetry = tt.failFast
		j := c.finish(s.submitAsIs(spec), func(_, run string) fleet.Outcome {
			if runs++; tt.want == "" && runs == tt.runs {
				return exited(run, 0)
			}
			return fleet.Outcome{Failed: true, Returned: tt.returned, Evidence: fleet.Evidence{Message: "Unable to start pod."}}
		})
		if exceeded := j.Subcategory == string(fleet.MaxRunsExceeded); runs != tt.runs || exceeded != (tt.want != "") || !strings.Contains(j.Message, tt.want) {
			t.Errorf("%s: %d runs, and it %s: %s %s", tt.name, runs, j.State, j.Subcategory, j.Message)
		}
	}
}

func TestWhichClusterTakesAPod(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	machine, guard := s.join("machine", 1), s.joinCluster("watched", fleet.Guard, "n1")
	east, west := s.joinCluster("east", fleet.Executor, "n1"), s.joinCluster("west", fleet.Executor, "n1")
	named := podJob(3)
	named.Pod.Cluster = "west"
	id := s.submitAsIs(named)
	if j := west.finish(id, func(_, run string) fleet.Outcome { return exited(run, 0) }); j.State != fleet.Succeeded || s.runs(id)[0].Node != "n1.west" {
		t.Errorf("%+v", s.runs(id))
	}
	if len(east.pending)+len(guard.pending)+machine.drain() > 0 {
		t.Error("another was given one of its pods")
	}

	large := podJob(1)
	large.Request.Memory = 2 * fleet.GiB
	if j := s.job(s.submitAsIs(large)); j.Subcategory != string(fleet.JobRejected) {
		t.Errorf("a pod that fits no node: %+v", j)
	}

	id = s.submitAsIs(named)
	s.do(func(tx *control.Tx) error {
		live := []link.LiveRun{{Run: west.pending[0].Run, Pod: "jobs/p", Member: "n1"}}
		if err := tx.Changed(west.id, live); err != nil {
			return err
		}
		return tx.Heard(west.id, link.ClusterNews{Members: []fleet.Member{{Name: "n1", Gone: true}}})
	})
	s.do(func(tx *control.Tx) error { return tx.RemoveNode("west", "admin", true) })
	if run := s.runs(id)[0]; run.Label.Subcategory != string(fleet.ExternallyDeleted) {
		t.Errorf("a run whose node and cluster have gone: %+v", run)
	}
}

func TestAGuardsSightings(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		c := s.joinCluster("prod", fleet.Guard, "bad", "n2", "n3", "n4")
		var all []fleet.Sighting
		for i := range 60 {
			member, name, code := c.members[i%4], fmt.Sprint("shop/Job/w", i/4%5), 0
			if member == "bad" || name == "shop/Job/w0" {
				code = 1
			}
			all = append(all, fleet.Sighting{ID: fmt.Sprintf("%016x", i), Pod: fmt.Sprint("shop/p", i), Workload: name, Member: member, Outcome: exited("", code)})
		}
		for range 2 {
			for _, sighting := range all {
				s.do(func(tx *control.Tx) error { return workload.Record(tx, c.id, []fleet.Sighting{sighting}) })
			}
		}
		if down := s.events("node.down"); len(down) != 1 || down[0].Node != "bad" || c.cordons != nil {
			t.Errorf("held: %+v; cordoned, although the site does not allow it: %+v", down, c.cordons)
		}
		list := func(r store.Reader) (string, error) { all, err := workload.List(r, 2); return fmt.Sprint(all), err }
		if got, want := read(s, list), "[{shop/Job/w0 prod 0 12 4 nonzero_exit } {shop/Job/w1 prod 9 3 1 nonzero_exit }]"; got != want {
			t.Errorf("%s, want %s", got, want)
		}
		s.do(func(tx *control.Tx) error { workload.Prune(tx.SQL, tx.Now.AddDate(0, 0, 1), 100); return nil })
		if got := read(s, list); got != "[]" {
			t.Errorf("left after its retention: %s", got)
		}
	})
}
