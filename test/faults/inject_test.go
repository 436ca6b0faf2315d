package faults

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/server/leader"
	"github.com/ostler-fleet/ostler/test/faults/check"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A victim is the sort of machine that a kind of fault strikes.
type victim int

const (
	aServer victim = iota
	anAgent
	theDatabase
)

// A kind is a kind of fault.
type kind struct {
	name        string
	victim      victim
	postgres    bool // it needs that
	least, most time.Duration
	skew        time.Duration // the most by which it sets a clock
	// inject returns what ends the fault. m is nil for the database.
	inject func(n *nemesis, m *machine, f fault) (heal func())
}

const (
	second = time.Second
	// A long fault outlasts the leader's lease, or the missed heartbeats and the grace period.
	pastLease, pastGrace = leader.Life + 2*second, grace + 2*second
)

var kinds = slices.Concat([]kind{
	{name: "kill-server", victim: aServer, most: 2 * second, inject: kill},
	{name: "kill-agent", victim: anAgent, most: 2 * second, inject: kill},
	{name: check.KillKeeper, victim: anAgent, inject: killKeeper},
	{name: "freeze-server", victim: aServer, least: pastLease, most: pastLease + second, inject: freeze},
	{name: check.Suspend, victim: aServer, least: pastLease, most: pastLease + second, inject: suspend},
	{name: "freeze-agent", victim: anAgent, least: pastGrace, most: pastGrace + second, inject: freeze},
	{name: "restart-database-fast", victim: theDatabase, postgres: true, most: second, inject: restart(syscall.SIGINT)},
	{name: "restart-database-immediate", victim: theDatabase, postgres: true, most: second, inject: restart(syscall.SIGQUIT)},
	{name: "full-disk", victim: theDatabase, least: second, most: 3 * second, inject: fillDisk},
	// A server's deadlines are stored, so a greater skew would only have work wait for as long.
	{name: check.ServerAhead, victim: aServer, skew: 20 * second, inject: setClock(+1)},
	{name: check.ServerBack, victim: aServer, skew: 20 * second, inject: setClock(-1)},
	{name: "agent-clock-ahead", victim: anAgent, skew: 12 * time.Hour, inject: setClock(+1)},
	{name: "agent-clock-back", victim: anAgent, skew: 12 * time.Hour, inject: setClock(-1)},
},
	partitions(kind{name: "cut-agent", victim: anAgent, least: second, most: pastGrace + second}, func(m string) (string, string) { return m, "" }),
	partitions(kind{name: "cut-clients", victim: aServer, least: second, most: 3 * second}, func(m string) (string, string) { return clients, m }),
	partitions(kind{name: "cut-database", victim: aServer, postgres: true, least: second, most: pastLease + second}, func(m string) (string, string) { return m, database }),
)

// partitions returns a kind for each way in which a link can be cut.
func partitions(k kind, ends func(machine string) (from, to string)) (three []kind) {
	for _, cut := range []struct {
		suffix string
		way    way
	}{{"", outward | back}, {"-outward", outward}, {"-back", back}} {
		one := k
		one.name += cut.suffix
		one.inject = func(n *nemesis, m *machine, f fault) func() {
			from, to := ends(m.name)
			return n.network.partition(from, to, cut.way, f.reset)
		}
		three = append(three, one)
	}
	return three
}

// holding has faults that stop one process take turns, so that each finds it running.
func (n *nemesis) holding(d *daemon, begin, end func()) (heal func()) {
	turn, _ := n.turns.LoadOrStore(d, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	begin()
	return func() { end(); turn.(*sync.Mutex).Unlock() }
}

func kill(n *nemesis, m *machine, _ fault) func() {
	return n.holding(m.daemon, func() { m.stop(syscall.SIGKILL) }, m.start)
}

func freeze(n *nemesis, m *machine, _ fault) func() {
	return n.holding(m.daemon, func() { n.halt(m) }, func() { m.signal(syscall.SIGCONT) })
}

func (n *nemesis) halt(m *machine) {
	n.await(m.name+" is frozen", func() bool { m.signal(syscall.SIGSTOP); return m.frozen() })
}

// suspend is a freeze that the monotonic clock does not count, as of a whole machine.
// A leader wakes sure of its lease, and only its term keeps it from writing.
func suspend(n *nemesis, m *machine, _ fault) func() {
	var since time.Time
	return n.holding(m.daemon, func() { n.halt(m); since = time.Now() }, func() {
		m.slept += time.Since(since).Truncate(time.Second)
		m.offsetClock(n.t, monotonic, -m.slept)
		m.signal(syscall.SIGCONT)
	})
}

func killKeeper(n *nemesis, m *machine, _ fault) func() {
	var keepers []int
	n.await(m.name+" has a keeper", func() bool { keepers = m.keepers(); return len(keepers) > 0 })
	for _, pid := range keepers {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have retired
	}
	// A run can find its keeper alive after the signal was sent, so the fault lasts until it is dead.
	n.await("the keepers of "+m.name+" are dead", func() bool {
		return !slices.ContainsFunc(m.keepers(), func(pid int) bool { return slices.Contains(keepers, pid) })
	})
	return func() {}
}

func restart(mode syscall.Signal) func(*nemesis, *machine, fault) func() {
	return func(n *nemesis, _ *machine, _ fault) func() {
		return n.holding(n.postgres, func() { n.postgres.stop(mode) }, n.postgres.start)
	}
}

// setClock leaves a clock wrong until it is next set, so that servers that differ take over from each other.
func setClock(sign time.Duration) func(*nemesis, *machine, fault) func() {
	return func(n *nemesis, m *machine, f fault) func() {
		m.offsetClock(n.t, wall, sign*f.skew)
		return func() {}
	}
}

// fillDisk also uses up the room that the database has within its files, or a short fault would go unnoticed.
func fillDisk(n *nemesis, _ *machine, _ fault) func() {
	n.filling.Lock()
	u := n.stuffer
	const most = 100 // of 200 KiB
	for writes, stalled := 0, false; !stalled; writes++ {
		if writes == most {
			n.trouble("a full disk goes on taking writes")
			break
		}
		if err := n.disk.fill(); err != nil {
			n.t.Error(err)
			break
		}
		ctx, cancel := context.WithTimeout(n.ctx, hasty)
		err := u.insist(ctx, func(ctx context.Context, c *client.Client) error {
			_, err := c.Reload(ctx, api.Reload{Name: "site.yaml", File: n.paddedSettings()})
			return err
		})
		cancel()
		if _, refused := errors.AsType[*api.Error](err); refused {
			n.trouble("a write to a full disk was refused for good: %v", err)
		}
		stalled = err != nil
	}
	return func() {
		defer n.filling.Unlock()
		if err := n.disk.free(); err != nil {
			n.t.Error(err)
		}
	}
}

// A nemesis injects faults.
type nemesis struct {
	*load
	watcher *watcher
	stuffer *user
	turns   sync.Map
	filling sync.Mutex
}

func (n *nemesis) await(what string, holds func() bool) bool {
	ok := rig.Poll(holds)
	if !ok {
		n.trouble("gave up waiting until %s", what)
	}
	return ok
}

// play runs an episode, and reports whether the site has recovered from it.
func (n *nemesis) play(e episode) bool {
	var leading *machine
	if !n.await("a server leads", func() bool { leading = n.leader(); return leading != nil }) {
		return false
	}
	var all sync.WaitGroup
	for _, f := range e.faults {
		all.Go(func() { n.strike(f, slices.Index(n.servers, leading)) })
	}
	all.Wait()
	healed := n.now()
	return e.hurried || n.await("every node is reachable, and a new job has run", func() (recovered bool) {
		n.note(func(h *check.History) { recovered = n.watcher.whole > healed && ranSince(h, healed) })
		return recovered
	})
}

// ranSince reports whether a job has been seen to succeed that was submitted after a moment.
func ranSince(h *check.History, moment check.Moment) bool {
	succeeded := make(map[string]bool)
	for _, s := range slices.Backward(h.Seen) {
		if s.To < moment {
			break
		} else if s.Kind == "job.submitted" && succeeded[s.Job] {
			return true
		}
		succeeded[s.Job] = succeeded[s.Job] || s.Kind == "job.succeeded"
	}
	return false
}

func (n *nemesis) strike(f fault, leading int) {
	k := kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == f.kind })]
	target := map[victim]string{aServer: n.servers[(leading+f.server)%len(n.servers)].name, anAgent: f.node, theDatabase: database}[k.victim]
	if time.Sleep(f.delay); n.postgres != nil {
		n.network.ambush("", database, f.text, f.messages)
	}
	record := check.Fault{Kind: k.name, Target: target, Span: check.Span{From: n.now()}}
	heal := k.inject(n, n.machines[target], f)
	time.Sleep(f.length)
	heal()
	record.To = n.now()
	n.t.Logf("%6.1fs to %6.1fs  %s %s", record.From.Seconds(), record.To.Seconds(), k.name, target)
	n.note(func(h *check.History) { h.Faults = append(h.Faults, record) })
}
