package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/holds"
	"github.com/ostler-fleet/ostler/internal/work/service"
)

// A town is a world with one service, app. Its instances take time to boot and
// to stop. A command of crash fails at once, late fails once it has been ready
// for three seconds, and hang is never ready.
type town struct {
	*world
	alive map[string]*process // by run: the truth, which the server may not know
	// began is called as each process starts.
	began func(*process)
	cut   map[*agent]bool
}

type process struct {
	run, seat, role, command, data string
	on                             *agent
	started                        time.Time
	status                         *fleet.Status
	stopping                       bool
}

func inTown(t *testing.T, seeds, nodes, slots int, scenario func(*town)) {
	simulate(t, seeds, 0, func(w *world) {
		c := &town{world: w, alive: make(map[string]*process), began: func(*process) {}, cut: make(map[*agent]bool)}
		for range nodes {
			c.settleIn(slots)
		}
		scenario(c)
	})
}

// settleIn adds a node.
func (c *town) settleIn(slots int) {
	c.join(fmt.Sprint("node", len(c.agents)+1), slots)
	a := c.agents[len(c.agents)-1]
	a.lodge, a.evict = func(start link.Assignment) { c.lodge(a, start) }, c.evict
}

func (c *town) lodge(a *agent, start link.Assignment) {
	env := func(name string) string {
		return start.Launch.Env[slices.IndexFunc(start.Launch.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })][len(name)+1:]
	}
	p := &process{run: start.Run, role: env("OSTLER_ROLE"), command: start.Launch.Command[0], data: start.Launch.Lodging.Data, on: a, started: time.Now()}
	p.seat = p.role + "/" + env("OSTLER_INSTANCE")
	for _, other := range c.alive {
		if other.on == a && other.data == p.data {
			c.t.Errorf("two instances have the data folder of %s on %s", p.seat, a.name)
		}
	}
	c.planned[p.run] = true
	c.began(p)
	c.alive[p.run] = p
	checked := start.Launch.Lodging.Readiness != nil
	c.after(time.Millisecond, func() { c.tell(p, !checked) })
	switch {
	case p.command == "crash" || c.fails(attempt{a.name, p.command}):
		c.after(5*time.Millisecond, func() { c.exit(p, 1) })
	case p.command == "hang":
		c.after(start.Launch.Lodging.Readiness.Within, func() { c.exit(p, 143) })
	default:
		c.after(c.upTo(time.Second), func() { c.tell(p, true) })
		if p.command == "late" {
			c.after(3*time.Second, func() { c.exit(p, 1) })
		}
	}
}

func (c *town) upTo(d time.Duration) time.Duration {
	return 2*time.Millisecond + time.Duration(c.random.Int64N(int64(d)))
}

func (c *town) tell(p *process, ready bool) {
	a := p.on
	if c.alive[p.run] == nil || p.stopping {
		return
	}
	p.status = &fleet.Status{PID: 1, Data: p.data, Ready: ready}
	i := slices.IndexFunc(a.current().Live, func(l link.LiveRun) bool { return l.Run == p.run })
	if a.current().Live[i].Status = p.status; a.linked() {
		c.do(func(tx *control.Tx) error { return tx.Observe(a.id, a.current().Live[i:i+1]) })
	}
}

func (c *town) evict(run string) bool {
	p := c.alive[run]
	if p != nil && !p.stopping {
		p.stopping = true
		c.after(c.upTo(time.Second), func() { c.exit(p, 143) })
	}
	return p != nil
}

func (c *town) exit(p *process, code int) {
	if c.alive[p.run] == nil {
		return
	}
	delete(c.alive, p.run)
	o := exited(p.run, code)
	o.Started, o.Ended, o.Stopped, o.Status = p.started, time.Now(), p.stopping, p.status
	p.on.end(o)
}

// processes returns those that are alive, by seat and then node.
func (c *town) processes() []*process {
	return slices.SortedFunc(maps.Values(c.alive), func(a, b *process) int { return strings.Compare(a.seat+a.on.name, b.seat+b.on.name) })
}

func (c *town) in(seat string) *process {
	c.t.Helper()
	for _, p := range c.processes() {
		if p.seat == seat {
			return p
		}
	}
	c.t.Fatalf("nothing is alive as %s: %s", seat, c.show().Message)
	return nil
}

// where returns each live process with its node, as "a/0@node1 a/1@node2".
func (c *town) where() string {
	var all []string
	for _, p := range c.processes() {
		all = append(all, p.seat+"@"+p.on.name)
	}
	return strings.Join(all, " ")
}

// ready counts the processes of a role that would serve a client.
func (c *town) ready(role string) (n int) {
	for _, p := range c.alive {
		if p.role == role && p.status != nil && p.status.Ready && !p.stopping {
			n++
		}
	}
	return n
}

func (c *town) partition(a *agent) {
	if c.cut[a] = true; a.linked() {
		a.disconnect()
	}
}

func (c *town) heal(a *agent) { delete(c.cut, a); a.connect() }

func (c *town) reboot(a *agent) {
	maps.DeleteFunc(c.alive, func(_ string, p *process) bool { return p.on == a })
	a.keepers, a.boot = nil, fmt.Sprint(c.random.Int())
	if a.newKeeper(); !c.cut[a] {
		a.connect()
	}
}

// restart restarts the server. The agents come back by themselves, and not at once.
func (c *town) restart() {
	_ = c.stop()
	c.start()
	c.do(func(tx *control.Tx) error { service.Restarted(tx); return nil })
	for _, a := range c.agents {
		a.link = nil
		c.after(c.upTo(3*time.Second), func() {
			if !c.cut[a] && !a.linked() {
				a.connect()
			}
		})
	}
}

// apply applies the service, given its roles as YAML.
func (c *town) apply(roles string) {
	c.t.Helper()
	documents, err := config.ParseResources("app.yaml", []byte("{kind: Service, name: app, roles: "+roles+"}"))
	if err != nil {
		c.t.Fatal(err)
	}
	spec, problems := service.Check(*documents[0].Resource.Service)
	if problems != nil {
		c.t.Fatal(problems)
	}
	c.do(func(tx *control.Tx) error { _, _, err := service.Apply(tx, admin.Name, spec); return err })
}

// up applies the service, and lets it settle.
func (c *town) up(roles string) {
	c.t.Helper()
	c.apply(roles)
	if c.runFor(time.Minute); !c.show().Steady {
		c.t.Fatalf("the service did not come up: %+v", c.show())
	}
}

func (c *town) show() (s api.Service) {
	if err := c.writer.View(func(state *control.State) (err error) { s, err = service.Get(state, "app", time.Now()); return err }); err != nil {
		c.t.Fatal(err)
	}
	return s
}

func (c *town) command(change func(*control.Tx, fleet.User, string) (api.Service, error)) {
	c.t.Helper()
	c.do(func(tx *control.Tx) error { _, err := change(tx, admin, "app"); return err })
}

func (c *town) scale(role string, count int) {
	c.do(func(tx *control.Tx) error {
		_, err := service.Scale(tx, admin, "app", role, api.Scale{Count: count})
		return err
	})
}

func (c *town) release(user fleet.User, role string) error {
	return c.writer.Do(c.t.Context(), func(tx *control.Tx) error { _, err := service.LetGo(tx, user, "app", role, 0); return err })
}

func (c *town) hold(a *agent, drain bool) {
	c.do(func(tx *control.Tx) error { _, err := tx.MarkDown(a.name, admin.Name, "repairs", drain); return err })
}

func (c *town) bringUp(a *agent) {
	c.do(func(tx *control.Tx) error {
		_, err := tx.LiftHolds(a.name, admin.Name, holds.Choice{All: true})
		return err
	})
}

// expect runs for a while, and then checks where the processes are.
func (c *town) expect(after time.Duration, where string) {
	c.t.Helper()
	if c.runFor(after); c.where() != where {
		c.t.Fatalf("alive: %q, want %q; %s", c.where(), where, c.show().Message)
	}
}

// watch runs for a while, and returns the fewest of role a's processes that were ever ready.
func (c *town) watch(d time.Duration) int {
	const role = "a"
	least := c.ready(role)
	for end := time.Now().Add(d); time.Now().Before(end); least = min(least, c.ready(role)) {
		c.step(end)
	}
	return least
}

func (c *town) says(words string) {
	c.t.Helper()
	if s := c.show(); !strings.Contains(s.Message, words) {
		c.t.Errorf("the service says %q, want %q", s.Message, words)
	}
}
