package virt_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/agent/libvirt"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

func tinyImage(tiny rig.Guest, blobs *blob.Folder) fleet.Image {
	add := func(path string) string { return keep(blobs, bytes.NewReader(must(os.ReadFile(path)))) }
	return fleet.Image{Name: "tiny", Sum: add(tiny.Disk), Format: "qcow2", Size: diskSize, Kernel: add(tiny.Kernel), Initrd: add(tiny.Initrd), Cmdline: tiny.Cmdline}
}

func TestContractOnRealLibvirt(t *testing.T) {
	tiny, site := rig.TinyGuest(t), rig.New(t)
	first, second := site.Libvirt("a"), site.Libvirt("b")
	blobs := blob.NewFolder(site.Path("images"))
	image := tinyImage(tiny, blobs)
	run := func(name string, test func(*testing.T, *bed)) {
		t.Run(name, func(t *testing.T) {
			transport := virt.NewTransport(blobs)
			test(t, &bed{
				// Only the first's folder is short enough for a migration's sockets.
				a:     realNode(t, first, site.Path("a"), transport),
				b:     realNode(t, second, site.Path(strings.Repeat("b", 100)), transport),
				blobs: blobs, image: image, foreign: first.AddForeign,
			})
		})
	}
	for _, c := range contract {
		run(c.name, c.test)
	}
	run("events", eventsTellOfChanges)
	run("seed", seedReachesTheGuest)
	run("boot loader", bootLoader)
	run("missing bridge", func(_ *testing.T, b *bed) {
		g := b.guest()
		g.NIC.Bridge = "br9"
		b.a.furnish(g)
		b.a.once(fleet.Define, g, plain, "")
		b.a.refused(fleet.Start, g, plain, "the bridge br9 is missing")
		b.a.remove(g)
	})
	run("crashes", func(t *testing.T, b *bed) {
		crashes(t, b, first.KillDaemon, first.StartDaemon, first.Crash, func() { first.PowerOff(); first.PowerOn() })
	})
}

func realNode(t *testing.T, host *rig.Libvirt, dir string, transport hypervisor.Transport) *node {
	n := &node{t: t, config: hypervisor.Config{Dir: dir, Connect: must(libvirt.ParseURI(host.URI())).Connect, Transport: transport}}
	// It waits for a new tick, which shows too that the guest is running.
	n.look = func(g fleet.Guest) sight {
		t.Helper()
		old := rig.LastTick(n.console(g))
		var tick rig.Tick
		if !rig.Poll(func() bool {
			tick = rig.LastTick(n.console(g))
			return tick.Count != old.Count || tick.Boot != old.Boot
		}) {
			t.Fatalf("the guest does not tick; its console:\n%s", n.console(g))
		}
		s := sight{Boot: tick.Boot, Boots: make(map[string]int)}
		for serial, count := range tick.Disks {
			switch {
			case serial == "root" && g.Rescue != nil:
				s.Boots["vdy"] = count
			case serial == "root" || serial == "rescue":
				s.Boots["vda"] = count
			default:
				s.Boots[strings.TrimPrefix(serial, "id-")] = count
			}
		}
		return s
	}
	n.open()
	t.Cleanup(func() {
		if left, _ := filepath.Glob(filepath.Join(dir, "guests/*")); left != nil && !t.Failed() {
			t.Errorf("folders are left: %q", left)
		}
	})
	return n
}

// eventsTellOfChanges makes more changes than a new connection has unasked looks, so only libvirt's events can tell of all.
func eventsTellOfChanges(t *testing.T, b *bed) {
	n, g := b.a, b.guest()
	n.boot(g)
	onlooker := must(n.config.Connect(t.Context()))
	defer onlooker.Close()
	for range 5 {
		for _, verb := range []fleet.Verb{fleet.Pause, fleet.Unpause} {
			n.once(verb, g, plain, "")
			rig.Eventually(t, "another connection is told of "+string(verb), func() bool {
				select {
				case _, alive := <-onlooker.Changes():
					return alive
				default:
					return false
				}
			})
		}
	}
	n.remove(g)
}

func seedReachesTheGuest(t *testing.T, b *bed) {
	g := b.guest()
	g.SSHKey, g.Root.Size = "ssh-ed25519 AAAA me: #1", 2*diskSize
	b.a.boot(g)
	b.a.sees(g, boots{"vda": 1})
	for _, want := range []string{`instance-id: "` + g.ID, g.SSHKey, "SEED user-data: #cloud-config", "sectors=262144", "mac=" + g.NIC.MAC + " address=" + g.NIC.Address} {
		if !strings.Contains(b.a.console(g), want) {
			t.Errorf("the console lacks %q:\n%s", want, b.a.console(g))
		}
	}
	b.a.remove(g)
}

// bootLoader boots a raw image whose first sector prints on the serial port.
func bootLoader(t *testing.T, b *bed) {
	const greeting = "BOOTED"
	code := []byte{0xba, 0xf8, 0x03} // mov dx, 0x3f8
	for _, c := range []byte(greeting) {
		code = append(code, 0xb0, c, 0xee) // mov al, c; out dx, al
	}
	disk := make([]byte, fleet.MiB)
	copy(disk, append(code, 0xf4, 0xeb, 0xfd)) // hlt, for ever
	copy(disk[510:], []byte{0x55, 0xaa})
	g := b.guest()
	g.Root.Image = &fleet.Image{Name: "sector", Sum: keep(b.blobs, bytes.NewReader(disk)), Format: "raw", Size: fleet.MiB}
	b.a.boot(g)
	rig.Eventually(t, "the boot sector runs", func() bool { return strings.Contains(b.a.console(g), greeting) })
	deaf(t, b.a, g)
}
