package virt_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keep(blobs *blob.Folder, r io.Reader) string {
	return must(blobs.Put(r, func(string) error { return nil }))
}

// A sight is what a running guest shows of itself.
type sight struct {
	Boot  string
	Boots map[string]int // the count on each disk, by target
}

// A node is a Host as the server sees it.
type node struct {
	t      *testing.T
	config hypervisor.Config
	host   *hypervisor.Host
	fake   *virt.Hypervisor // nil on real libvirt
	look   func(g fleet.Guest) sight
	unlink func()
	dials  atomic.Int64

	mu   sync.Mutex
	sent []link.FromAgent
}

func (n *node) open() {
	config := n.config
	config.Transport = counted{config.Transport, &n.dials}
	n.host = must(hypervisor.Open(config))
	n.t.Cleanup(n.host.Close)
	n.link()
}

type counted struct {
	hypervisor.Transport
	dials *atomic.Int64
}

func (c counted) Dial(ctx context.Context, operation, stream string) (io.ReadWriteCloser, error) {
	c.dials.Add(1)
	return c.Transport.Dial(ctx, operation, stream)
}

// nextDial returns a condition that holds once the node has dialled again.
func (n *node) nextDial() func() bool {
	before := n.dials.Load()
	return func() bool { return n.dials.Load() > before }
}

// link opens a new link, and waits for its first survey.
func (n *node) link() {
	if n.unlink != nil {
		n.unlink()
	}
	n.mu.Lock()
	n.sent = nil
	n.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	host := n.host
	watching.Go(func() {
		host.Watch(ctx, func(message link.FromAgent) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.sent = append(n.sent, message)
		})
	})
	n.unlink = func() { cancel(); watching.Wait() }
	n.t.Cleanup(n.unlink)
	rig.Eventually(n.t, "a survey comes", func() bool { return len(n.messages()) > 0 })
}

func (n *node) restart() {
	n.host.Close()
	n.open()
}

func (n *node) messages() []link.FromAgent {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.sent)
}

func (n *node) survey() *fleet.Survey {
	sent := n.messages()
	return sent[len(sent)-1].Survey
}

func (n *node) answer(id string) *link.FromAgent {
	for _, message := range n.messages() {
		if message.Reply != nil && message.Reply.Call == id {
			return &message
		}
	}
	return nil
}

func (n *node) ask(verb fleet.Verb, g fleet.Guest, call fleet.Call) fleet.Call {
	call.ID, call.Operation, call.Verb, call.Guest, call.Accelerator = rand.Text(), "op"+g.ID, verb, g, "qemu"
	n.host.Apply([]fleet.Call{call})
	return call
}

func (n *node) await(call fleet.Call) link.FromAgent {
	n.t.Helper()
	rig.Eventually(n.t, "there is a reply to "+string(call.Verb), func() bool { return n.answer(call.ID) != nil })
	return *n.answer(call.ID)
}

// once makes a call that must succeed, and leave the domain in a state unless that is "".
func (n *node) once(verb fleet.Verb, g fleet.Guest, call fleet.Call, want fleet.PowerState) fleet.Reply {
	n.t.Helper()
	message := n.await(n.ask(verb, g, call))
	if got := message.Survey.Domain(g.UUID).Power; message.Reply.Error != "" || want != "" && got != want {
		n.t.Fatalf("%s left the domain %s, want %s; error %q", verb, got, want, message.Reply.Error)
	}
	return *message.Reply
}

func (n *node) twice(verb fleet.Verb, g fleet.Guest, call fleet.Call, want fleet.PowerState) fleet.Reply {
	n.t.Helper()
	n.once(verb, g, call, want)
	return n.once(verb, g, call, want)
}

func (n *node) refused(verb fleet.Verb, g fleet.Guest, call fleet.Call, words string) {
	n.t.Helper()
	if got := n.await(n.ask(verb, g, call)).Reply.Error; !strings.Contains(strings.ToLower(got), words) || strings.Contains(got, "\n") {
		n.t.Fatalf("%s: error %q, want one line with %q", verb, got, words)
	}
}

// furnish gives a guest its image, its seed and empty disks.
func (n *node) furnish(g fleet.Guest) {
	n.t.Helper()
	n.twice(fleet.Network, g, fleet.Call{}, "")
	for _, disk := range g.Disks() {
		n.twice(fleet.Fetch, g, fleet.Call{Disk: disk}, "")
		n.twice(fleet.Create, g, fleet.Call{Disk: disk}, "")
	}
}

func (n *node) start(g fleet.Guest) {
	n.t.Helper()
	n.twice(fleet.Define, g, fleet.Call{}, fleet.PowerShutdown)
	n.twice(fleet.Start, g, fleet.Call{}, fleet.PowerRunning)
}

func (n *node) boot(g fleet.Guest) {
	n.t.Helper()
	n.furnish(g)
	n.start(g)
}

// sees waits until a guest shows these counts, and returns the id of its boot.
func (n *node) sees(g fleet.Guest, boots map[string]int) string {
	n.t.Helper()
	var s sight
	if !rig.Poll(func() bool { s = n.look(g); return fmt.Sprint(s.Boots) == fmt.Sprint(boots) }) {
		n.t.Fatalf("the guest shows %v, want %v; its console:\n%s", s.Boots, boots, n.console(g))
	}
	return s.Boot
}

func (n *node) console(g fleet.Guest) string {
	out := n.host.Read(n.t.Context(), link.Read{Run: g.ID, Console: true, Offset: -1})
	if len(out.Pieces) == 0 {
		return out.Error
	}
	return string(out.Pieces[0].Data)
}

func (n *node) path(g fleet.Guest, file string) string {
	return filepath.Join(n.config.Dir, "guests", g.ID, file)
}

func (n *node) files(g fleet.Guest) (names []string) {
	entries, _ := os.ReadDir(n.path(g, ""))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func (n *node) remove(g fleet.Guest) {
	n.t.Helper()
	n.twice(fleet.Tidy, g, fleet.Call{Force: true}, fleet.PowerNone)
	if slices.Contains(n.survey().Folders, g.ID) {
		n.t.Fatalf("the guest's folder is left, with %q", n.files(g))
	}
}

// A bed is two nodes, and the server's files.
type bed struct {
	a, b    *node
	blobs   *blob.Folder
	image   fleet.Image
	foreign func(name string) (uuid string) // adds a domain to a
}

const diskSize = 64 * fleet.MiB

// grace is long, since only a failing test ever spends it.
const grace = 50 * time.Second

func (b *bed) guest() fleet.Guest {
	var r [24]byte
	_, _ = rand.Read(r[:])
	return fleet.Guest{
		ID: fmt.Sprintf("%x", r[16:]), UUID: fmt.Sprintf("%x-%x-%x-%x-%x", r[:4], r[4:6], r[6:8], r[8:10], r[10:16]),
		Name: "web", Owner: `<a & "b">]]>`, Size: fleet.Resources{CPU: fleet.Core, Memory: 128 * fleet.MiB},
		Root: fleet.Disk{File: "root-1.qcow2", Size: diskSize, Image: &b.image},
		NIC:  &fleet.NIC{Bridge: "br0", MAC: "52:54:00:12:34:56", Address: "10.9.0.5/24", Gateway: "10.9.0.1"},
	}
}

func volume(target string) fleet.Disk {
	return fleet.Disk{File: "volume-" + target + ".qcow2", Size: 8 * fleet.MiB, Volume: "id-" + target, Target: target}
}

func fakeBed(t *testing.T) *bed {
	b := &bed{blobs: blob.NewFolder(storetest.TempDir(t))}
	b.image = fleet.Image{Name: "tiny", Sum: keep(b.blobs, strings.NewReader("disk")), Kernel: keep(b.blobs, strings.NewReader("kernel")), Format: "qcow2", Size: diskSize}
	transport := virt.NewTransport(b.blobs)
	b.a, b.b = fakeNode(t, transport), fakeNode(t, transport)
	b.foreign = func(name string) string { return b.a.fake.AddForeign(name, b.guest().Size) }
	return b
}

func fakeNode(t *testing.T, transport hypervisor.Transport) *node {
	fake := virt.New(t)
	n := &node{t: t, fake: fake, config: hypervisor.Config{Dir: storetest.TempDir(t), Connect: fake.Connect, Transport: transport}}
	// It counts boots on the disks, as the real guest does.
	n.look = func(g fleet.Guest) sight {
		s := sight{Boot: fake.BootID(g.UUID), Boots: make(map[string]int)}
		for _, drive := range fake.Domain(g.UUID).Drives {
			boots := strings.Fields(must(fake.Read(g.UUID, drive.Target)))
			if !slices.Contains(boots, s.Boot) && drive.Target != "vdy" {
				boots = append(boots, s.Boot)
				if err := fake.Write(g.UUID, drive.Target, strings.Join(boots, " ")); err != nil {
					t.Fatal(err)
				}
			}
			s.Boots[drive.Target] = len(boots)
		}
		return s
	}
	n.open()
	return n
}
