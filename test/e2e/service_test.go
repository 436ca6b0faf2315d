package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/rig"
)

// An app is a site with one service, which is deleted when the test ends.
type app struct {
	*rig.Site
	t      *testing.T
	name   string
	server *rig.Process
	agents map[string]*rig.Process
	client *client.Client
}

func newApp(t *testing.T, settings string, nodes, slots int) *app {
	t.Parallel()
	a := &app{Site: rig.New(t), t: t, name: "app", agents: make(map[string]*rig.Process)}
	a.server = a.Server(settings)
	for i := range nodes {
		name := fmt.Sprint("node", i+1)
		a.agents[name] = a.Agent(name, slots)
	}
	a.client = a.Client()
	return a
}

// done must be deferred, so that it runs while the server and the agents still do.
func (a *app) done() { a.Run("service", "delete", a.name) }

// apply applies roles, in which DIR is the site's folder.
func (a *app) apply(roles string, flags ...string) rig.Result {
	file := a.Write("app.yaml", "kind: Service\nname: app\nroles:"+strings.ReplaceAll(strings.ReplaceAll(roles, "\t", " "), "DIR", a.Dir))
	return a.Run(append([]string{"apply", "-f", file}, flags...)...)
}

func (a *app) up(roles string) map[string]api.Instance {
	a.t.Helper()
	if r := a.apply(roles); r.Status != 0 {
		a.t.Fatal(r.Stderr)
	}
	return a.running()
}

func (a *app) show() api.Service {
	a.t.Helper()
	s, err := a.client.Service(client.Patient(a.t.Context()), a.name)
	if err != nil {
		a.t.Fatal(err)
	}
	return s
}

func (a *app) await(what string, holds func(api.Service) bool) (s api.Service) {
	a.t.Helper()
	if !rig.Poll(func() bool { s = a.show(); return holds(s) }) {
		a.t.Fatalf("gave up waiting until %s:\n%s\n%s", what, a.OK("service", "show", a.name), a.OK("events"))
	}
	return s
}

func instancesOf(s api.Service) map[string]api.Instance {
	all := make(map[string]api.Instance)
	for _, role := range s.Roles {
		for _, i := range role.Instances {
			all[fmt.Sprint(role.Name, "/", i.Index)] = i
		}
	}
	return all
}

// running waits until the service is running, on nodes that answer, with none of some old instances.
func (a *app) running(without ...api.Instance) map[string]api.Instance {
	a.t.Helper()
	return instancesOf(a.await("the service is running", func(s api.Service) bool {
		return s.State == api.ServiceRunning && !slices.ContainsFunc(slices.Collect(maps.Values(instancesOf(s))), func(i api.Instance) bool {
			return i.Unreachable || slices.ContainsFunc(without, func(old api.Instance) bool { return old.Run == i.Run })
		})
	}))
}

func (a *app) kill(i api.Instance) {
	a.t.Helper()
	if i.PID <= 0 || syscall.Kill(i.PID, syscall.SIGKILL) != nil {
		a.t.Fatalf("cannot kill %+v", i)
	}
}

func (a *app) lines(file string, n int) []string {
	a.t.Helper()
	rig.Eventually(a.t, fmt.Sprintf("%s has %d lines", file, n), func() bool { return len(a.Lines(file)) >= n })
	return a.Lines(file)
}

func lives(i api.Instance) bool { return syscall.Kill(i.PID, 0) == nil }

func TestRedis(t *testing.T) {
	_, err := exec.LookPath("redis-server")
	rig.Require(t, err == nil, "redis-server")
	a := newApp(t, "", 4, 1)
	a.name = "cache"
	defer a.done()
	file, _ := os.ReadFile("../../examples/redis/service.yaml")
	a.OK("apply", "--wait", "-f", a.Write("cache.yaml", string(file)))
	redis := func(i api.Instance, args ...string) string {
		out, _ := exec.Command("redis-cli", append([]string{"-h", i.Host, "-p", strconv.Itoa(i.Ports["redis"])}, args...)...).Output()
		return strings.TrimSpace(string(out))
	}
	before := a.running()
	if got := redis(before["primary/0"], "set", "old", "kept"); got != "OK" {
		t.Fatalf("set: %s", got)
	}

	a.kill(before["primary/0"])
	after := a.running(slices.Collect(maps.Values(before))...)
	primary := after["primary/0"]
	if primary.Node != before["primary/0"].Node || redis(primary, "get", "old") != "kept" {
		t.Errorf("the primary was %+v, and is %+v", before["primary/0"], primary)
	}
	redis(primary, "set", "new", "followed")
	for _, replica := range []string{"replica/0", "replica/1"} {
		rig.Eventually(t, replica+" follows", func() bool { return redis(after[replica], "mget", "old", "new") == "kept\nfollowed" })
	}
	template, _ := os.ReadFile("../../examples/redis/haproxy.tmpl")
	if got, want := a.OK("service", "config", "cache", "--template", a.Write("t", string(template))), fmt.Sprint("replica1 127.0.0.1:", after["replica/1"].Ports["redis"]); !strings.Contains(got, want) {
		t.Errorf("the template gave %q, want %q", got, want)
	}
}

const logged = `command: [sh, -c, 'echo $OSTLER_ROLE/$OSTLER_INSTANCE >> DIR/starts; exec sleep 1000']`

func TestInstancesOutliveOstler(t *testing.T) {
	a := newApp(t, "", 2, 3)
	defer a.done()
	a.apply(`
	- {name: a, count: 3, ` + logged + `}
	- {name: slow, readiness: {command: [test, -e, DIR/go], interval: 50ms}, ` + logged + `}`)
	before := instancesOf(a.await("all have started", func(s api.Service) bool { return s.Roles[0].Ready == 3 && instancesOf(s)["slow/0"].PID != 0 }))
	a.lines("starts", 4)

	a.server.Kill()
	for _, agent := range a.agents {
		agent.Kill()
	}
	a.kill(before["a/1"])
	a.Server("")
	if s := a.show(); len(instancesOf(s)) != 4 || instancesOf(s)["slow/0"].State != api.InstanceBooting {
		t.Errorf("before any agent has reported: %+v", s)
	}
	a.Write("go", "")
	for name := range a.agents {
		a.Agent(name, 3)
	}
	for name, i := range a.running(before["a/1"]) {
		if old := before[name]; i.Node != old.Node || (i.PID == old.PID && lives(i)) == (name == "a/1") {
			t.Errorf("%s was %+v, and is %+v", name, old, i)
		}
	}
	a.OK("service", "wait", "app")
	if starts := a.Lines("starts"); len(starts) != 5 || starts[4] != "a/1" {
		t.Errorf("starts: %q", starts)
	}
	if events := a.Events("service.recovered"); len(events) != 1 || events[0].Message != "restarted with 4 instances" || events[0].Service != "app" {
		t.Errorf("events: %+v", events)
	}
}

func TestFailurePolicies(t *testing.T) {
	// The follower logs the leaders that it finds when it starts, and each time that it is told.
	const roles = `
	- {name: leader, ports: [p], onFailure: %s, readiness: {command: ['true']}, ` + logged + `}
	- name: follower
	  after: [leader]
	  command: [sh, -c, 'look() { . $OSTLER_REGISTRY_ENV; echo $1 $APP_LEADER_COUNT >> DIR/seen; }; trap "look told" HUP; look start; while :; do sleep 0.05; done']
	- {name: deaf, command: [sleep, '1000']}`
	begin := func(t *testing.T, policy string) (*app, map[string]api.Instance) {
		a := newApp(t, "", 3, 2)
		before := a.up(fmt.Sprintf(roles, policy))
		a.lines("seen", 1)
		a.OK("service", "wait", "app")
		a.kill(before["leader/0"])
		return a, before
	}
	for policy, seen := range map[string]string{"replace": "start 1", "reconfigure": "told 1"} {
		t.Run(policy, func(t *testing.T) {
			a, before := begin(t, policy)
			defer a.done()
			a.running(before["leader/0"])
			rig.Eventually(t, "the follower has seen "+seen, func() bool { return slices.Contains(a.Lines("seen"), seen) })
			a.OK("service", "wait", "app")
			after := a.running()
			if old, now := before["leader/0"], after["leader/0"]; now.Node != old.Node || now.Data != old.Data || now.Ports["p"] != old.Ports["p"] {
				t.Errorf("the leader was %+v, and is %+v", old, now)
			}
			if after["follower/0"].PID != before["follower/0"].PID || after["deaf/0"].PID != before["deaf/0"].PID || policy == "replace" && len(a.Lines("seen")) != 1 {
				t.Errorf("before: %+v\nafter: %+v\nseen: %q", before, after, a.Lines("seen"))
			}
		})
	}
	t.Run("restart-service", func(t *testing.T) {
		a, before := begin(t, "restart-service")
		defer a.done()
		for name, i := range a.running(slices.Collect(maps.Values(before))...) {
			if i.Node != before[name].Node || lives(before[name]) {
				t.Errorf("%s was %+v, and is %+v", name, before[name], i)
			}
		}
		if seen := a.lines("seen", 2); seen[1] != "start 1" {
			t.Errorf("the follower started before its leader: %q", seen)
		}
	})
	t.Run("stop-service", func(t *testing.T) {
		a, before := begin(t, "stop-service")
		defer a.done()
		s := a.await("it has failed", func(s api.Service) bool { return s.State == api.ServiceFailed })
		if !strings.Contains(s.Message, "leader/0 failed") || lives(before["follower/0"]) || lives(before["deaf/0"]) || len(a.Lines("starts")) != 1 {
			t.Errorf("%+v", s)
		}
	})
}

func TestARoleThatCrashes(t *testing.T) {
	t.Run("everywhere is paused", func(t *testing.T) {
		a := newApp(t, "", 3, 2)
		defer a.done()
		r := a.apply(`
		- {name: good, `+logged+`}
		- {name: bad, count: 2, command: [sh, -c, 'echo boom; exit 3'], failures: {backOff: 10ms}}`, "--wait")
		if s := a.show(); r.Status != 1 || !strings.Contains(r.Stderr, "role bad has failed too often lately (11 at start") || s.State != api.ServiceDegraded || s.Roles[0].Ready != 1 {
			t.Errorf("%+v\n%+v", r, s)
		}
		if downs := a.Events("node.down"); len(downs) > 0 || len(a.Lines("starts")) != 1 {
			t.Errorf("holds: %+v; starts: %q", downs, a.Lines("starts"))
		}
		if got := a.OK("service", "logs", "app", "bad", "--failed"); got != "bad/0 | boom\nbad/1 | boom" {
			t.Errorf("logs: %q", got)
		}
	})
	t.Run("on one node moves away", func(t *testing.T) {
		a := newApp(t, "", 3, 4)
		defer a.done()
		if r := a.apply(` [{name: a, count: 6, command: [sh, -c, 'test $OSTLER_NODE != node1 && exec sleep 1000']}]`, "--wait"); r.Status != 0 {
			t.Fatal(r.Stderr)
		}
		for name, i := range a.running() {
			if i.Node == "node1" || i.Attempt > 2 {
				t.Errorf("%s is %+v", name, i)
			}
		}
	})
}

func TestAStoppedServiceStartsWhereItWas(t *testing.T) {
	a := newApp(t, "", 4, 2)
	defer a.done()
	before := a.up(` [{name: a, count: 3, command: [sh, -c, 'echo $OSTLER_INSTANCE >> mine; echo $(cat mine) >> DIR/had; exec sleep 1000']}]`)
	a.lines("had", 3)
	if got := a.OK("service", "stop", "app"); got != "service app is stopped: a 0/3 ready" || lives(before["a/0"]) {
		t.Errorf("stop: %s", got)
	}
	a.server.Kill()
	for _, agent := range a.agents {
		agent.Stop()
	}
	a.Server("")
	a.OK("service", "start", "app")
	for _, name := range []string{"node4", "node3", "node2", "node1"} {
		a.Agent(name, 2)
	}
	for name, i := range a.running() {
		if i.Node != before[name].Node {
			t.Errorf("%s was on %s, and is on %s", name, before[name].Node, i.Node)
		}
	}
	if had := slices.Sorted(slices.Values(a.lines("had", 6)[3:])); !slices.Equal(had, []string{"0 0", "1 1", "2 2"}) {
		t.Errorf("their folders had %q", had)
	}
}

func TestABadUpdateRollsBack(t *testing.T) {
	const role = ` [{name: a, count: 3, command: [sh, -c, '%s'], readiness: {command: [sh, -c, 'test -e $OSTLER_SCRATCH/up'], within: %s}, update: {minReady: %d, watch: 500ms}}]`
	const good = "touch $OSTLER_SCRATCH/up; exec sleep 1000"
	for _, tt := range []struct {
		name, command, within, why string
		least                      int
	}{
		{"it crashes", "exit 1", "1m", "exited with code 1", 2},
		{"it is never ready", "exec sleep 1000", "300ms", "was not ready within 300ms", 2},
		{"it may lose no instance", "exit 0", "1m", "exited with code 0", 3},
	} {
		t.Run(tt.name, func(t *testing.T) {
			a := newApp(t, "", 2, 2)
			defer a.done()
			before := a.up(fmt.Sprintf(role, good, "1m", tt.least))
			r := a.apply(fmt.Sprintf(role, tt.command, tt.within, tt.least), "--wait")
			if r.Status != 1 || !strings.Contains(r.Stderr, "rolled back") || !strings.Contains(r.Stderr, tt.why) {
				t.Errorf("%+v", r)
			}
			// The events miss no moment, as polling could.
			ready, least := make(map[string]bool), 3
			for _, e := range rig.JSON[[]api.Event](a.Site, "events", "--service", "app", "--limit", "0") {
				if e.Kind == "instance.running" {
					ready[e.Run] = true
				} else if ready[e.Run] {
					delete(ready, e.Run)
					least = min(least, len(ready))
				}
			}
			kept := 0
			for name, i := range a.running() {
				if i.PID == before[name].PID && lives(i) {
					kept++
				}
			}
			if least != tt.least || kept != tt.least || a.show().Revision != 1 {
				t.Errorf("as few as %d were ready, and %d were untouched; want %d", least, kept, tt.least)
			}
			if r := a.apply(fmt.Sprintf(role, ": v2; "+good, "1m", tt.least), "--wait"); r.Status != 0 || len(a.running(slices.Collect(maps.Values(before))...)) != 3 {
				t.Errorf("a good update: %+v", r)
			}
		})
	}
}

func TestChecks(t *testing.T) {
	a := newApp(t, "", 1, 3)
	defer a.done()
	a.apply(`
	- {name: tcp, ports: [p], readiness: {tcp: p, interval: 20ms}, command: [sleep, '1000']}
	- {name: http, ports: [p], readiness: {http: p, path: /ok, interval: 20ms}, liveness: {http: p, path: /ok, interval: 20ms}, command: [sleep, '1000']}
	- {name: hung, liveness: {command: [sh, -c, 'test ! -e DIR/hang || { setsid sleep 1000 & wait; }'], interval: 20ms, timeout: 2s, failures: 1}, command: [sleep, '1000']}`)
	before := instancesOf(a.await("all have started", func(s api.Service) bool {
		all := instancesOf(s)
		return all["tcp/0"].PID != 0 && all["http/0"].PID != 0 && all["hung/0"].PID != 0
	}))
	// The test answers on the instances' ports, so that it can choose how.
	var status, asked atomic.Int64
	status.Store(http.StatusServiceUnavailable)
	for _, name := range []string{"tcp/0", "http/0"} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/ok" {
				asked.Add(1)
				w.WriteHeader(int(status.Load()))
			}
		}))
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", before[name].Ports["p"]))
		if err != nil {
			t.Fatal(err)
		}
		server.Listener.Close()
		server.Listener = listener
		server.Start()
		defer server.Close()
	}
	s := a.await("tcp is ready", func(s api.Service) bool { return s.Roles[0].Ready == 1 && asked.Load() > 2 })
	if r, _ := a.client.Registry(t.Context(), "app"); s.State != api.ServiceStarting || len(r.Roles["http"]) != 0 || len(r.Booting["http"]) != 1 {
		t.Errorf("before http is ready: %+v\n%+v", s, r)
	}
	waiter := a.Start("service", "config", "app", "-o", "env", "--after", strconv.Itoa(rig.JSON[api.Registry](a.Site, "service", "config", "app").Version))
	status.Store(http.StatusNoContent)
	if got, want := waiter.Wait().Stdout, fmt.Sprint("APP_HTTP_0_PORT_P=", before["http/0"].Ports["p"]); !strings.Contains(got, want) {
		t.Errorf("the registry is %q, want %q", got, want)
	}

	// Checks go on while the agent is away.
	a.agents["node1"].Kill()
	status.Store(http.StatusInternalServerError)
	a.Write("hang", "")
	rig.Eventually(t, "both are ended", func() bool { return !lives(before["http/0"]) && !lives(before["hung/0"]) })
	a.Agent("node1", 3)
	for _, want := range []string{"(3 in a row): port " + strconv.Itoa(before["http/0"].Ports["p"]) + " answered with status 500", "(1 in a row): its command took more than 2s"} {
		if !slices.ContainsFunc(a.Events("run.failed"), func(e api.Event) bool { return strings.Contains(e.Message, want) && e.Subcategory == "unhealthy" }) {
			t.Errorf("no failure says %q: %+v", want, a.Events("run.failed"))
		}
	}
}

func TestALostNodesInstances(t *testing.T) {
	a := newApp(t, "nodes: {gracePeriod: 1s}", 1, 3)
	defer a.done()
	before := a.up(`
	- {name: plain, command: [sleep, '1000']}
	- {name: one, singleton: true, command: [sleep, '1000']}
	- {name: db, placement: strict, command: [sleep, '1000']}`)
	a.Agent("node2", 3)
	a.Agent("runner", 1)
	a.OK("node", "set", "runner", "--runner")
	a.Write("power", "on")
	a.OK("apply", "-f", a.Write("node.yaml", fmt.Sprintf("{kind: Node, name: node1, power: {command: [sh, -c, 'cat %s/power | tee -a %[1]s/read']}}", a.Dir)))

	a.agents["node1"].Kill()
	a.await("plain is replaced", func(s api.Service) bool { return instancesOf(s)["plain/0"].Node == "node2" })
	a.lines("read", 1)
	if s := a.show(); len(instancesOf(s)) != 1 || !strings.Contains(s.Message, "may still be alive on node1") {
		t.Errorf("%+v", s)
	}
	a.kill(before["one/0"])
	a.Write("power", "off")
	a.OK("node", "power", "node1", "status")
	a.await("the singleton is replaced", func(s api.Service) bool { return instancesOf(s)["one/0"].Node == "node2" })

	// The node comes back with a surplus instance, and without the strict one's data.
	if err := os.RemoveAll(before["db/0"].Data); err != nil {
		t.Fatal(err)
	}
	a.Agent("node1", 3)
	rig.Eventually(t, "the surplus is stopped", func() bool { return !lives(before["plain/0"]) && !lives(before["db/0"]) })
	rig.Eventually(t, "db refuses an empty folder", func() bool { return strings.Contains(a.OK("service", "show", "app"), "its data folder is gone") })
	rig.Eventually(t, "db is released", func() bool { return a.Run("service", "release", "app", "db").Status == 0 })
	a.running()
}

func TestAServiceBelongsToItsOwner(t *testing.T) {
	a := newApp(t, "", 1, 1)
	defer a.done()
	run := a.up(` [{name: a, env: {SECRET: hunter2}, command: [sleep, '1000']}]`)["a/0"].Run
	other := a.With("OSTLER_URL="+a.Profile().URL, "OSTLER_TOKEN="+a.Token("user", "other"))
	for _, args := range [][]string{{"stop"}, {"start"}, {"restart"}, {"delete"}, {"logs"}, {"scale", "a", "0"}, {"release", "a"}} {
		other.Refused("belongs to admin", slices.Concat([]string{"service", args[0], "app"}, args[1:])...)
	}
	other.Refused("belongs to admin", "apply", "-f", a.Path("app.yaml"))
	if shown := other.OK("service", "show", "app", "-o", "json"); !strings.Contains(shown, run) || strings.Contains(shown, "hunter2") {
		t.Errorf("another user sees: %s", shown)
	}
	a.Refused("node1 is running services", "lease", "take", "node1")
}
