package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A realCloud has real hypervisors, and the VM a, with the volume data.
type realCloud struct {
	*cloud
	hosts  map[string]*rig.Libvirt
	volume string // its id, by which the guest knows it
	tick   rig.Tick
}

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHRlc3R0ZXN0dGVzdHRlc3R0ZXN0dGVzdHRlc3R0ZXN0"

func newRealCloud(t *testing.T) *realCloud {
	guest, s := rig.TinyGuest(t), rig.New(t)
	t.Parallel()
	c := &realCloud{hosts: map[string]*rig.Libvirt{"h1": s.Libvirt("h1"), "h2": s.Libvirt("h2")}}
	c.cloud = newCloud(t, s, [2]string{c.hosts["h1"].URI(), c.hosts["h2"].URI()}, guest.Disk, "--kernel", guest.Kernel, "--initrd", guest.Initrd, "--cmdline", guest.Cmdline)
	c.volume = rig.JSON[api.Volume](c.Site, "volume", "create", "data", "--size", "8Mi").ID
	c.expect("boot a --image base --memory 128Mi --volume data --on h1 --ssh-key "+c.Write("key.pub", publicKey), "active", "RUNNING")
	c.booted(1, 1)
	return c
}

// await waits for a tick of the guest's.
func (c *realCloud) await(what string, holds func(rig.Tick) bool) {
	c.t.Helper()
	var tick rig.Tick
	if !rig.Poll(func() bool {
		tick = rig.LastTick(c.Run("vm", "console-log", "a").Stdout)
		return tick.Count > 0 && holds(tick)
	}) {
		c.t.Fatalf("gave up waiting until %s: it was at %+v, and is at %+v\n%s", what, c.tick, tick, c.OK("events", "--vm", "a"))
	}
	c.tick = tick
}

// booted waits for a fresh boot, in which the guest's disk and its volume have been seen so many times.
func (c *realCloud) booted(root, volume int) {
	c.t.Helper()
	c.await(fmt.Sprint("it has booted, with the counts ", root, " and ", volume), func(tick rig.Tick) bool {
		return tick.Boot != c.tick.Boot && tick.Disks["root"] == root && tick.Disks[c.volume] == volume
	})
}

// ranOn waits for the counter to go on from where it was, in the same boot.
func (c *realCloud) ranOn() {
	c.t.Helper()
	c.await("its counter runs on", func(tick rig.Tick) bool { return tick.Boot == c.tick.Boot && tick.Count > c.tick.Count+1 })
}

// only checks that the hypervisors have one domain, with so many disks, or else nothing.
func (c *realCloud) only(node string, disks int) {
	c.t.Helper()
	for name, host := range c.hosts {
		files, _ := filepath.Glob(c.Path(name + "/guests/*/*qcow2*"))
		domains, want := 0, 0
		if name == node {
			domains, want = 1, disks
		}
		if len(host.Domains()) != domains || len(files) != want {
			c.t.Errorf("%s has the domains %q and the disks %q", name, host.Domains(), files)
		}
	}
}

func TestRealLibvirtOperations(t *testing.T) {
	c := newRealCloud(t)
	if console := c.OK("vm", "console-log", "a"); !strings.Contains(console, "address=10.0.0.2/24") || !strings.Contains(console, publicKey) {
		t.Errorf("the guest has not been given its address and key:\n%s", console)
	}
	c.expect("pause a", "paused", "PAUSED")
	c.expect("unpause a", "active", "RUNNING")
	c.expect("suspend a", "suspended", "SUSPENDED")
	c.expect("resume a", "active", "RUNNING")
	c.ranOn()
	if c.expect("migrate a --live", "active", "RUNNING").Node != "h2" {
		t.Fatal("it has not moved")
	}
	c.ranOn()
	c.only("h2", 2)
	c.expect("snapshot a first", "active", "RUNNING")
	c.ranOn()

	c.expect("stop a", "stopped", "SHUTDOWN")
	c.expect("start a", "active", "RUNNING")
	c.booted(2, 2)
	c.expect("reboot a", "active", "RUNNING")
	c.booted(3, 3)
	c.expect("backup a --name third --rotation 1", "active", "RUNNING")
	c.expect("migrate a", "active", "RUNNING")
	c.booted(4, 4)
	c.only("h1", 2)

	c.expect("rescue a", "rescued", "RUNNING")
	c.await("it has both disks", func(tick rig.Tick) bool {
		return tick.Disks["rescue"] == 1 && tick.Disks["root"] == 4 && tick.Disks[c.volume] == 5
	})
	c.expect("unrescue a", "active", "RUNNING")
	c.booted(5, 6)
	c.expect("resize a --memory 160Mi --disk 128Mi --to h2", "resized", "RUNNING")
	c.booted(6, 7)
	c.expect("revert a", "active", "RUNNING")
	c.await("it is as it was", func(tick rig.Tick) bool { return tick.Disks["root"] == 6 && tick.Disks[c.volume] == 8 })
	c.expect("resize a --cpu 2 --disk 96Mi", "resized", "RUNNING")
	c.booted(7, 9)
	if v := c.expect("confirm a", "active", "RUNNING"); !strings.Contains(c.OK("vm", "console-log", "a"), "sectors=196608") || c.hosts[v.Node].Virsh("vcpucount", "--live", "--active", v.UUID) != "2" {
		t.Error("the guest does not have its new size")
	}
	c.only("h1", 2)

	c.expect("shelve a", "shelved", "NIL")
	c.only("", 0)
	c.expect("unshelve a --to h2", "active", "RUNNING")
	c.booted(8, 10)
	c.expect("rebuild a --image third", "active", "RUNNING")
	c.booted(4, 11)
	c.OK("volume", "detach", "data")
	c.await("its volume has gone", func(tick rig.Tick) bool { return len(tick.Disks) == 1 })
	c.OK("volume", "attach", "data", "a")
	c.await("its volume is back", func(tick rig.Tick) bool { return tick.Disks[c.volume] == 12 })
	c.expect("delete a --soft", "soft_deleted", "SHUTDOWN")
	v := c.expect("restore a", "active", "RUNNING")
	c.booted(5, 13)

	c.hosts["h2"].KillDaemon()
	c.hosts["h2"].StartDaemon()
	c.hosts["h2"].Crash(v.UUID)
	rig.Eventually(t, "the crash is noticed", func() bool { return len(c.Events("vm.crashed")) == 1 })
	c.expect("delete a", "deleted", "NIL")
	c.only("", 0)

	c.hosts["h1"].AddForeign("theirs")
	rig.Eventually(t, "their domain is seen", func() bool { return strings.Contains(c.OK("vm", "list", "--unmanaged"), "theirs") })
	c.expect("adopt h1 theirs", "active", "RUNNING")
	c.expect("snapshot theirs copy", "active", "RUNNING")
	c.expect("stop theirs --hard", "stopped", "SHUTDOWN")
	c.expect("start theirs", "active", "RUNNING")
	c.expect("delete theirs", "deleted", "NIL")
	c.only("", 0)
}

func TestRealLibvirtCrashes(t *testing.T) {
	c := newRealCloud(t)
	recoveries := 0
	crash := func(victim, point, line string) (api.VM, rig.Result) {
		t.Helper()
		r := c.crash(victim, point, line)
		v, events := c.vm("a"), c.Events("vm.recovered")
		actual := map[string]string{"running": "RUNNING", "shut off": "SHUTDOWN"}[c.hosts[v.Node].Virsh("domstate", v.UUID)]
		if recoveries++; v.TaskState != nil || v.PowerState != actual || len(events) != recoveries {
			t.Fatalf("%s, killed %s of %s: %+v, and its domain is %s\n%s", victim, point, line, v, actual, c.OK("events", "--vm", "a"))
		}
		c.only(v.Node, 2)
		return v, r
	}
	for _, mode := range []string{"resume", "settle"} {
		c.OK("config", "reload", c.Write("mode.yaml", vmSettings+"recovery: "+mode))
		for i, verb := range []string{"begin", "prepare", "perform", "finish", "confirm"} {
			for j, when := range []string{"before", "after"} {
				for k, victim := range []string{"server", "agent"} {
					if mode == "settle" && (i+j+k)%2 == 0 {
						continue
					}
					from := c.vm("a").Node
					v, r := crash(victim, when+" migrate-"+verb, "migrate a --live")
					if c.ranOn(); v.State != "active" || (r.Status == 0) != (v.Node != from) || mode == "resume" && r.Status != 0 {
						t.Fatalf("%s, %s killed %s %s: %+v\n%+v", mode, victim, when, verb, v, r)
					}
				}
			}
		}
	}

	if v, _ := crash("agent", "after stop", "rescue a"); v.State != "stopped" {
		t.Errorf("the table says stopped: %+v", v)
	}
	c.do("start a")
	c.booted(2, 2)
	c.OK("config", "reload", c.Write("mode.yaml", vmSettings))
	crash("server", "before capture", "snapshot a made")
	c.ranOn()
	crash("agent", "after import", "migrate a")
	c.booted(3, 3)
	crash("server", "after define", "rebuild a --image made")
	c.booted(3, 4)
	if images, _ := os.ReadDir(c.Path("home/images")); len(rig.JSON[[]api.Image](c.Site, "image", "list")) != 2 || strings.HasPrefix(images[0].Name(), ".") {
		t.Errorf("the server has %v", images)
	}
	c.expect("delete a", "deleted", "NIL")
	c.only("", 0)
}
