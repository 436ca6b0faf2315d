package vms

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/vm"
	"github.com/ostler-fleet/ostler/test/virt"
)

const impatient = "nodes: {gracePeriod: 100ms}\n"

// Whichever step fails, the VM is as it was or as it was asked to be, and nothing is leaked.
func TestAFailedStepIsRolledBack(t *testing.T) {
	primitives := map[fleet.Verb][]string{
		fleet.Create: {"CreateDisk"}, fleet.Define: {"Define"}, fleet.Undefine: {"Undefine"}, fleet.Start: {"Start"}, fleet.Stop: {"Shutdown", "Destroy"},
		fleet.Pause: {"Pause"}, fleet.Save: {"Save"}, fleet.Attach: {"Attach"}, fleet.Detach: {"Detach"},
		fleet.MigrateBegin: {"Begin"}, fleet.MigratePrepare: {"Prepare"}, fleet.MigratePerform: {"Perform"}, fleet.MigrateFinish: {"Finish"}, fleet.MigrateConfirm: {"Confirm"},
	}
	for _, s := range scenarios[1:] { // a boot goes to another node instead
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			points, want := s.rehearse(t)
			for n, where := range points {
				verb := fleet.Verb(strings.TrimPrefix(where, "before "))
				if primitives[verb] == nil && verb != fleet.Export {
					continue
				}
				t.Run(fmt.Sprint(n, " ", verb), func(t *testing.T) {
					c := newCloud(t, "")
					begin := s.prepare(c)
					bootID := c.bootID()
					before := c.outcome(bootID)
					reached, letGo := c.trap(nth(n))
					op, err := begin()
					p, admit := <-reached, c.transport.Admit
					for _, primitive := range primitives[verb] {
						p.host.Fail(primitive, "it broke", 1)
					}
					if verb == fleet.Export {
						c.transport.Admit = func(string, string) error { return fleet.Refuse(fleet.Conflict, "it broke") }
					}
					letGo()
					ended := c.ended(op, err)
					c.truthful()
					for _, primitive := range primitives[verb] {
						p.host.Fail(primitive, "", 0)
					}
					c.transport.Admit = admit
					got := c.outcome(bootID)
					if before.sameGuest = want.sameGuest && before.sameGuest; !before.sameGuest && ended.State == fleet.Failed {
						got.sameGuest = false // it may have been stopped and started again
					}
					if ended.State == fleet.Failed && (got != before || !strings.Contains(ended.Result, "it broke")) || ended.State == fleet.Succeeded && got != want {
						t.Errorf("it %s as %+v, from %+v\n%s", ended.State, got, before, c.story())
					}
					s.intact(c)
					c.empty()
				})
			}
		})
	}
}

// A node that stays away at any step leaves no task state. What is owed is done when it is back, and the server may have restarted meanwhile.
func TestAnAbsentHost(t *testing.T) {
	for _, s := range scenarios {
		if !slices.Contains([]string{"boot", "delete", "resize there", "confirm", "live-migrate", "shelve", "unshelve"}, s.name) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			points, _ := s.rehearse(t)
			for n, where := range points {
				t.Run(fmt.Sprint(n, " ", where), func(t *testing.T) {
					t.Parallel()
					c := newCloud(t, impatient)
					begin := s.prepare(c)
					reached, letGo := c.trap(nth(n))
					op, err := begin()
					c.check(err)
					p := <-reached
					p.host.killAgent()
					letGo()
					v := c.awaitVM("a", "has no task state", func(v api.VM) bool { return v.TaskState == nil })
					if v.State == "error" || v.Operation == nil && len(v.Owed) == 0 || v.Node == p.host.name && v.PowerState != "NOSTATE" {
						t.Errorf("while %s is away:\n%s", p.host.name, c.story())
					}
					c.killServer()
					c.restartServer()
					p.host.startAgent()
					c.ended(op, nil)
					if c.truthful(); c.vm("a").State == "error" {
						t.Error(c.story())
					}
					s.intact(c)
					c.empty()
				})
			}
		})
	}
}

// An agent that was only cut off still has its end of the migration open, since no fence could reach it.
func TestADestinationThatWasCutOffIsCleanedUp(t *testing.T) {
	c := newCloud(t, impatient)
	a := c.boot(api.VMBoot{Name: "a", On: "h1"})
	reached, letGo := c.trap(at("after migrate-prepare"))
	op, err := c.begin("a", do("live-migrate"))
	destination := (<-reached).host
	destination.cut()
	letGo()
	if ended := c.ended(op, err); ended.State != fleet.Failed || destination.Domain(a.UUID).Power != fleet.PowerPaused {
		t.Fatal(c.story())
	}
	destination.connect()
	v := c.awaitVM("a", "has had its clean-up tried", func(v api.VM) bool {
		return len(v.Owed) == 0 || !strings.Contains(v.Owed[0].Reason, "does not answer")
	})
	if len(v.Owed) > 0 || v.Node != "h1" || v.PowerState != "RUNNING" {
		t.Fatalf("%+v\n%s", v, c.story())
	}
	c.truthful()
}

func TestDeletingOnAnAbsentHostIsOwed(t *testing.T) {
	c := newCloud(t, impatient)
	a := c.boot(api.VMBoot{Name: "a", On: "h1"})
	c.hosts[0].killAgent()
	if v := c.act("a", do("delete")); v.State != "deleted" || len(v.Owed) != 1 {
		t.Fatal(c.story())
	}
	// It may still be running, so its address is not free, although its name is.
	if again := c.boot(api.VMBoot{Name: "a"}); c.hosts[0].Domain(a.UUID).Power != fleet.PowerRunning || len(c.vms()) != 2 || c.vms()[1].Address == a.Address {
		t.Errorf("%+v\n%s", again, c.story())
	}
	c.killServer()
	c.restartServer()
	c.hosts[0].startAgent()
	c.truthful()
	if b := c.boot(api.VMBoot{Name: "b"}); b.Address != a.Address {
		t.Errorf("its address was not freed: %+v", b)
	}
}

func TestARemovedNodesVMsAreLost(t *testing.T) {
	c := newCloud(t, "")
	c.addVolume()
	c.boot(api.VMBoot{Name: "a", On: "h1", Volumes: []string{"data"}})
	reached, letGo := c.trap(at("after export"))
	op, err := c.begin("a", do("migrate"))
	(<-reached).host.killAgent()
	letGo()
	if c.try(func(tx *control.Tx) error { return tx.RemoveNode("h1", "admin", false) }) == nil {
		t.Error("it needed no force")
	}
	c.do(func(tx *control.Tx) error { return tx.RemoveNode("h1", "admin", true) })
	c.ended(op, err)
	c.calm()
	if v, volume := c.vm("a"), view(c, vm.Volumes)[0]; v.State != "error" || volume.Doubt == "" || len(c.hosts[1].folders()) > 0 {
		t.Errorf("%+v\n%s", volume, c.story())
	}
	if c.act("a", do("delete")); view(c, vm.Volumes)[0].VM != "" {
		t.Error("its volume is not free")
	}
}

func TestALostLinkIsNoCrash(t *testing.T) {
	for _, where := range []string{"before export", "after export"} {
		c := newCloud(t, "recovery: settle")
		c.boot(api.VMBoot{Name: "a"})
		reached, letGo := c.trap(at(where))
		op, err := c.begin("a", do("migrate"))
		p := <-reached
		p.host.cut()
		letGo()
		p.host.connect()
		if c.succeed(op, err); len(c.events("vm.recovered")) > 0 {
			t.Error(c.story())
		}
	}
}

func TestLibvirtGoesAway(t *testing.T) {
	c := newCloud(t, "")
	c.boot(api.VMBoot{Name: "a", On: "h1"})
	reached, letGo := c.trap(at("before stop"))
	op, err := c.begin("a", do("reboot"))
	<-reached
	c.hosts[0].SetReachable(false)
	letGo()
	if v := c.awaitVM("a", "waits", func(v api.VM) bool { return strings.Contains(v.Waiting, "libvirt does not answer") }); v.PowerState != "NOSTATE" || v.State != "active" {
		t.Error(c.story())
	}
	c.hosts[0].SetReachable(true)
	c.succeed(op, err)
	c.truthful()
}

func TestAStepThatHangsIsCutShort(t *testing.T) {
	c := newCloud(t, "---\nvms: {stepTimeout: 1s}")
	c.boot(api.VMBoot{Name: "a", On: "h1"})
	c.hosts[0].SetDeaf(true)
	if ended := c.ended(c.begin("a", do("stop"))); !strings.Contains(ended.Result, "took more than 1s") || c.vm("a").State != "active" {
		t.Error(c.story())
	}
	if c.act("a", api.VMAction{Action: "stop", Hard: true}).State != "stopped" {
		t.Error(c.story())
	}
}

func TestAFailedBootIsBlamedAndTriedElsewhere(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		c := newCloudOn(t, storetest.TempDir(t), location, "")
		c.addHost()
		c.hosts[0].Fail("Start", "cannot write: No space left on device", virt.Always)
		var runs []fleet.Run
		for len(c.events("node.down")) == 0 {
			v := c.boot(api.VMBoot{Name: "a"})
			c.check(c.db.Read(t.Context(), func(r store.Reader) error {
				more, err := store.Runs(r, store.RunFilter{Work: v.ID, State: fleet.Failed, Limit: 10})
				runs = append(runs, more...)
				return err
			}))
			if c.calm(); v.Node == "h1" || len(runs) > 30 {
				t.Fatal(c.story())
			}
			c.act("a", do("delete"))
		}
		if last := runs[len(runs)-1]; last.Node != "h1" || last.Label.Category != "disk_full" || last.Label.Blame != fleet.BlameNode || c.events("node.down")[0].Node != "h1" {
			t.Errorf("the last failure: %+v", last)
		}

		c.addVolume()
		c.hosts[1].Fail("Start", "it broke", virt.Always)
		c.hosts[2].Fail("Define", "it broke", virt.Always)
		ended := c.ended(c.beginBoot(api.VMBoot{Name: "a", Volumes: []string{"data"}}))
		if v := c.vm("a"); ended.State != fleet.Failed || v.State != "error" || v.Address != "" || view(c, vm.Volumes)[0].VM != "" {
			t.Error(c.story())
		}
		c.empty()
		c.do(func(tx *control.Tx) error { vm.Prune(tx.SQL, tx.Now.AddDate(0, 0, 1), 100); return nil })
		c.killServer()
		c.restartServer()
		if left := c.vms(); len(left) > 0 {
			t.Errorf("after a restart: %+v", left)
		}
	})
}
