package vms

import (
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

func inState(state string) func(api.VM) bool {
	return func(v api.VM) bool { return v.State == state && v.Operation == nil }
}

func (c *cloud) refused(words string) func(api.VMOperation, error) {
	return func(_ api.VMOperation, err error) {
		c.t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			c.t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
}

func TestWhatAGuestDoesByItselfIsNoticed(t *testing.T) {
	c := newCloud(t, "")
	a := c.boot(api.VMBoot{Name: "a", On: "h1"})
	c.hosts[0].ShutDown(a.UUID)
	c.awaitVM("a", "is stopped", inState("stopped"))
	c.act("a", do("start"))
	c.killServer()
	c.hosts[0].Crash(a.UUID)
	c.restartServer()
	if v := c.awaitVM("a", "is stopped", inState("stopped")); v.PowerState != "CRASHED" || len(c.events("vm.stopped")) != 1 || len(c.events("vm.crashed")) != 1 {
		t.Error(c.story())
	}
}

func TestAfterAHostRebootsWhatWasRunningStarts(t *testing.T) {
	c := newCloud(t, "recovery: settle")
	h := c.hosts[0]
	for _, name := range []string{"running", "rescued", "stopped"} {
		c.boot(api.VMBoot{Name: name, On: "h1"})
	}
	c.act("rescued", do("rescue"))
	c.act("stopped", do("stop"))
	h.killAgent()
	h.Reboot()
	c.killServer()
	c.restartServer()
	h.boot = "second"
	h.startAgent()
	c.truthful()
	for name, want := range map[string]string{"running": "active", "rescued": "rescued", "stopped": "stopped"} {
		if c.vm(name).State != want {
			t.Error(c.story())
		}
	}
}

func TestDrainingMigratesVMs(t *testing.T) {
	c := newCloud(t, "")
	guests := make(map[string]string)
	for _, name := range []string{"running", "paused", "stopped"} {
		guests[name] = c.hosts[0].BootID(c.boot(api.VMBoot{Name: name, On: "h1"}).UUID)
		c.write(name, "vda", name)
	}
	c.act("paused", do("pause"))
	c.act("stopped", do("stop"))
	c.do(func(tx *control.Tx) error { _, err := tx.MarkDown("h2", "admin", "repairs", false); return err })
	c.do(func(tx *control.Tx) error { _, err := tx.MarkDown("h1", "admin", "repairs", true); return err })
	if v := c.vm("running"); !strings.Contains(v.Waiting, "cannot move yet: no node can take") {
		t.Errorf("with nowhere to go: %+v", v)
	}
	stranded := view(c, func(s *control.State) map[string]bool { return vm.Stranded(s, time.Now()) })
	if len(stranded) != len(guests) {
		t.Errorf("the status is told of these VMs: %v", stranded)
	}
	c.do(func(tx *control.Tx) error { _, err := tx.BringUp("h2", "admin"); return err })
	for name, state := range map[string]string{"running": "active", "paused": "paused", "stopped": "stopped"} {
		v := c.awaitVM(name, "has moved", func(v api.VM) bool { return v.Node == "h2" && v.Operation == nil })
		if v.State != state || c.read(name, "vda") != name || state != "stopped" && c.hosts[1].BootID(v.UUID) != guests[name] {
			t.Error(c.story())
		}
	}
	c.truthful()
}

func TestBackupsRotateAndRebuild(t *testing.T) {
	c := newCloud(t, "")
	c.boot(api.VMBoot{Name: "a"})
	c.act("a", api.VMAction{Action: "backup", Series: "weekly", Name: "week"})
	for _, day := range []string{"mon", "tue", "wed"} {
		c.write("a", "vda", day)
		c.act("a", api.VMAction{Action: "backup", Rotation: 2, Name: day})
	}
	names := func() (names string) {
		for _, i := range view(c, func(s *control.State) []api.Image { return vm.Images(s, admin, c.blobs.Has) }) {
			names += i.Name + " "
		}
		return names
	}
	if c.act("a", api.VMAction{Action: "rebuild", Image: "tue"}); names() != "base week tue wed " || c.read("a", "vda") != "tue" {
		t.Errorf("the images are %q\n%s", names(), c.story())
	}
	// Its image is rotated out, and it can still be moved.
	c.act("a", api.VMAction{Action: "backup", Rotation: 1, Name: "thu"})
	c.sweep()
	if c.act("a", do("migrate")); names() != "base week thu " || c.read("a", "vda") != "tue" {
		t.Errorf("the images are %q", names())
	}
	c.empty()
}

func TestASoftDeletedVMIsReclaimed(t *testing.T) {
	c := newCloud(t, "---\nvms: {reclaimAfter: 50ms}")
	c.boot(api.VMBoot{Name: "a"})
	c.act("a", do("soft-delete"))
	c.awaitVM("a", "is deleted", inState("deleted"))
	c.empty()
}

func TestOtherPeoplesDomains(t *testing.T) {
	c := newCloud(t, "")
	h := c.hosts[0]
	theirs := h.AddForeign("theirs", fleet.Resources{CPU: fleet.Core, Memory: 3 * fleet.GiB})
	bootID := h.BootID(theirs)
	c.until("it is seen", func() bool { return len(view(c, vm.Unmanaged)) == 1 })
	c.refused("h1 does not have")(c.beginBoot(api.VMBoot{Name: "a", On: "h1", VMSize: api.VMSize{Memory: "2Gi"}}))
	c.boot(api.VMBoot{Name: "a", On: "h1"})
	c.do(func(tx *control.Tx) error { _, err := tx.MarkDown("h1", "admin", "repairs", true); return err })
	c.awaitVM("a", "has moved", func(v api.VM) bool { return v.Node == "h2" && v.Operation == nil })
	c.do(func(tx *control.Tx) error { _, err := tx.BringUp("h1", "admin"); return err })

	c.do(func(tx *control.Tx) error {
		_, err := vm.Adopt(tx, admin, api.VMAdoption{Node: "h1", Domain: "theirs"})
		return err
	})
	if v := c.awaitVM("theirs", "is adopted", inState("active")); h.BootID(theirs) != bootID || v.MemoryBytes != int64(3*fleet.GiB) || v.Fault != "" {
		t.Error(c.story())
	}
	c.write("theirs", "vda", "own")
	c.refused("was adopted")(c.begin("theirs", do("migrate")))
	c.act("theirs", do("reboot"), do("suspend"), do("resume"), snapshot, do("delete"))
	if c.boot(api.VMBoot{Name: "copy", Image: "made"}); c.read("copy", "vda") != "own" {
		t.Error("its snapshot is not of its disk")
	}
	c.empty()
}

func TestRoomAndAddressesRunOut(t *testing.T) {
	c := newCloud(t, "")
	large := api.VMSize{Memory: "3Gi"}
	c.boot(api.VMBoot{Name: "a", VMSize: large})
	c.boot(api.VMBoot{Name: "b", VMSize: large})
	c.refused("h1 and h2 do not have")(c.beginBoot(api.VMBoot{Name: "c", VMSize: large}))
	if v := c.act("a", api.VMAction{Action: "resize", VMSize: api.VMSize{Memory: "4Gi"}}); v.Node != "h1" {
		t.Errorf("a resize that fits its own node went to %s", v.Node)
	}
	c.act("a", do("revert"), do("shelve"))
	c.boot(api.VMBoot{Name: "c", VMSize: large})
	c.refused("do not have")(c.begin("a", do("unshelve")))
	c.refused("every address")(c.beginBoot(api.VMBoot{Name: "d"}))
	if usage := view(c, vm.Usage); len(usage) != 1 || usage[0].VMs != 3 || usage[0].MemoryBytes != int64(6*fleet.GiB) {
		t.Errorf("usage: %+v", usage)
	}
	c.empty()
}
