package vms

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/vm"
	"github.com/ostler-fleet/ostler/test/virt"
)

// These are the ways in which a second mishap, or a plain request, could cost a disk.

var resizeToH2 = api.VMAction{Action: "resize", To: "h2", VMSize: api.VMSize{Memory: "2Gi"}}

// remove has a host die, and an admin give it up.
func (c *cloud) remove(h *host) {
	h.killAgent()
	c.do(func(tx *control.Tx) error { return tx.RemoveNode(h.name, "admin", true) })
}

func TestTheLastCopyIsNeverCleanedUp(t *testing.T) {
	for _, where := range []string{"before start", "before tidy", "resized"} {
		c := newCloud(t, impatient)
		c.addVolume()
		c.boot(api.VMBoot{Name: "a", On: "h1", Volumes: []string{"data"}})
		c.write("a", "vda", "precious")
		c.write("a", "vdb", "records")
		if where == "resized" {
			c.act("a", resizeToH2)
			c.remove(c.hosts[1])
		} else {
			reached, letGo := c.trap(func(p point) bool { return p.String() == where && (p.call.Verb != fleet.Tidy || p.host.name == "h1") })
			_, err := c.begin("a", do("migrate"))
			c.check(err)
			<-reached
			c.remove(c.hosts[1])
			letGo()
		}
		c.calm()
		if v := c.vm("a"); v.State != "stopped" || v.Node != "h1" || view(c, vm.Volumes)[0].Doubt == "" {
			t.Fatalf("%s:\n%s", where, c.story())
		}
		if c.act("a", do("start")); c.read("a", "vda") != "precious" || c.read("a", "vdb") != "records" {
			t.Errorf("%s: its data is gone\n%s", where, c.story())
		}
	}
}

func TestALostVMIsFoundWhenItsNodeJoinsAgain(t *testing.T) {
	c := newCloud(t, impatient)
	a, h := c.boot(api.VMBoot{Name: "a", On: "h1"}), c.hosts[0]
	c.remove(h)
	if b := c.boot(api.VMBoot{Name: "b"}); b.Address == a.Address {
		t.Error("its address was given away")
	}
	c.do(func(tx *control.Tx) (err error) { h.id, err = tx.Enrol(h.name, "again", ""); return err })
	h.startAgent()
	c.awaitVM("a", "is found", inState("active"))
	c.empty()
}

func TestAVMWithARescueDiskIsRescued(t *testing.T) {
	c := newCloud(t, "")
	c.boot(api.VMBoot{Name: "a", On: "h1"})
	c.write("a", "vda", "precious")
	c.act("a", do("rescue"))
	c.hosts[0].Fail("Start", "cannot allocate memory", virt.Always)
	c.ended(c.begin("a", do("unrescue")))
	c.hosts[0].Fail("Start", "", 0)
	if _, err := c.begin("a", do("migrate")); err == nil || c.vm("a").State != "rescued" {
		t.Fatalf("it may be moved with its rescue disk\n%s", c.story())
	}
	if c.act("a", do("unrescue"), do("migrate")); c.read("a", "vda") != "precious" {
		t.Error("its disk is gone")
	}
	c.empty()
}

func TestARebootDoesNotConfirmAResize(t *testing.T) {
	for _, mishap := range []string{"crash", "failure"} {
		c := newCloud(t, "recovery: settle")
		c.boot(api.VMBoot{Name: "a", On: "h1"})
		c.write("a", "vda", "old")
		c.act("a", resizeToH2)
		c.write("a", "vda", "new")
		if mishap == "failure" {
			c.hosts[1].Fail("Start", "cannot allocate memory", virt.Always)
			c.ended(c.begin("a", do("reboot")))
		} else {
			reached, letGo := c.trap(at("before stop"))
			op, err := c.begin("a", do("reboot"))
			<-reached
			c.killServer()
			letGo()
			c.restartServer()
			c.ended(op, err)
		}
		if c.act("a", do("revert")).State == "stopped" {
			c.act("a", do("start"))
		}
		if c.read("a", "vda") != "old" {
			t.Errorf("after a %s, it did not go back\n%s", mishap, c.story())
		}
		c.empty()
	}
}

func TestAVMWhoseDisksAreGoneCanBeDeleted(t *testing.T) {
	c := newCloud(t, "")
	c.addVolume()
	a := c.boot(api.VMBoot{Name: "a", On: "h1", Volumes: []string{"data"}})
	c.act("a", do("stop"))
	c.check(os.RemoveAll(filepath.Join(c.dir, "h1", "guests", a.ID)))
	if c.ended(c.begin("a", do("delete"))).State != fleet.Failed {
		t.Error("its volume was given up unasked")
	}
	c.act("a", api.VMAction{Action: "delete", Force: true})
	if volume := view(c, vm.Volumes)[0]; volume.VM != "" || volume.Doubt == "" {
		t.Errorf("%+v", volume)
	}
	c.empty()
}

func TestAnOperationCanBeCancelled(t *testing.T) {
	c := newCloud(t, "")
	cancel := func(where string, begin func() (api.VMOperation, error)) {
		reached, letGo := c.trap(at(where))
		op, err := begin()
		<-reached
		_, refused := c.begin("a", do("cancel"))
		letGo()
		if ended := c.ended(op, err); refused != nil || ended.State != fleet.Cancelled {
			t.Fatalf("%s: %v, and it %s\n%s", where, refused, ended.State, c.story())
		}
		c.truthful()
	}
	cancel("after fetch", func() (api.VMOperation, error) { return c.beginBoot(api.VMBoot{Name: "a"}) })
	if failed := c.events("run.failed"); len(failed) > 0 {
		t.Errorf("a node is blamed: %v", failed)
	}
	c.act("a", do("delete"))
	c.boot(api.VMBoot{Name: "a", On: "h1"})
	for action, where := range map[string]string{"migrate": "after import", "live-migrate": "after migrate-perform", "shelve": "after export"} {
		cancel(where, func() (api.VMOperation, error) { return c.begin("a", do(action)) })
		if v := c.vm("a"); v.State != "active" || v.Node != "h1" {
			t.Errorf("%s:\n%s", action, c.story())
		}
	}

	reached, letGo := c.trap(at("before tidy"))
	op, err := c.begin("a", do("migrate"))
	<-reached
	if _, err := c.begin("a", do("cancel")); err == nil {
		t.Error("a move that has arrived was cancelled")
	}
	letGo()
	c.succeed(op, err)
	c.empty()
}

func TestAStartAfterAHostRebootIsTriedAgain(t *testing.T) {
	c := newCloud(t, "")
	h := c.hosts[0]
	c.boot(api.VMBoot{Name: "a", On: "h1"})
	h.killAgent()
	h.Reboot()
	h.Fail("Start", "Cannot get interface MTU on br0", 1)
	h.boot = "second"
	h.startAgent()
	c.awaitVM("a", "runs again", func(v api.VM) bool { return v.State == "active" && v.PowerState == "RUNNING" && v.Operation == nil })
	if len(c.events("vm.failed")) != 1 || len(c.events("vm.stopped")) > 0 {
		t.Error(c.story())
	}
}

func TestARollBackClaimsOnlyWhatItRestores(t *testing.T) {
	for action, want := range map[string]string{"suspend": "stopped", "pause": "active"} {
		c := newCloud(t, "")
		c.boot(api.VMBoot{Name: "a", On: "h1"})
		c.act("a", do(action))
		c.transport.Admit = func(string, string) error { return fleet.Refuse(fleet.Conflict, "disk full") }
		c.ended(c.begin("a", do("shelve")))
		if failed := c.events("vm.failed"); len(failed) != 1 || !strings.HasSuffix(failed[0].Message, "The VM is "+want) {
			t.Errorf("after %s:\n%s", action, c.story())
		}
	}
}

func TestASeriesKeepsItsRotation(t *testing.T) {
	c := newCloud(t, "")
	c.boot(api.VMBoot{Name: "a"})
	for i := range 9 {
		c.act("a", api.VMAction{Action: "backup", Rotation: 9, Name: fmt.Sprint("b", i)})
	}
	if result := c.ended(c.begin("a", api.VMAction{Action: "backup", Name: "last"})).Result; result != "backup last is on the server; b0 is rotated out" {
		t.Error(result)
	}
}

func TestAnImagesNameIsItsOwners(t *testing.T) {
	c := newCloud(t, "")
	for _, name := range []string{"first", "second"} {
		var op api.VMOperation
		user := fleet.User{Name: name, Role: fleet.RoleUser}
		c.do(func(tx *control.Tx) (err error) {
			tx.SQL.AddUser(name, tx.Now)
			op, err = vm.Boot(tx, user, api.VMBoot{Name: name, Image: "base"})
			return err
		})
		c.succeed(op, nil)
		c.write(name, "vda", name+"'s")
		c.act(name, api.VMAction{Action: "snapshot", Name: "before"})
		if seen := view(c, func(s *control.State) []api.Image { return vm.Images(s, user, c.blobs.Has) }); len(seen) != 2 {
			t.Errorf("%s sees %+v", name, seen)
		}
	}
	if c.act("second", api.VMAction{Action: "rebuild", Image: "before"}); c.read("second", "vda") != "second's" {
		t.Error("an admin's rebuild gave it another user's disk")
	}
	if c.try(func(tx *control.Tx) error { _, err := vm.RemoveImage(tx, admin, "before"); return err }) == nil {
		t.Error("one of two images was removed by their name")
	}
}
