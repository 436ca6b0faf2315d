package vms

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

// A scenario is one operation on the VM a, which has the volume data, after some others.
type scenario struct {
	name   string
	before []api.VMAction
	action api.VMAction
}

var (
	resizeHere  = api.VMAction{Action: "resize", VMSize: api.VMSize{Memory: "2Gi", Disk: "2Mi"}}
	resizeThere = api.VMAction{Action: "resize", VMSize: api.VMSize{Memory: "2Gi", Disk: "2Mi"}, To: "h2"}
	snapshot    = api.VMAction{Action: "snapshot", Name: "made"}
	backup      = api.VMAction{Action: "backup", Rotation: 1}
	detach      = api.VMAction{Action: "detach", Volume: "data"}
)

func after(actions ...api.VMAction) []api.VMAction { return actions }

var scenarios = []scenario{
	{"boot", nil, do("boot")},
	{"stop", nil, do("stop")},
	{"start", after(do("stop")), do("start")},
	{"reboot", nil, do("reboot")},
	{"pause", nil, do("pause")},
	{"unpause", after(do("pause")), do("unpause")},
	{"suspend", nil, do("suspend")},
	{"resume", after(do("suspend")), do("resume")},
	{"delete", nil, do("delete")},
	{"delete resized", after(resizeThere), do("delete")},
	{"soft-delete", nil, do("soft-delete")},
	{"restore", after(do("soft-delete")), do("restore")},
	{"rescue", nil, do("rescue")},
	{"unrescue", after(do("rescue")), do("unrescue")},
	{"rebuild", nil, do("rebuild")},
	{"snapshot", nil, snapshot},
	{"snapshot suspended", after(do("suspend")), snapshot},
	{"backup", after(backup), backup},
	{"resize here", nil, resizeHere},
	{"resize there", nil, resizeThere},
	{"confirm", after(resizeThere), do("confirm")},
	{"revert here", after(resizeHere), do("revert")},
	{"revert there", after(resizeThere), do("revert")},
	{"migrate", nil, do("migrate")},
	{"live-migrate", nil, do("live-migrate")},
	{"live-migrate paused", after(do("pause")), do("live-migrate")},
	{"shelve", nil, do("shelve")},
	{"unshelve", after(do("shelve")), do("unshelve")},
	{"attach", after(detach), api.VMAction{Action: "attach", Volume: "data"}},
	{"detach", nil, detach},
}

// prepare makes the VM a, with markers on its disk and its volume, and returns what begins the scenario's operation.
func (s scenario) prepare(c *cloud) func() (api.VMOperation, error) {
	c.addVolume()
	ask := api.VMBoot{Name: "a", Volumes: []string{"data"}}
	c.boot(ask)
	c.write("a", "vda", "root")
	c.write("a", "vdb", "data")
	c.act("a", s.before...)
	if s.action.Action == "boot" {
		c.act("a", do("delete"))
		return func() (api.VMOperation, error) { return c.beginBoot(ask) }
	}
	return func() (api.VMOperation, error) { return c.begin("a", s.action) }
}

// An outcome is what a user can tell of how an operation went.
type outcome struct {
	state, node     string
	memory          int64
	volumes, images int
	sameGuest       bool // it has not been started afresh
}

func (c *cloud) bootID() string {
	if v := c.vm("a"); v.Node != "" {
		return c.host(v.Node).BootID(v.UUID)
	}
	return ""
}

func (c *cloud) outcome(bootID string) outcome {
	v := c.vm("a")
	images := view(c, func(s *control.State) []api.Image { return vm.Images(s, admin, c.blobs.Has) })
	return outcome{v.State, v.Node, v.MemoryBytes, len(v.Volumes), len(images), bootID != "" && c.bootID() == bootID}
}

// intact brings the VM back from whatever state it is in, and checks that it has its data.
func (s scenario) intact(c *cloud) {
	c.t.Helper()
	if images := view(c, func(s *control.State) []api.Image { return vm.Images(s, admin, c.blobs.Has) }); c.sweep() > 0 && len(images) > 1 {
		c.boot(api.VMBoot{Name: "copy", Image: images[1].Name})
		if got := c.read("copy", "vda"); got != "root" {
			c.t.Errorf("its image has %q", got)
		}
	}
	v, roots := c.vm("a"), []string{"root"}
	if s.action.Action == "boot" || s.action.Action == "rebuild" {
		roots = append(roots, "")
	}
	if v.State == "deleted" || v.State == "error" && v.Node == "" {
		if v.State == "error" {
			c.act("a", do("delete"))
		}
		v, roots = c.boot(api.VMBoot{Name: "a"}), []string{""}
	}
	ways := map[string]string{"stopped": "start", "error": "reboot", "paused": "unpause", "suspended": "resume", "soft_deleted": "restore",
		"rescued": "unrescue", "shelved": "unshelve", "resized": "revert"}
	for ways[v.State] != "" {
		v = c.act("a", do(ways[v.State]))
	}
	if len(v.Volumes) == 0 {
		c.act("a", api.VMAction{Action: "attach", Volume: "data"})
	}
	if root, data := c.read("a", "vda"), c.read("a", "vdb"); !slices.Contains(roots, root) || data != "data" || v.State != "active" || v.Address != "10.0.0.5" {
		c.t.Errorf("it is %s at %s, with %q and %q\n%s", v.State, v.Address, root, data, c.story())
	}
}

// rehearse runs a scenario with no crash, and returns the points that it passes and how it ends.
func (s scenario) rehearse(t *testing.T) (points []string, want outcome) {
	c := newCloud(t, "")
	begin := s.prepare(c)
	bootID := c.bootID()
	c.trap(func(p point) bool { points = append(points, p.String()); return false })
	c.succeed(begin())
	c.trap(func(point) bool { return false })
	want = c.outcome(bootID)
	c.truthful()
	s.intact(c)
	c.empty()
	return points, want
}

func nth(n int) func(point) bool { return func(point) bool { n--; return n < 0 } }

// crash kills the server, or the agent that has reached a trap, and starts it again. between is called while it is dead.
func (c *cloud) crash(victim string, p point, letGo, between func()) {
	if victim == "server" {
		c.killServer()
		between()
		letGo()
		c.restartServer()
	} else {
		p.host.killAgent()
		between()
		letGo()
		p.host.startAgent()
	}
}

var recovery = regexp.MustCompile(`; task_state (\S+), vm_state (\w+), power_state (\w+); actions: fenced .*; result: vm_state (\w+)$`)

// The steps are those that each operation is seen to make, so a new one is in the matrix as soon as it is in the code.
func TestCrashMatrix(t *testing.T) {
	for _, name := range append(vm.Operations(), "boot") {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.action.Action == name }) {
			t.Errorf("no scenario has the operation %s", name)
		}
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			points, want := s.rehearse(t)
			for n, where := range points {
				for _, mode := range []string{"resume", "settle"} {
					for _, victim := range []string{"server", "agent"} {
						t.Run(fmt.Sprint(n, " ", where, "/", mode, "/", victim), func(t *testing.T) { s.crashAt(newCloud(t, "recovery: "+mode), n, victim, mode, want, false) })
					}
				}
				// The recovery is interrupted too. Which way takes turns, since the whole product would be slow.
				mode, victim := []string{"resume", "settle"}[n/2%2], []string{"server", "agent"}[(n+n/4)%2]
				t.Run(fmt.Sprint(n, " ", where, "/", mode, "/twice"), func(t *testing.T) { s.crashAt(newCloud(t, "recovery: "+mode), n, victim, mode, want, true) })
			}
		})
	}
}

func (s scenario) crashAt(c *cloud, n int, victim, mode string, want outcome, twice bool) {
	t, begin := c.t, s.prepare(c)
	bootID, uuid := c.bootID(), c.vm("a").UUID
	destroys := func() int { return c.hosts[0].Destroys(uuid) + c.hosts[1].Destroys(uuid) }
	destroyed := destroys()
	reached, letGo := c.trap(nth(n))
	op, err := begin()
	c.check(err)
	var again <-chan point
	var letGoAgain func()
	c.crash(victim, <-reached, letGo, func() {
		if twice {
			fenced, skip := false, n%5
			again, letGoAgain = c.trap(func(p point) bool {
				if fenced = fenced || p.call.Verb == fleet.Fence; fenced {
					skip--
				}
				return skip < 0
			})
		}
	})
	if twice {
		if c.until("the recovery gets there, or ends", func() bool { return len(again) > 0 || c.isCalm() }); len(again) > 0 {
			c.crash([]string{"server", "agent"}[n%3%2], <-again, letGoAgain, func() {})
		}
		c.trap(func(point) bool { return false })
	}
	ended := c.ended(op, nil)
	c.truthful()

	got, recoveries := c.outcome(bootID), c.events("vm.recovered")
	if len(recoveries) == 0 || !recovery.MatchString(recoveries[0].Message) {
		t.Fatalf("there is no event of the recovery:\n%s", c.story())
	}
	crashed := recovery.FindStringSubmatch(recoveries[0].Message)
	verdict := vm.Settle(crashed[1], vm.State(crashed[2]), fleet.PowerState(crashed[3]))
	switch {
	case crashed[4] != got.state:
		t.Errorf("the event says %s, and the VM is %s", crashed[4], got.state)
	case mode == "resume" && (got != want || ended.State != fleet.Succeeded):
		t.Errorf("it %s as %+v, want %+v\n%s", ended.State, got, want, c.story())
	case verdict.Listed && mode == "settle" && got.state != string(verdict.State), !verdict.Listed && got.state == "error":
		t.Errorf("it is %s, and the table says %+v\n%s", got.state, verdict, c.story())
	case want.sameGuest && !got.sameGuest:
		t.Errorf("the guest has been restarted\n%s", c.story())
	}
	// Only a migration's paused source may be, once the guest runs elsewhere.
	if destroys() > destroyed && (s.action.Action != "live-migrate" || got.node != "h2") {
		t.Errorf("a guest was destroyed\n%s", c.story())
	}
	s.intact(c)
	c.empty()
}
