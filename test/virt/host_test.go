package virt_test

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestARepeatedCallIsAnsweredAndNotMadeAgain(t *testing.T) {
	b := fakeBed(t)
	n, g := b.a, b.guest()
	n.boot(g)
	n.fake.Fail("Pause", "the monitor\nis stuck", 1)
	call := n.ask(fleet.Pause, g, plain)
	n.await(call)
	n.link()
	n.host.Apply([]fleet.Call{call})
	if again := n.await(call); again.Reply.Error != "the monitor is stuck" || again.Survey.Domain(g.UUID).Power != fleet.PowerRunning {
		t.Errorf("the second reply is %+v, with %+v", again.Reply, again.Survey)
	}
	n.once(fleet.Pause, g, plain, fleet.PowerPaused)
}

// stopping begins a Stop that would last an hour.
func stopping(b *bed) (fleet.Guest, fleet.Call) {
	n, g, begun := b.a, b.guest(), make(chan struct{})
	n.config.Around = func(call fleet.Call, done bool) {
		if call.Verb == fleet.Stop && !done {
			close(begun)
		}
	}
	n.restart()
	n.boot(g)
	n.fake.SetDeaf(true)
	call := n.ask(fleet.Stop, g, fleet.Call{Grace: time.Hour})
	<-begun
	return g, call
}

func TestALaterCallCutsTheLastShort(t *testing.T) {
	b := fakeBed(t)
	g, stop := stopping(b)
	b.a.once(fleet.Fence, g, plain, fleet.PowerRunning)
	if last := b.a.answer(stop.ID); last == nil || !strings.Contains(last.Reply.Error, "cut short") {
		t.Errorf("Stop was answered with %+v", last)
	}
}

func TestACallIsNotAnsweredOnceLibvirtHasBeenLost(t *testing.T) {
	b := fakeBed(t)
	g, stop := stopping(b)
	n, instance := b.a, b.a.survey().Instance
	n.fake.SetReachable(false)
	n.fake.SetReachable(true)
	rig.Eventually(t, "libvirt is regained", func() bool { return n.survey().Instance != instance })
	n.host.Apply([]fleet.Call{stop})
	if n.once(fleet.Fence, g, plain, fleet.PowerRunning); n.answer(stop.ID) != nil {
		t.Error("Stop was answered")
	}
}

func TestAHostStartsWithoutLibvirt(t *testing.T) {
	n := fakeBed(t).a
	n.fake.SetReachable(false)
	n.restart()
	first := n.survey()
	if !strings.Contains(first.Trouble, "cannot connect") {
		t.Fatalf("the first survey is %+v", first)
	}
	n.fake.SetReachable(true)
	rig.Eventually(t, "libvirt is reached", func() bool { return n.survey().Trouble == "" && n.survey().Instance != first.Instance })
}

func TestCloseDoesNotWaitForAround(t *testing.T) {
	for after, want := range map[bool]fleet.PowerState{false: fleet.PowerRunning, true: fleet.PowerPaused} {
		b := fakeBed(t)
		n, g, reached, release := b.a, b.guest(), make(chan struct{}), make(chan struct{})
		n.config.Around = func(call fleet.Call, done bool) {
			if call.Verb == fleet.Pause && done == after {
				close(reached)
				<-release
			}
		}
		n.restart()
		n.boot(g)
		pause := n.ask(fleet.Pause, g, plain)
		<-reached
		n.host.Close()
		close(release)
		answered := n.answer(pause.ID) != nil
		n.open()
		if n.once(fleet.Fence, g, plain, want); answered {
			t.Error("a closed host answered")
		}
	}
}

func TestAGuestThatStopsByItselfIsSurveyed(t *testing.T) {
	b := fakeBed(t)
	g := b.guest()
	b.a.boot(g)
	b.a.fake.ShutDown(g.UUID)
	rig.Eventually(t, "it is noticed", func() bool { return b.a.survey().Domain(g.UUID).Power == fleet.PowerShutdown })
}

func TestNamesFromTheServerAreChecked(t *testing.T) {
	b := fakeBed(t)
	n, g := b.a, b.guest()
	for _, id := range []string{"", ".", "..", "../images", "a/b"} {
		n.refused(fleet.Tidy, fleet.Guest{ID: id}, plain, "cannot be a guest's id")
		if out := n.host.Read(t.Context(), link.Read{Run: id}); !out.Gone {
			t.Errorf("the console of %q is %+v", id, out)
		}
	}
	for _, file := range []string{"../x", "/x", "-f", "x~", hypervisor.SeedFile, hypervisor.ImageFile(b.image.Sum)} {
		n.refused(fleet.Create, g, fleet.Call{Disk: fleet.Disk{File: file}}, "cannot be the name")
		n.refused(fleet.Copy, g, fleet.Call{Disk: g.Root, From: file}, "cannot be the name")
	}
	n.refused(fleet.Fetch, g, fleet.Call{Disk: fleet.Disk{Image: &fleet.Image{Sum: "../x", Format: "raw"}}}, "not a sha-256")
	n.refused(fleet.Fetch, g, fleet.Call{Disk: fleet.Disk{Image: &fleet.Image{Sum: b.image.Sum, Format: "vmdk"}}}, "qcow2 or raw")
	n.refused(fleet.Create, g, plain, "names no file")
	n.refused("dance", g, plain, "does not know")
}

// A garbler spoils every file that passes.
type garbler struct{ hypervisor.Transport }

func (g garbler) Get(context.Context, string, string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader("!")), nil
}

func (g garbler) Put(ctx context.Context, call string, file io.Reader) (string, error) {
	return g.Transport.Put(ctx, call, io.MultiReader(file, strings.NewReader("!")))
}

func TestChecksumsAreVerifiedBothWays(t *testing.T) {
	b := fakeBed(t)
	n, g, v := b.a, b.guest(), volume("vdb")
	n.refused(fleet.Import, g, fleet.Call{Disk: v, Sum: strings.Repeat("0", 64)}, "does not have the file")
	n.config.Transport = garbler{n.config.Transport}
	n.restart()
	n.refused(fleet.Fetch, g, fleet.Call{Disk: g.Root}, "checksum mismatch")
	n.refused(fleet.Import, g, fleet.Call{Disk: v, Sum: b.image.Sum}, "checksum mismatch")
	if files := n.files(g); files != nil {
		t.Errorf("bad files were kept: %q", files)
	}
	n.once(fleet.Create, g, fleet.Call{Disk: v}, "")
	n.refused(fleet.Export, g, fleet.Call{Disk: v}, "checksum mismatch")
}

type countedGets struct {
	hypervisor.Transport
	gets *atomic.Int64
}

func (c countedGets) Get(ctx context.Context, call, sum string) (io.ReadCloser, error) {
	c.gets.Add(1)
	return c.Transport.Get(ctx, call, sum)
}

func TestGuestsShareOneDownload(t *testing.T) {
	b, gets := fakeBed(t), new(atomic.Int64)
	b.a.config.Transport = countedGets{b.a.config.Transport, gets}
	b.a.restart()
	var calls []fleet.Call
	for range 8 {
		calls = append(calls, b.a.ask(fleet.Fetch, b.guest(), fleet.Call{Disk: b.guest().Root}))
	}
	if slices.ContainsFunc(calls, func(call fleet.Call) bool { return b.a.await(call).Reply.Error != "" }) || int(gets.Load()) != len(b.image.Sums()) {
		t.Errorf("%d downloads, or a failure", gets.Load())
	}
}

func TestTidyByIDAloneSparesWhatADomainUses(t *testing.T) {
	b := fakeBed(t)
	g := b.guest()
	b.a.boot(g)
	files := b.a.files(g)
	if b.a.once(fleet.Tidy, fleet.Guest{ID: g.ID}, fleet.Call{Force: true}, ""); !slices.Equal(b.a.files(g), files) {
		t.Errorf("Tidy left %q of %q", b.a.files(g), files)
	}
}

func TestTheConsoleIsReadInStretches(t *testing.T) {
	b := fakeBed(t)
	n, g := b.a, b.guest()
	n.furnish(g)
	const size = link.MaxOutputBytes + 10
	if err := os.WriteFile(n.path(g, hypervisor.ConsoleFile), make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ offset, length, next int64 }{
		{0, link.MaxOutputBytes, link.MaxOutputBytes},
		{link.MaxOutputBytes, 10, size},
		{size, 0, size},
		{-1, link.MaxOutputBytes, size},
	} {
		out, length := n.host.Read(t.Context(), link.Read{Run: g.ID, Offset: tt.offset}), 0
		for _, piece := range out.Pieces {
			length += len(piece.Data)
		}
		if int64(length) != tt.length || out.Next != tt.next {
			t.Errorf("from %d: %d bytes, and then %d", tt.offset, length, out.Next)
		}
	}
}
