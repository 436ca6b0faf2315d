package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/service"
)

const grace = 5 * time.Minute

// Whatever befalls it, a service comes to have what is wanted. A singleton is never alive twice, and a strict instance never leaves its data.
func TestServicesConverge(t *testing.T) {
	inTown(t, 40, 5, 4, func(c *town) {
		for _, a := range c.agents { // eleven slots are only just enough
			a.slots = 2 + c.seed%3
			if a == c.agents[0] {
				a.slots++
			}
			a.connect()
		}
		counts := map[string]int{"db": 1, "lead": 1, "web": 3, "edge": 2}
		version, bad := 0, ""
		apply := func() {
			c.apply(fmt.Sprintf(`[
				{name: db, count: %d, command: [serve], placement: strict, singleton: true, onFailure: restart-service, readiness: {command: [ok]}},
				{name: lead, count: %d, command: [serve, v%d], singleton: true, onFailure: reconfigure},
				{name: web, count: %d, command: [%s, v%[3]d], after: [db], readiness: {command: [ok]}, update: {minReady: %[6]d}},
				{name: edge, count: %d, command: [serve, v%[3]d], placement: spread, after: [web]}]`,
				counts["db"], counts["lead"], version, counts["web"], cmp.Or(bad, "serve"), c.random.IntN(counts["web"]+1), counts["edge"]))
		}
		var data *agent
		c.began = func(p *process) {
			for _, other := range c.alive {
				if other.role == p.role && (p.role == "db" || p.role == "lead" || p.role == "edge" && other.on == p.on) {
					c.t.Errorf("%s starts on %s while %s is alive on %s", p.seat, p.on.name, other.seat, other.on.name)
				}
			}
			if p.role == "db" {
				if data != nil && data != p.on {
					c.t.Errorf("db went from %s to %s", data.name, p.on.name)
				}
				data = p.on
			}
		}
		apply()
		for range 150 {
			a := c.agents[c.random.IntN(len(c.agents))]
			switch roll := c.random.IntN(100); {
			case roll < 20 && len(c.alive) > 0:
				c.exit(c.processes()[c.random.IntN(len(c.alive))], 1)
			case roll < 30:
				c.partition(a)
			case roll < 50:
				c.heal(a)
			case roll < 54:
				c.reboot(a)
			case roll < 62:
				c.restart()
			case roll < 64:
				_ = c.writer.Do(c.t.Context(), spoil)
			case roll < 73:
				role := []string{"db", "lead", "web", "edge"}[c.random.IntN(4)]
				counts[role] = min(c.random.IntN(5), map[string]int{"db": 1, "lead": 1, "web": 4, "edge": 4}[role])
				c.scale(role, counts[role])
			case roll < 79:
				version, bad = version+1, []string{"", "", "crash", "late", "hang"}[c.random.IntN(5)]
				apply()
			case roll < 81:
				c.command(service.Freeze)
			case roll < 86:
				c.command(service.Thaw)
			case roll < 88:
				c.command(service.Restart)
			case roll < 92:
				c.hold(a, roll%2 == 0)
			case roll < 98:
				c.bringUp(a)
			default:
				c.fails = holes(a.name)
			}
			c.runFor([]time.Duration{0, 20 * time.Millisecond, time.Second, 10 * time.Second, 2 * grace}[c.random.IntN(5)])
		}

		c.fails = holes()
		for _, a := range c.agents {
			c.heal(a)
			c.bringUp(a)
		}
		if s := c.show(); s.State == api.ServiceStopped || s.Activity == api.ActivityStopping {
			c.command(service.Thaw)
		}
		// A broken program with no sound one to go back to is for its owner to mend.
		if c.runFor(time.Hour); c.show().Roles[2].Command[0] != "serve" {
			bad = ""
			apply()
			c.runFor(time.Hour)
		}
		s, total := c.show(), 0
		for _, role := range s.Roles {
			if total += role.Count; c.ready(role.Name) != role.Count || len(role.Instances) != role.Count {
				c.t.Errorf("role %s wants %d, shows %d and has %d ready", role.Name, role.Count, len(role.Instances), c.ready(role.Name))
			}
			if role.Count != counts[role.Name] && s.RolledBack == "" {
				c.t.Errorf("role %s has the count %d, and was given %d", role.Name, role.Count, counts[role.Name])
			}
		}
		if !s.Steady || len(c.alive) != total {
			c.t.Errorf("alive: %s; the service is %s (%s): %s", c.where(), s.State, s.Activity, s.Message)
		}
	})
}

// Each of these is a flaw of Slider's.
func TestFlawsThatWeDoNotShare(t *testing.T) {
	flaw := func(name string, nodes int, scenario func(*town)) {
		t.Run(name, func(t *testing.T) { inTown(t, 1, nodes, 4, scenario) })
	}
	fail := func(c *town, times int) {
		for range times {
			c.exit(c.in("a/0"), 1)
			c.runFor(15 * time.Second)
		}
	}
	flaw("1 failures are forgotten at a restart", 2, func(c *town) {
		c.fails = holes("node1")
		c.up(`[{name: a, command: [serve]}]`)
		fail(c, 3)
		before := c.show().Roles[0]
		c.restart()
		if after := c.show().Roles[0]; after.Failures != before.Failures || after.Failures.Running < 2.5 || after.NodeFailures["node1"].Start < 0.5 {
			c.t.Errorf("before: %+v\nafter: %+v", before, after)
		}
		c.runFor(5 * time.Second)
		c.scale("a", 2)
		c.expect(time.Second, "a/0@node2 a/1@node2") // node1 is still shunned
	})
	flaw("2 an early preemption counts against the node", 2, func(c *town) {
		c.apply(`[{name: a, command: [serve], readiness: {command: [ok]}}]`)
		for range 10 {
			c.runFor(time.Millisecond)
			p := c.in("a/0")
			delete(c.alive, p.run)
			p.on.end(fleet.Outcome{Run: p.run, Stopped: true}) // stopped, and not by its service
			c.runFor(time.Millisecond)
			c.reboot(c.in("a/0").on)
		}
		c.expect(time.Second, "a/0@node1")
		if role := c.show().Roles[0]; role.Failures != (api.FailureCounts{}) || len(role.NodeFailures) > 0 {
			c.t.Errorf("role: %+v", role)
		}
	})
	flaw("3 an unlimited threshold bars every node", 2, func(c *town) {
		c.up(`[{name: a, command: [serve], failures: {threshold: 0, nodeThreshold: 0, backOff: 10ms}}]`)
		fail(c, 10)
		c.expect(0, "a/0@node1")
	})
	flaw("4 one bad workload bars good nodes", 3, func(c *town) {
		c.apply(`[{name: bad, count: 3, command: [crash]}, {name: good, count: 0, command: [serve]}]`)
		c.runFor(time.Minute)
		c.says("role bad has failed too often")
		c.scale("good", 3)
		c.runFor(time.Second)
		if !slices.ContainsFunc(c.processes(), func(p *process) bool { return p.on != c.in("good/0").on && p.on != c.in("good/1").on }) {
			c.t.Errorf("not every node is used: %s", c.where())
		}
		c.runFor(24 * time.Hour)
		if downs := c.events("node.down"); len(downs) > 0 || c.ready("good") != 3 {
			c.t.Errorf("alive: %s; holds: %+v", c.where(), downs)
		}
	})
	flaw("5 strict placement asks for a barred node for ever", 2, func(c *town) {
		c.up(`[{name: a, command: [serve], placement: strict}]`)
		fail(c, 4)
		c.expect(0, "a/0@node1") // past the node's threshold, which bars nothing
		c.hold(c.agents[0], false)
		fail(c, 1)
		c.expect(time.Hour, "")
		c.says("node1 is down. It is strict, and its data is on node1. To start it elsewhere on an empty folder, run: ostler service release app a 0")
		if err := c.release(admin, "a"); err != nil {
			c.t.Fatal(err)
		}
		c.expect(time.Second, "a/0@node2")
	})
	flaw("6 a restart changes which instances are released", 3, func(c *town) {
		c.up(`[{name: a, count: 3, command: [serve]}]`)
		fail(c, 1) // the lowest index is now the newest
		before := c.show().Roles[0].Instances
		c.restart()
		c.runFor(5 * time.Second)
		if after := c.show().Roles[0].Instances; !slices.EqualFunc(before, after, func(a, b api.Instance) bool { return a.AssignedAt.Equal(b.AssignedAt) }) {
			c.t.Errorf("before: %+v\nafter: %+v", before, after)
		}
		c.scale("a", 2)
		c.expect(2*time.Second, "a/0@node1 a/1@node2")
	})
	flaw("7 a scaling that was not stored takes effect", 3, func(c *town) {
		c.up(`[{name: a, command: [serve]}]`)
		err := c.writer.Do(c.t.Context(), func(tx *control.Tx) error {
			_, _ = service.Scale(tx, admin, "app", "a", api.Scale{Count: 3})
			return spoil(tx)
		})
		for _, a := range c.agents {
			a.connect()
		}
		if c.expect(time.Minute, "a/0@node1"); err == nil {
			c.t.Error("it was acknowledged")
		}
		c.scale("a", 2)
		c.restart()
		c.expect(time.Minute, "a/0@node1 a/1@node2")
	})
	flaw("8 failures that straddle a reset pass", 1, func(c *town) {
		c.up(`[{name: a, command: [serve]}]`)
		for _, lull := range []time.Duration{6*time.Hour - 100*time.Second, 3 * time.Hour, 20*time.Hour + 7*time.Minute} {
			c.runFor(lull)
			fail(c, 5)
			c.expect(0, "a/0@node1")
			fail(c, 1)
			c.says("role a has failed too often")
		}
		// Failures that are spread out never add up.
		for range 30 {
			c.runFor(30 * time.Minute)
			fail(c, 1)
		}
		if paused := c.events("role.paused"); len(paused) != 3 {
			c.t.Errorf("paused %d times", len(paused))
		}
	})
}

func TestRoleHistory(t *testing.T) {
	for name, scenario := range map[string]func(*town){
		"a replacement waits for its node, and then goes anywhere": func(c *town) {
			c.up(`[{name: a, command: [serve]}]`)
			c.hold(c.agents[0], false)
			c.expect(time.Hour, "a/0@node1") // a hold alone moves nothing
			c.exit(c.in("a/0"), 1)
			c.expect(19*time.Second, "")
			c.says("Its data is on node1")
			c.expect(2*time.Second, "a/0@node2")
		},
		"anywhere does not wait": func(c *town) {
			c.up(`[{name: a, command: [serve], placement: anywhere}]`)
			c.hold(c.agents[0], false)
			c.exit(c.in("a/0"), 1)
			c.expect(time.Second, "a/0@node2")
		},
		"it does not go back after a start failure": func(c *town) {
			c.up(`[{name: a, command: [serve]}]`)
			c.fails = holes("node1")
			c.exit(c.in("a/0"), 1)
			c.expect(5*time.Second, "a/0@node2")
			if f := c.show().Roles[0].NodeFailures["node1"]; f.Start < 0.9 || f.Start > 1 || f.Running < 0.9 || f.Running > 1 {
				c.t.Errorf("failures: %+v", f)
			}
		},
		"a mended program goes back to its data": func(c *town) {
			c.up(`[{name: a, command: [serve]}]`)
			c.fails = holes("node1", "node2", "node3")
			c.exit(c.in("a/0"), 1)
			c.expect(time.Minute, "")
			if runs := c.runs(c.show().ID); runs[len(runs)-1].Label.Blame != fleet.BlameJob {
				c.t.Errorf("what fails everywhere has the blame %q", runs[len(runs)-1].Label.Blame)
			}
			c.fails = holes()
			c.command(service.Thaw)
			c.expect(time.Second, "a/0@node1")
		},
		"it leaves a node on which it keeps failing": func(c *town) {
			c.up(`[{name: a, command: [serve]}]`)
			for range 4 {
				c.expect(10*time.Second, "a/0@node1")
				c.exit(c.in("a/0"), 1)
			}
			c.expect(10*time.Second, "a/0@node2")
		},
		"jobs do not take its place while it restarts": func(c *town) {
			c.up(`[{name: a, command: [serve], onFailure: restart-service, readiness: {command: [ok]}}, {name: b, count: 2, command: [serve], after: [a]}]`)
			c.submitAsIs(job.Spec{Array: 10, Command: []string{"1h"}})
			c.exit(c.in("a/0"), 1)
			c.expect(10*time.Second, "a/0@node1 b/0@node2 b/1@node3")
		},
		"nor does a sibling that has failed to start": func(c *town) {
			c.hold(c.agents[2], false)
			c.up(`[{name: a, command: [serve], readiness: {command: [ok]}}, {name: b, command: [serve], placement: strict, after: [a]}]`)
			c.fails = holes("node1")
			c.command(service.Restart)
			c.runFor(4 * time.Second)
			c.fails = holes()
			c.expect(time.Minute, "a/0@node1 b/0@node2")
		},
		"unless it has nowhere else": func(c *town) {
			c.up(`[{name: a, command: [serve], onFailure: restart-service}, {name: b, count: 2, command: [serve], after: [a]}]`)
			c.hold(c.agents[0], false)
			c.exit(c.in("a/0"), 1)
			if c.runFor(time.Minute); c.ready("a") != 1 || c.ready("b") != 1 {
				c.t.Errorf("alive: %s", c.where())
			}
		},
		"spread never doubles up": func(c *town) {
			for _, a := range c.agents {
				a.slots = 4
				a.connect()
			}
			c.apply(`[{name: a, count: 4, command: [serve], placement: spread}]`)
			c.expect(time.Minute, "a/0@node1 a/1@node2 a/2@node3")
			c.says("a/3 waits: node1, node2 and node3 have an instance of the role")
		},
	} {
		t.Run(name, func(t *testing.T) { inTown(t, 1, 3, 1, scenario) })
	}
}

func TestLostNodes(t *testing.T) {
	const singleton = `[{name: a, command: [serve], singleton: true}]`
	lose := func(c *town, roles string) {
		c.up(roles)
		c.partition(c.agents[0])
		c.expect(time.Hour, "a/0@node1")
	}
	for name, scenario := range map[string]func(*town){
		"the instance is replaced after the grace period, and the surplus stopped": func(c *town) {
			c.up(`[{name: a, command: [serve]}]`)
			c.partition(c.agents[0])
			c.expect(grace-time.Second, "a/0@node1")
			c.expect(2*time.Second, "a/0@node1 a/0@node2")
			c.heal(c.agents[0])
			if c.expect(2*time.Second, "a/0@node2"); len(c.show().Roles[0].NodeFailures) > 0 {
				c.t.Error("a lost node counted against the role")
			}
		},
		"a restart gives agents the whole grace period again": func(c *town) {
			c.up(`[{name: a, command: [serve]}]`)
			c.partition(c.agents[0])
			c.runFor(grace - time.Second)
			c.restart()
			c.expect(grace-time.Second, "a/0@node1")
		},
		"a singleton waits for its node's word": func(c *town) {
			lose(c, singleton)
			c.restart()
			c.expect(time.Hour, "a/0@node1")
			c.says("may still be alive on node1")
			old := c.in("a/0")
			c.heal(c.agents[0])
			if c.runFor(5 * time.Second); len(c.alive) != 1 || c.in("a/0") == old {
				c.t.Errorf("alive: %s", c.where())
			}
		},
		"or an admin's": func(c *town) {
			lose(c, singleton)
			if err := c.release(fleet.User{Name: admin.Name, Role: fleet.RoleUser}, "a"); err == nil || !strings.Contains(err.Error(), "only an admin") {
				c.t.Errorf("its owner's word gave %v", err)
			}
			if err := c.release(admin, "a"); err != nil {
				c.t.Fatal(err)
			}
			c.expect(time.Second, "a/0@node1 a/0@node2")
		},
		"as when they remove the node by force": func(c *town) {
			lose(c, singleton)
			if c.writer.Do(c.t.Context(), func(tx *control.Tx) error { return tx.RemoveNode("node1", admin.Name, false) }) == nil {
				c.t.Error("it needed no force")
			}
			c.do(func(tx *control.Tx) error { return tx.RemoveNode("node1", admin.Name, true) })
			c.expect(time.Second, "a/0@node1 a/0@node2")
		},
		"deleting it and applying it again does not get round that": func(c *town) {
			lose(c, singleton)
			c.command(service.Remove)
			c.runFor(time.Hour)
			c.says("may still be alive on node1")
			c.heal(c.agents[0])
			if c.expect(5*time.Second, ""); len(c.events("service.deleted")) != 1 {
				c.t.Error("it was not deleted")
			}
		},
		"a strict instance waits for its node": func(c *town) {
			lose(c, `[{name: a, command: [serve], placement: strict}]`)
			c.reboot(c.agents[0])
			c.heal(c.agents[0])
			c.expect(time.Second, "a/0@node1")
		},
	} {
		t.Run(name, func(t *testing.T) { inTown(t, 1, 2, 1, scenario) })
	}
}

func TestUpdates(t *testing.T) {
	for _, tt := range []struct {
		command, update string
		least           int
	}{
		{"better", "{}", 3}, {"better", "{batch: 2}", 2}, {"better", "{batch: 3, minReady: 3}", 3}, {"better", "{minReady: 4}", 4},
		{"crash", "{}", 3}, {"late", "{}", 3}, {"hang", "{}", 3}, {"late", "{batch: 2}", 2}, {"late", "{minReady: 4}", 4}, {"hang", "{minReady: 4}", 4},
	} {
		t.Run(tt.command+tt.update, func(t *testing.T) {
			inTown(t, 3, 5, 1, func(c *town) {
				const role = `[{name: a, count: 4, command: [%s], readiness: {command: [ok]}, update: %s}]`
				c.up(fmt.Sprintf(role, "serve", "{}"))
				before := c.where()
				c.apply(fmt.Sprintf(role, tt.command, tt.update))
				least := c.watch(c.upTo(8 * time.Second))
				c.restart()
				least = min(least, c.watch(time.Hour))
				want, s := "better", c.show()
				if tt.command != want {
					want = "serve"
				}
				if least != tt.least || c.where() != before || !s.Steady || (s.RolledBack != "") != (want == "serve") ||
					slices.ContainsFunc(c.processes(), func(p *process) bool { return p.command != want }) {
					c.t.Errorf("as few as %d were ready, want %d; alive: %s; %+v", least, tt.least, c.where(), s)
				}
			})
		})
	}
	t.Run("one that is stuck is rolled back", func(t *testing.T) {
		inTown(t, 1, 2, 1, func(c *town) {
			c.up(`[{name: a, count: 2, command: [serve]}]`)
			c.apply(`[{name: a, count: 2, command: [better], update: {minReady: 2}}]`) // there is no room for a stand-in
			if least := c.watch(time.Hour); least != 2 || !strings.Contains(c.show().RolledBack, "made no progress for 10m") {
				c.t.Errorf("%d were ready; %+v", least, c.show())
			}
		})
	})
	for name, scenario := range map[string]func(*town){
		"a renamed role stays until the new one is proven": func(c *town) {
			c.up(`[{name: a, count: 2, command: [serve]}]`)
			c.apply(`[{name: b, count: 2, command: [hang], readiness: {command: [ok]}}]`)
			if least := c.watch(time.Hour); least != 2 || c.show().RolledBack == "" {
				c.t.Errorf("%d were ready; %+v", least, c.show())
			}
			if c.up(`[{name: b, count: 2, command: [serve]}]`); c.ready("a") > 0 {
				c.t.Errorf("alive: %s", c.where())
			}
		},
		"a renamed singleton waits for the old one": func(c *town) {
			c.up(`[{name: a, command: [serve], singleton: true}]`)
			c.partition(c.agents[0])
			c.apply(`[{name: b, command: [serve], singleton: true}]`)
			c.expect(9*time.Minute, "a/0@node1")
			c.heal(c.agents[0])
			if c.runFor(time.Minute); c.ready("a") != 0 || c.ready("b") != 1 {
				c.t.Errorf("alive: %s", c.where())
			}
		},
		"a broken sibling does not cost a role its roll-back": func(c *town) {
			c.apply(`[{name: a, count: 2, command: [serve]}, {name: b, command: [crash]}]`)
			c.runFor(time.Minute)
			c.apply(`[{name: a, count: 2, command: [crash]}, {name: b, command: [crash]}]`)
			if c.runFor(time.Minute); c.ready("a") != 2 || c.show().RolledBack == "" {
				c.t.Errorf("alive: %s", c.where())
			}
		},
		"a failure policy holds during an update": func(c *town) {
			c.up(`[{name: a, command: [serve], onFailure: restart-service}, {name: b, command: [serve]}]`)
			b := c.in("b/0")
			c.apply(`[{name: a, command: [late], readiness: {command: [ok]}, onFailure: restart-service}, {name: b, command: [serve]}]`)
			if c.runFor(time.Minute); c.in("b/0") == b || c.in("a/0").command != "serve" {
				c.t.Error("it did not both roll back and restart")
			}
		},
	} {
		t.Run(name, func(t *testing.T) { inTown(t, 1, 4, 1, scenario) })
	}
	t.Run("only the roles that have changed are touched", func(t *testing.T) {
		inTown(t, 1, 3, 1, func(c *town) {
			c.up(`[{name: a, command: [serve]}, {name: b, command: [serve]}, {name: gone, command: [serve]}]`)
			a := c.in("a/0")
			c.up(`[{name: a, count: 2, command: [serve], onFailure: reconfigure}, {name: b, command: [better]}]`)
			if c.expect(0, "a/0@node1 a/1@node3 b/0@node2"); c.in("a/0") != a || c.in("b/0").command != "better" {
				c.t.Error("the wrong instances were replaced")
			}
		})
	})
}

func TestDrainingMovesInstances(t *testing.T) {
	for _, tt := range []struct {
		keys, then string
		least      int
	}{
		{"", "a/0@node2", 1},
		{"singleton: true", "a/0@node2", 0},
		{"onFailure: restart-service", "a/0@node2", 0},
		{"placement: strict", "a/0@node1", 1},
	} {
		t.Run(tt.keys, func(t *testing.T) {
			inTown(t, 1, 2, 1, func(c *town) {
				c.up(`[{name: a, command: [serve], readiness: {command: [ok]}, ` + tt.keys + `}]`)
				first := c.in("a/0")
				c.hold(c.agents[1], false)
				c.hold(c.agents[0], true)
				if c.runFor(time.Hour); c.in("a/0") != first {
					c.t.Error("it was stopped with nowhere to go")
				}
				c.bringUp(c.agents[1])
				if least := c.watch(time.Minute); least != tt.least {
					c.t.Errorf("as few as %d were ready, want %d", least, tt.least)
				}
				c.expect(0, tt.then)
			})
		})
	}
}

func TestADrainStopsNoSingletonThatHasNowhereToGo(t *testing.T) {
	inTown(t, 1, 1, 2, func(c *town) {
		c.up(`[{name: a, command: [serve], singleton: true}, {name: b, command: [serve], singleton: true}]`)
		c.settleIn(1)
		c.submitAsIs(job.Spec{Array: 5, Command: []string{"1h"}})
		c.hold(c.agents[0], true)
		c.expect(59*time.Minute, "a/0@node1 b/0@node1")
		c.says("it moves to node2 when a job there has ended")
		c.expect(2*time.Minute, "a/0@node2 b/0@node1")
		c.expect(time.Hour, "a/0@node2 b/0@node1")
	})
}

func TestAServiceMayEndRatherThanBePaused(t *testing.T) {
	inTown(t, 1, 2, 1, func(c *town) {
		c.apply(`[{name: a, command: [serve]}, {name: b, command: [crash]}], onThreshold: stop-service`)
		if c.expect(time.Hour, ""); c.show().State != api.ServiceFailed {
			c.t.Errorf("%+v", c.show())
		}
		c.says("role b has failed too often")
	})
}

// Instances share the ledger with jobs: they convict a node, and do not keep one from its probation.
func TestInstancesAndTheLedger(t *testing.T) {
	inTown(t, 5, 6, 8, func(c *town) {
		c.up(`[{name: a, count: 30, command: [serve], placement: strict, readiness: {command: [ok]}}]`)
		c.fails = holes("node1")
		for i := 0; len(c.events("node.down")) == 0; i++ {
			victim := slices.IndexFunc(c.processes(), func(p *process) bool { return p.on.name == "node1" })
			if i == 4 || victim < 0 {
				c.t.Fatal("a node on which no instance starts was not held")
			}
			c.exit(c.processes()[victim], 1)
			c.runFor(2 * time.Second)
			c.scale("a", 31+i)
			c.runFor(10 * time.Second)
		}
		if downs, role := c.events("node.down"), c.show().Roles[0]; downs[0].Node != "node1" || role.Failures.Start > 0.1 {
			c.t.Errorf("holds: %+v; the role's failures: %+v", downs, role.Failures)
		}
		c.fails = holes()
		c.runFor(time.Hour)
		c.add(0, job.Spec{Array: 400})
		c.finish()
		if _, state := c.standing("node1"); state != fleet.NodeUp || !c.show().Steady {
			c.t.Errorf("node1 is %s; %s", state, c.show().Message)
		}
	})
}

func TestServiceQueries(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		c := &town{world: &world{site: newSite(t, location)}}
		a := c.site.join("a", 1)
		a.lodge = func(link.Assignment) {}
		prune := func() {
			for more := true; more; {
				c.do(func(tx *control.Tx) error { more = service.Prune(tx.SQL, tx.Now.Add(time.Hour), 1); return nil })
			}
		}
		c.apply(`[{name: a, command: [serve]}]`)
		id := c.show().ID
		for range 2 {
			a.obey()
			c.command(service.Restart)
			a.obey()
		}
		if prune(); len(c.runs(id)) != 1 || c.runs(id)[0].Attempt != 3 {
			t.Errorf("after pruning, the runs are %+v", c.runs(id))
		}
		c.command(service.Remove)
		a.obey()
		c.apply(`[{name: a, count: 0, command: [serve]}]`)
		prune()
		_ = c.stop()
		c.start()
		ids := read(c.site, func(r store.Reader) ([]string, error) {
			return store.Select(r, store.Column[string], `SELECT id FROM services`)
		})
		if len(ids) != 1 || ids[0] == id || ids[0] != c.show().ID {
			t.Errorf("the services are %q, and the deleted one was %s", ids, id)
		}
	})
}
