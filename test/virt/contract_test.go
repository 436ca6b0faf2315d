package virt_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/test/rig"
)

// contract is what the server may count on, of the fake and of libvirt alike.
var contract = []struct {
	name string
	test func(*testing.T, *bed)
}{
	{"nothing there", nothingThere},
	{"power", power},
	{"disks", disks},
	{"missing files", missingFiles},
	{"neighbours", neighbours},
	{"adoption", adoption},
	{"live migration", liveMigration},
	{"fenced migration", fencedMigration},
}

func TestContractOnTheFake(t *testing.T) {
	for _, c := range contract {
		t.Run(c.name, func(t *testing.T) { c.test(t, fakeBed(t)) })
	}
}

type boots = map[string]int

var plain fleet.Call

func nothingThere(_ *testing.T, b *bed) {
	g := b.guest()
	for _, verb := range []fleet.Verb{fleet.Fence, fleet.Stop, fleet.Undefine, fleet.Tidy, fleet.Attach, fleet.Detach} {
		b.a.twice(verb, g, fleet.Call{Disk: volume("vdb")}, fleet.PowerNone)
	}
	for _, verb := range []fleet.Verb{fleet.Start, fleet.Pause, fleet.Unpause, fleet.Save} {
		b.a.refused(verb, g, plain, "no domain")
	}
	b.a.refused(fleet.MigratePerform, g, plain, "no migration")
}

func power(t *testing.T, b *bed) {
	n, g := b.a, b.guest()
	n.boot(g)
	first := n.sees(g, boots{"vda": 1})
	want := fleet.Domain{UUID: g.UUID, Name: "ostler-web-" + g.ID[:8], Power: fleet.PowerRunning, Size: g.Size, Guest: &g}
	if diff := cmp.Diff(want, n.survey().Domain(g.UUID)); diff != "" || !strings.Contains(n.console(g), "GUEST-READY") {
		t.Errorf("the domain (-want +got):\n%s\nits console:\n%s", diff, n.console(g))
	}
	n.refused(fleet.Undefine, g, plain, "running")
	n.refused(fleet.Tidy, g, plain, "running")
	n.refused(fleet.Create, g, fleet.Call{Disk: g.Root}, "using it")
	n.refused(fleet.Export, g, fleet.Call{Disk: g.Root}, "using it")
	files := n.files(g)
	if n.twice(fleet.Tidy, g, fleet.Call{KeepDomain: true}, fleet.PowerRunning); !slices.Equal(n.files(g), files) {
		t.Errorf("Tidy left %q of %q, which the domain uses", n.files(g), files)
	}

	n.twice(fleet.Pause, g, plain, fleet.PowerPaused)
	n.twice(fleet.Unpause, g, plain, fleet.PowerRunning)
	n.twice(fleet.Pause, g, plain, fleet.PowerPaused)
	n.twice(fleet.Save, g, plain, fleet.PowerSuspended)
	n.refused(fleet.Unpause, g, plain, "suspended")
	n.restart()
	n.twice(fleet.Fence, g, plain, fleet.PowerSuspended)
	n.twice(fleet.Start, g, plain, fleet.PowerRunning)
	if n.sees(g, boots{"vda": 1}) != first {
		t.Error("the guest did not go on from its save")
	}

	bigger := g
	bigger.Serial, bigger.Size.Memory = 2, 160*fleet.MiB
	n.twice(fleet.Define, bigger, plain, fleet.PowerRunning)
	if d := n.survey().Domain(g.UUID); d.Size != g.Size || d.Guest.Serial != 2 {
		t.Errorf("after Define the live domain has %s, and serial %d", d.Size, d.Guest.Serial)
	}
	n.twice(fleet.Stop, g, fleet.Call{Grace: grace}, fleet.PowerShutdown)
	n.twice(fleet.Start, g, plain, fleet.PowerRunning)
	if n.sees(g, boots{"vda": 2}) == first || n.survey().Domain(g.UUID).Size != bigger.Size {
		t.Error("the guest did not boot anew, at its new size")
	}
	n.twice(fleet.Save, g, plain, fleet.PowerSuspended)
	n.twice(fleet.Stop, g, plain, fleet.PowerShutdown)
	n.twice(fleet.Undefine, g, plain, fleet.PowerNone)
	n.remove(g)
}

func disks(t *testing.T, b *bed) {
	n, g, v := b.a, b.guest(), volume("vdb")
	n.boot(g)
	n.sees(g, boots{"vda": 1})
	n.twice(fleet.Create, g, fleet.Call{Disk: v}, "")
	n.twice(fleet.Attach, g, fleet.Call{Disk: v}, fleet.PowerRunning)
	n.sees(g, boots{"vda": 1, "vdb": 1})
	n.twice(fleet.Detach, g, fleet.Call{Disk: v, Grace: grace}, fleet.PowerRunning)
	n.sees(g, boots{"vda": 1})
	volumeSum := n.twice(fleet.Export, g, fleet.Call{Disk: v}, "").Sum

	snapshot := func(power fleet.PowerState) *fleet.Image {
		call, image := fleet.Call{Disk: fleet.Disk{File: "capture.qcow2"}}, b.image
		n.twice(fleet.Capture, g, call, power)
		image.Sum = n.twice(fleet.Export, g, call, power).Sum
		return &image
	}
	live := snapshot(fleet.PowerRunning)
	n.twice(fleet.Stop, g, plain, fleet.PowerShutdown)
	cold := snapshot(fleet.PowerShutdown)

	grown := fleet.Disk{File: "root-2.qcow2", Size: 2 * diskSize, Image: g.Root.Image}
	n.twice(fleet.Copy, g, fleet.Call{Disk: grown, From: g.Root.File}, "")
	rootSum := n.twice(fleet.Export, g, fleet.Call{Disk: grown}, "").Sum
	n.twice(fleet.Tidy, g, fleet.Call{Keep: []fleet.Disk{grown}}, fleet.PowerNone)
	want := []string{hypervisor.ConsoleFile, hypervisor.SeedFile, grown.File}
	for _, sum := range b.image.Sums() {
		want = append(want, hypervisor.ImageFile(sum))
	}
	if slices.Sort(want); !slices.Equal(n.files(g), want) {
		t.Errorf("Tidy left %q, want %q", n.files(g), want)
	}
	seed := must(os.ReadFile(n.path(g, hypervisor.SeedFile)))
	n.remove(g)

	// It moves, and is rescued from its own snapshot.
	n, g.Root, g.Volumes, g.Rescue = b.b, grown, []fleet.Disk{v}, &fleet.Disk{File: "rescue.qcow2", Image: live}
	n.furnish(g)
	n.twice(fleet.Import, g, fleet.Call{Disk: grown, Sum: rootSum}, "")
	n.twice(fleet.Import, g, fleet.Call{Disk: v, Sum: volumeSum}, "")
	n.start(g)
	n.sees(g, boots{"vda": 2, "vdb": 2, "vdy": 1})
	if !bytes.Equal(seed, must(os.ReadFile(n.path(g, hypervisor.SeedFile)))) {
		t.Error("the guest got another seed")
	}
	for _, file := range n.files(g) {
		if mode := must(os.Stat(n.path(g, file))).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has the mode %s", file, mode)
		}
	}
	n.remove(g)

	// An overlay is no image, since it would show the guest another of the node's files.
	overlay := b.image
	overlay.Sum = rootSum
	n.refused(fleet.Fetch, g, fleet.Call{Disk: fleet.Disk{Image: &overlay}}, "another file")
	n.refused(fleet.Import, g, fleet.Call{Disk: v, Sum: rootSum}, "another file")

	g.Root.Image, g.Volumes, g.Rescue = cold, nil, nil
	n.boot(g)
	n.sees(g, boots{"vda": 2})
	n.remove(g)
}

func missingFiles(t *testing.T, b *bed) {
	n, g := b.a, b.guest()
	for _, file := range []string{g.Root.File, hypervisor.ImageFile(b.image.Sum), hypervisor.ImageFile(b.image.Kernel), hypervisor.SeedFile} {
		n.furnish(g)
		n.once(fleet.Define, g, plain, fleet.PowerShutdown)
		if err := os.Remove(n.path(g, file)); err != nil {
			t.Fatal(err)
		}
		n.refused(fleet.Start, g, plain, "no such file")
		n.once(fleet.Fence, g, plain, fleet.PowerShutdown)
	}
	n.remove(g)
}

// neighbours share their image's files, and neither may lock the other out of them.
func neighbours(_ *testing.T, b *bed) {
	n, first, second := b.a, b.guest(), b.guest()
	second.NIC, second.Volumes = nil, []fleet.Disk{volume("vdc"), volume("vdx")}
	n.boot(first)
	n.boot(second)
	n.once(fleet.Stop, first, plain, fleet.PowerShutdown)
	n.once(fleet.Capture, first, fleet.Call{Disk: fleet.Disk{File: "capture.qcow2"}}, "")
	n.once(fleet.Start, first, plain, fleet.PowerRunning)
	n.remove(first)
	n.sees(second, boots{"vda": 1, "vdc": 1, "vdx": 1})
	n.once(fleet.Pause, second, plain, fleet.PowerPaused)
	n.once(fleet.Capture, second, fleet.Call{Disk: fleet.Disk{File: "capture.qcow2"}}, fleet.PowerPaused)
	n.remove(second)
}

func adoption(t *testing.T, b *bed) {
	n, g := b.a, fleet.Guest{ID: b.guest().ID, UUID: b.foreign("theirs"), Name: "mine", Owner: "<a & b>", Adopted: true}
	rig.Eventually(t, "the domain is noticed", func() bool { return n.survey().Domain(g.UUID).Power == fleet.PowerRunning })
	want := n.survey().Domain(g.UUID)
	if want.Guest != nil || want.Size != b.guest().Size {
		t.Errorf("someone else's domain is surveyed as %+v", want)
	}
	want.Guest = &g
	n.twice(fleet.Define, g, plain, fleet.PowerRunning)
	if diff := cmp.Diff(want, n.survey().Domain(g.UUID)); diff != "" {
		t.Errorf("the adopted domain (-want +got):\n%s", diff)
	}
	n.refused(fleet.MigrateBegin, g, plain, "adopted")
	capture := fleet.Call{Disk: fleet.Disk{File: "capture.qcow2"}}
	n.twice(fleet.Capture, g, capture, fleet.PowerRunning)
	n.twice(fleet.Stop, g, plain, fleet.PowerShutdown)
	n.twice(fleet.Capture, g, capture, fleet.PowerShutdown)

	driver := must(n.config.Connect(t.Context()))
	defer driver.Close()
	disk := must(driver.Inspect(t.Context(), g.UUID)).Drives[0].Path
	n.remove(g)
	if _, err := os.Stat(disk); err != nil {
		t.Errorf("the adopted guest's disk is gone: %v", err)
	}
}

var migrationSteps = []fleet.Verb{fleet.MigrateBegin, fleet.MigratePrepare, fleet.MigratePerform, fleet.MigrateFinish, fleet.MigrateConfirm}

// migrate takes so many steps of a live migration.
func migrate(g fleet.Guest, from, to *node, steps int, paused bool) (baton fleet.Baton) {
	from.t.Helper()
	to.furnish(g)
	for i, verb := range migrationSteps[:steps] {
		baton = []*node{from, to}[i%2].once(verb, g, fleet.Call{Baton: baton, Paused: paused}, "").Baton
	}
	return baton
}

func liveMigration(t *testing.T, b *bed) {
	g, v := b.guest(), volume("vdb")
	b.a.boot(g)
	b.a.sees(g, boots{"vda": 1})
	g.Volumes = []fleet.Disk{v}
	b.a.once(fleet.Create, g, fleet.Call{Disk: v}, "")
	b.a.once(fleet.Attach, g, fleet.Call{Disk: v}, "")
	first := b.a.sees(g, boots{"vda": 1, "vdb": 1})

	migrate(g, b.a, b.b, len(migrationSteps), false)
	b.a.once(fleet.Fence, g, plain, fleet.PowerNone)
	b.a.remove(g)
	if b.b.sees(g, boots{"vda": 1, "vdb": 1}) != first {
		t.Error("the guest booted again")
	}

	b.b.once(fleet.Pause, g, plain, fleet.PowerPaused)
	migrate(g, b.b, b.a, len(migrationSteps), true)
	b.b.remove(g)
	b.a.once(fleet.Fence, g, plain, fleet.PowerPaused)
	// With no Define, it starts from the definition that the migration left.
	b.a.once(fleet.Stop, g, plain, fleet.PowerShutdown)
	b.a.once(fleet.Start, g, plain, fleet.PowerRunning)
	b.a.sees(g, boots{"vda": 2, "vdb": 2})
	b.a.remove(g)
}

func fencedMigration(t *testing.T, b *bed) {
	from, to, g := b.a, b.b, b.guest()
	from.boot(g)
	first := from.sees(g, boots{"vda": 1})
	for _, killed := range []bool{false, true} {
		for i, want := range []struct{ source, destination fleet.PowerState }{
			{fleet.PowerRunning, fleet.PowerNone},
			{fleet.PowerRunning, fleet.PowerNone},
			{fleet.PowerPaused, fleet.PowerNone},
			{fleet.PowerPaused, fleet.PowerRunning},
			{fleet.PowerNone, fleet.PowerRunning},
		} {
			t.Logf("after %s, with the agents killed: %t", migrationSteps[i], killed)
			if migrate(g, from, to, i+1, false); killed {
				from.restart()
				to.restart()
			}
			from.twice(fleet.Fence, g, plain, want.source)
			to.twice(fleet.Fence, g, plain, want.destination)
			if want.destination != fleet.PowerNone {
				from, to = to, from
			}
			if migrationSteps[i] == fleet.MigratePerform {
				from.refused(fleet.Save, g, plain, "paused due to previous migration")
			}
			from.once(fleet.Unpause, g, plain, fleet.PowerRunning)
			to.remove(g)
			if from.sees(g, boots{"vda": 1}) != first {
				t.Fatal("the guest booted again")
			}
		}
	}

	// With the destination gone, Perform waits for a tunnel until Fence cuts it short.
	baton := migrate(g, from, to, 2, false)
	to.once(fleet.Fence, g, plain, fleet.PowerNone)
	dialled := from.nextDial()
	perform := from.ask(fleet.MigratePerform, g, fleet.Call{Baton: baton})
	rig.Eventually(t, "the source dials", dialled)
	from.once(fleet.Fence, g, plain, "")
	if from.await(perform).Reply.Error == "" {
		t.Error("Perform succeeded with no destination")
	}
	from.once(fleet.Unpause, g, plain, fleet.PowerRunning)
	from.sees(g, boots{"vda": 1})
	from.remove(g)
	to.remove(g)
}

// deaf is for a running guest that heeds no request.
func deaf(_ *testing.T, n *node, g fleet.Guest) {
	call := fleet.Call{Disk: volume("vdb"), Grace: 100 * time.Millisecond}
	n.once(fleet.Create, g, call, "")
	n.once(fleet.Attach, g, call, "")
	for range 2 {
		n.refused(fleet.Detach, g, call, "has not let go of vdb")
	}
	if n.once(fleet.Tidy, g, fleet.Call{KeepDomain: true}, ""); !slices.Contains(n.files(g), call.Disk.File) {
		n.t.Error("Tidy removed a disk that is still attached")
	}
	n.twice(fleet.Stop, g, call, fleet.PowerShutdown)
	n.remove(g)
}

func TestADeafGuestOnTheFake(t *testing.T) {
	b := fakeBed(t)
	g := b.guest()
	b.a.boot(g)
	b.a.fake.SetDeaf(true)
	if deaf(t, b.a, g); b.a.fake.Destroys(g.UUID) != 1 {
		t.Errorf("the guest was destroyed %d times", b.a.fake.Destroys(g.UUID))
	}
}

// crashes kills libvirt, then a guest, and then the whole of the first node.
func crashes(t *testing.T, b *bed, killDaemon, startDaemon func(), crash func(uuid string), reboot func()) {
	n, g := b.a, b.guest()
	n.boot(g)
	first, instance := n.sees(g, boots{"vda": 1}), n.survey().Instance
	regained := func(want fleet.PowerState) {
		t.Helper()
		rig.Eventually(t, "libvirt is regained", func() bool { s := n.survey(); return s.Trouble == "" && s.Instance != instance })
		instance = n.survey().Instance
		n.once(fleet.Fence, g, plain, want)
	}
	killDaemon()
	rig.Eventually(t, "the trouble is reported", func() bool { return n.survey().Trouble != "" })
	startDaemon()
	if regained(fleet.PowerRunning); n.sees(g, boots{"vda": 1}) != first {
		t.Error("the guest did not outlive libvirt")
	}

	crash(g.UUID)
	rig.Eventually(t, "the crash is noticed", func() bool { return n.survey().Domain(g.UUID).Power == fleet.PowerCrashed })
	n.twice(fleet.Stop, g, plain, fleet.PowerCrashed)
	n.twice(fleet.Start, g, plain, fleet.PowerRunning)
	n.sees(g, boots{"vda": 2})

	reboot()
	regained(fleet.PowerShutdown)
	n.once(fleet.Start, g, plain, fleet.PowerRunning)
	n.sees(g, boots{"vda": 3})
	n.remove(g)
}

func TestCrashesOnTheFake(t *testing.T) {
	b := fakeBed(t)
	fake := b.a.fake
	crashes(t, b, func() { fake.SetReachable(false) }, func() { fake.SetReachable(true) }, fake.Crash, fake.Reboot)
}
