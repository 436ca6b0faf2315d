package service

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// A scene is a service whose seats have each had an instance, on n0, n1 and so on, for an hour.
type scene struct {
	*Service
	t     *testing.T
	nodes map[string]Condition
	lost  []*fleet.Run
}

func (c *scene) fleet() Fleet {
	return Fleet{Node: func(name string) Condition { return c.nodes[name] }, Room: func(place.Demand) bool { return true }, Lost: c.lost,
		Berth: func(place.Demand) (string, bool) { return "spare", true }}
}

func (c *scene) apply(roles string, at time.Time) {
	spec, problems := parse(c.t, roles)
	if problems != nil {
		c.t.Fatal(problems)
	}
	for i := range spec.Roles {
		spec.Roles[i].Digest = digest(spec.Roles[i].Program)
	}
	c.revise(spec, "", at)
}

func newScene(t *testing.T, roles string) *scene {
	c := &scene{Service: &Service{Goal: Run, Specs: make(map[int]*Spec), History: make(map[string]*History)}, t: t, nodes: make(map[string]Condition)}
	then := now.Add(-time.Hour)
	c.apply(roles, then)
	for _, role := range c.spec().Roles {
		for index := range role.Count {
			c.observe(c.assign(seatName(role.Name, index), &role, index, fmt.Sprint("n", len(c.Instances)), then), fleet.Status{Ready: true}, then)
		}
	}
	c.advance(c.fleet(), now)
	return c
}

func (c *scene) end(seat string, run fleet.Run) {
	i := c.instance(seat)
	run.ID, run.Node, run.State, run.Instance = seat, i.Node, fleet.Failed, &fleet.Instance{Role: i.Role, Index: i.Index}
	if c.ended(&run, now); run.Unsettled {
		c.lost = append(c.lost, &run)
	}
}

func TestReview(t *testing.T) {
	const pair = `[{name: db, command: [x], %s}, {name: web, count: 2, command: [x], after: [db]}]`
	lost := fleet.Run{Label: fleet.LeaseExpired.Label(), Unsettled: true}
	for _, tt := range []struct {
		name, keys string
		befalls    func(*scene)
		want       string
	}{
		{"all is as it should be", "", func(*scene) {}, ""},
		{"a replacement goes home", "", func(c *scene) { c.end("db/0", fleet.Run{}) }, "start db/0 on n0"},
		{"unless it may go anywhere", "placement: anywhere", func(c *scene) { c.end("db/0", fleet.Run{}) }, "start db/0"},
		{"or its node is lost", "", func(c *scene) { c.end("db/0", lost) }, "start db/0"},
		{"a strict one waits even then", "placement: strict", func(c *scene) { c.end("db/0", lost) }, "start db/0 on n0"},
		{"a lost singleton is not replaced", "singleton: true", func(c *scene) { c.end("db/0", lost) }, "wait db/0"},
		{"a role waits for the one before", "", func(c *scene) { c.end("db/0", fleet.Run{}); c.end("web/1", fleet.Run{}) }, "start db/0 on n0, wait web/1"},
		{"the highest index is released", "", func(c *scene) { c.spec().Roles[1].Count = 1 }, "release web/1"},
		{"a hold moves nothing", "", func(c *scene) { c.nodes["n0"] = Condition{Down: true} }, ""},
		{"nor does silence", "", func(c *scene) { c.nodes["n0"] = Condition{Silent: true} }, ""},
		{"a drain starts the new one first", "", func(c *scene) { c.nodes["n0"] = Condition{Draining: true} }, "start db/0"},
		{"but for a singleton", "singleton: true", func(c *scene) { c.nodes["n0"] = Condition{Draining: true} }, "release db/0"},
		{"a stop begins with those that started last", "", func(c *scene) { c.Goal = Stop; c.doom("stop") }, "release web/0, release web/1"},
		{"and waits for no silent node", "", func(c *scene) {
			c.Goal, c.nodes["n1"], c.nodes["n2"] = Stop, Condition{Silent: true}, Condition{Silent: true}
			c.doom("stop")
		}, "release db/0, release web/0, release web/1"},
		{"a restart starts nothing until all have stopped", "onFailure: restart-service", func(c *scene) { c.end("db/0", fleet.Run{}) }, "release web/0, release web/1, wait db/0"},
		{"an update takes the roles in order", "", func(c *scene) {
			c.apply(`[{name: db, command: [y]}, {name: web, count: 2, command: [y], after: [db]}]`, now)
		}, "release db/0"},
		{"and spares the minimum", "", func(c *scene) {
			c.apply(`[{name: db, command: [x]}, {name: web, count: 2, command: [y]}]`, now)
			c.nodes["n1"] = Condition{Silent: true}
		}, "wait web/1"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := newScene(t, fmt.Sprintf(pair, tt.keys))
			tt.befalls(c)
			before := digest(c.Service)
			plan := Review(c.Service, c.fleet(), now)
			var got []string
			for _, r := range plan.Release {
				got = append(got, "release "+r.name())
			}
			for _, s := range plan.Start {
				got = append(got, strings.TrimSuffix("start "+seatName(s.Role, s.Index)+" on "+s.Demand.On, " on "))
			}
			for _, w := range plan.Wait {
				got = append(got, "wait "+seatName(w.Role, w.Index))
			}
			if strings.Join(got, ", ") != tt.want || digest(c.Service) != before {
				t.Errorf("got %q, want %q and no change", got, tt.want)
			}
		})
	}
}

func TestEndingOf(t *testing.T) {
	failed := func(lived time.Duration, ready bool) fleet.Run {
		return fleet.Run{State: fleet.Failed, Started: now, Ended: now.Add(lived), Last: &fleet.Status{Ready: ready}}
	}
	with := func(run fleet.Run, change func(*fleet.Run)) fleet.Run { change(&run); return run }
	for _, tt := range []struct {
		name    string
		run     fleet.Run
		checked bool
		want    ending
	}{
		{"it could not be started", fleet.Run{State: fleet.Failed, Label: fleet.JobCreationFailed.Label()}, false, startFailure},
		{"it exited at once", failed(time.Second, true), false, startFailure},
		{"it exited later, while the server was away", failed(time.Hour, true), false, runningFailure},
		{"it was never ready", failed(time.Hour, false), true, startFailure},
		{"it was ready, however briefly", failed(time.Second, true), true, runningFailure},
		{"someone killed it", with(failed(0, true), func(r *fleet.Run) { r.Signal, r.Reason = "SIGKILL", fleet.ReasonError }), false, runningFailure},
		{"the kernel did", with(failed(0, true), func(r *fleet.Run) { r.Signal, r.Reason = "SIGKILL", fleet.ReasonOOMKilled }), false, startFailure},
		{"its check did", with(failed(time.Hour, false), func(r *fleet.Run) { r.Signal, r.Reason = "SIGTERM", fleet.ReasonNotReady }), true, startFailure},
		{"it was preempted at once", with(failed(0, false), func(r *fleet.Run) { r.Label.Category = fleet.CategoryPreemption }), true, taken},
		{"its node rebooted", fleet.Run{State: fleet.Failed, Label: fleet.PodMissing.Label()}, false, taken},
	} {
		role := &Role{Limits: Limits{StartWindow: 2 * time.Second}}
		if tt.checked {
			role.Readiness = &fleet.Check{}
		}
		if got := endingOf(&tt.run, &Instance{}, role); got != tt.want {
			t.Errorf("%s: got %d, want %d", tt.name, got, tt.want)
		}
	}
}
