// Package vms drives the real writer, store and agents' hosts over fake hypervisors, all in one
// process, so that a test can kill the server or an agent at any step.
package vms

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/vm"
	"github.com/ostler-fleet/ostler/test/virt"
)

var (
	admin = fleet.User{Name: "admin", Role: fleet.RoleAdmin}
	quiet = slog.New(slog.DiscardHandler)
)

// The pool is so small that a leaked address shows.
const network = "vms: {network: {bridge: br0, subnet: 10.0.0.0/24, first: 10.0.0.5, last: 10.0.0.7}}\n"

// A cloud is a site with two hypervisors, h1 and h2, and an image, base.
type cloud struct {
	t         *testing.T
	dir       string
	db        *store.DB
	blobs     *blob.Folder
	transport *virt.Transport
	hosts     []*host

	mu     sync.Mutex
	writer *control.Writer
	stop   func()
	around func(*host, fleet.Call, bool)
}

type host struct {
	*virt.Hypervisor
	c              *cloud
	name, id, boot string
	agent          *hypervisor.Host
	link           *session
}

func newCloud(t *testing.T, settings string) *cloud {
	return newCloudOn(t, storetest.TempDir(t), storetest.Migrated(t), settings)
}

func newCloudOn(t *testing.T, dir, database, settings string) *cloud {
	c := &cloud{t: t, dir: dir, db: storetest.Open(t, database), blobs: blob.NewFolder(filepath.Join(dir, "images"))}
	c.transport = virt.NewTransport(c.blobs)
	c.transport.Admit = func(_, sum string) error { return c.note(sum, "") }
	c.start()
	t.Cleanup(func() { c.stop() })
	text := []byte(network + settings)
	site, err := config.ParseSite("site.yaml", text)
	c.check(err)
	c.do(func(tx *control.Tx) error {
		tx.SQL.AddUser(admin.Name, tx.Now)
		tx.Configure(site, text, "site.yaml", "")
		return nil
	})
	c.addHost()
	c.addHost()
	c.addImage("base")
	return c
}

func (c *cloud) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cloud) start() {
	writer, err := control.Open(c.db, map[string]control.Loader{vm.Kind: vm.Load}, quiet)
	c.check(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = writer.Run(ctx) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writer, c.stop = writer, func() { cancel(); running.Wait() }
}

func (c *cloud) server() *control.Writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writer
}

func (c *cloud) try(command control.Command) error {
	return c.server().Do(context.Background(), command)
}
func (c *cloud) do(command control.Command) { c.t.Helper(); c.check(c.try(command)) }

func (c *cloud) note(sum, by string) error {
	return c.try(func(tx *control.Tx) error { tx.SQL.NoteBlob(sum, by, tx.Now); return nil })
}

func view[T any](c *cloud, look func(*control.State) T) (found T) {
	c.check(c.server().View(func(s *control.State) error { found = look(s); return nil }))
	return found
}

func (c *cloud) addImage(name string) {
	sum, err := c.blobs.Put(strings.NewReader("the image "+name), func(sum string) error { return c.note(sum, admin.Name) })
	c.check(err)
	c.do(func(tx *control.Tx) error {
		_, err := vm.AddImage(tx, admin, fleet.Image{Name: name, Sum: sum, Format: blob.Raw, Size: fleet.MiB})
		return err
	})
}

// killServer stops the writer with no chance to tidy up. Its agents, and their calls, go on.
func (c *cloud) killServer() {
	c.stop()
	for _, h := range c.hosts {
		h.hangUp()
	}
}

func (c *cloud) restartServer() {
	c.start()
	for _, h := range c.hosts {
		if h.agent != nil {
			h.connect()
		}
	}
}

func (c *cloud) addHost() {
	h := &host{Hypervisor: virt.New(c.t), c: c, name: fmt.Sprint("h", len(c.hosts)+1), boot: "first"}
	c.hosts = append(c.hosts, h)
	c.do(func(tx *control.Tx) (err error) { h.id, err = tx.Enrol(h.name, h.name, ""); return err })
	c.t.Cleanup(func() {
		if h.hangUp(); h.agent != nil {
			h.agent.Close()
		}
	})
	h.startAgent()
}

func (c *cloud) host(name string) *host {
	return c.hosts[slices.IndexFunc(c.hosts, func(h *host) bool { return h.name == name })]
}

func (h *host) startAgent() {
	var err error
	h.agent, err = hypervisor.Open(hypervisor.Config{Dir: filepath.Join(h.c.dir, h.name), Connect: h.Connect, Transport: h.c.transport, Log: quiet,
		Around: func(call fleet.Call, done bool) {
			h.c.mu.Lock()
			around := h.c.around
			h.c.mu.Unlock()
			if around != nil {
				around(h, call, done)
			}
		}})
	h.c.check(err)
	h.connect()
}

func (h *host) killAgent() {
	h.agent.Close()
	h.agent = nil
	h.cut()
}

// cut loses the link, and tells the server so.
func (h *host) cut() {
	link := h.link
	h.hangUp()
	h.c.do(func(tx *control.Tx) error { tx.Disconnect(h.id, link, "cut"); return nil })
}

func (h *host) hangUp() {
	if h.link != nil {
		h.link.Close()
		h.link.watching.Wait()
		h.link = nil
	}
}

// A session is a link that loses nothing until it is closed.
type session struct {
	ctx      context.Context
	cancel   func()
	agent    *hypervisor.Host
	watching sync.WaitGroup
}

func (s *session) Close() { s.cancel() }

func (s *session) Send(m link.FromServer) {
	if s.ctx.Err() == nil {
		s.agent.Apply(m.Orders.Calls)
	}
}

// connect opens a link, and returns once the server has had a survey on it.
func (h *host) connect() {
	s, writer := &session{agent: h.agent}, h.c.server()
	s.ctx, s.cancel = context.WithCancel(context.Background())
	h.link = s
	facts := fleet.Facts{Slots: 1, Hypervisor: true, Capacity: fleet.Resources{CPU: 2 * fleet.Core, Memory: 4 * fleet.GiB}}
	h.c.do(func(tx *control.Tx) error {
		return tx.Report(h.id, s, link.Report{Facts: facts, Boot: h.boot, Keepers: []link.Keeper{{ID: "keeper", Current: true}}})
	})
	surveyed := make(chan struct{})
	first := sync.OnceFunc(func() { close(surveyed) })
	s.watching.Go(func() {
		s.agent.Watch(s.ctx, func(m link.FromAgent) {
			_ = writer.Post(s.ctx, func(tx *control.Tx) error { return tx.Surveyed(h.id, s, *m.Survey, m.Reply) }, func(err error) {
				if first(); err != nil {
					h.c.t.Errorf("a survey of %s: %v", h.name, err)
				}
			})
		})
	})
	<-surveyed
}

// folders returns the disks in each guest's folder.
func (h *host) folders() map[string][]string {
	folders := make(map[string][]string)
	root := filepath.Join(h.c.dir, h.name, "guests")
	entries, _ := os.ReadDir(root)
	for _, e := range entries {
		if files, _ := os.ReadDir(filepath.Join(root, e.Name())); !strings.HasPrefix(e.Name(), ".") {
			folders[e.Name()] = []string{}
			for _, f := range files {
				if strings.Contains(f.Name(), "qcow2") {
					folders[e.Name()] = append(folders[e.Name()], f.Name())
				}
			}
		}
	}
	return folders
}

// A point is where an agent is about to make a call, or has made it and not yet answered.
type point struct {
	call fleet.Call
	done bool
	host *host
}

func (p point) String() string {
	return map[bool]string{false: "before ", true: "after "}[p.done] + string(p.call.Verb)
}

// trap holds an agent at the next point that is chosen, until it is let go.
func (c *cloud) trap(chosen func(point) bool) (reached <-chan point, letGo func()) {
	at, gone := make(chan point, 1), make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.around = func(h *host, call fleet.Call, done bool) {
		c.mu.Lock()
		sprung := c.around != nil && len(at) == 0 && chosen(point{call, done, h})
		if sprung {
			c.around = nil
			at <- point{call, done, h}
		}
		c.mu.Unlock()
		if sprung {
			<-gone
		}
	}
	return at, sync.OnceFunc(func() { close(gone) })
}

func at(where string) func(point) bool { return func(p point) bool { return p.String() == where } }

func (c *cloud) until(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(500 * time.Microsecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting until %s:\n%s", what, c.story())
		}
	}
}

func (c *cloud) vms() []api.VM { return view(c, vm.List) }

// vm returns a VM, which is deleted if nothing is left of it.
func (c *cloud) vm(name string) api.VM {
	for _, v := range c.vms() {
		if v.Name == name {
			return v
		}
	}
	return api.VM{Name: name, State: "deleted", PowerState: "NIL"}
}

func (c *cloud) awaitVM(name, what string, holds func(api.VM) bool) api.VM {
	c.t.Helper()
	var v api.VM
	c.until(name+" "+what, func() bool { v = c.vm(name); return holds(v) })
	return v
}

func (c *cloud) isCalm() bool {
	return !slices.ContainsFunc(c.vms(), func(v api.VM) bool { return v.Operation != nil || len(v.Owed) > 0 })
}

func (c *cloud) calm() { c.t.Helper(); c.until("all operations have ended", c.isCalm) }

func (c *cloud) beginBoot(ask api.VMBoot) (op api.VMOperation, err error) {
	if ask.Image == "" {
		ask.Image = "base"
	}
	return op, c.try(func(tx *control.Tx) (err error) { op, err = vm.Boot(tx, admin, ask); return err })
}

func (c *cloud) begin(name string, action api.VMAction) (op api.VMOperation, err error) {
	err = c.try(func(tx *control.Tx) (err error) { op, err = vm.Act(tx, admin, name, action); return err })
	return op, err
}

// ended returns an operation once it has.
func (c *cloud) ended(op api.VMOperation, err error) (ended control.Operation) {
	c.t.Helper()
	c.check(err)
	c.until("the "+op.Name+" has ended", func() bool { return view(c, func(s *control.State) bool { return s.Operation(op.ID) == nil }) })
	c.check(c.db.Read(context.Background(), func(r store.Reader) (err error) { ended, err = control.FindOperation(r, op.ID); return err }))
	return ended
}

func (c *cloud) succeed(op api.VMOperation, err error) {
	c.t.Helper()
	if ended := c.ended(op, err); ended.State != fleet.Succeeded {
		c.t.Fatalf("the %s %s: %s\n%s", op.Name, ended.State, ended.Result, c.story())
	}
}

func (c *cloud) boot(ask api.VMBoot) api.VM {
	c.t.Helper()
	c.succeed(c.beginBoot(ask))
	return c.vm(ask.Name)
}

func (c *cloud) act(name string, actions ...api.VMAction) api.VM {
	c.t.Helper()
	for _, action := range actions {
		c.succeed(c.begin(name, action))
	}
	return c.vm(name)
}

func do(action string) api.VMAction { return api.VMAction{Action: action} }

// addVolume makes the volume data.
func (c *cloud) addVolume() {
	c.do(func(tx *control.Tx) error {
		_, err := vm.CreateVolume(tx, admin, api.NewVolume{Name: "data", Size: "1Mi"})
		return err
	})
}

func (c *cloud) write(name, target, marker string) {
	c.t.Helper()
	v := c.vm(name)
	c.check(c.host(v.Node).Write(v.UUID, target, marker))
}

func (c *cloud) read(name, target string) string {
	c.t.Helper()
	v := c.vm(name)
	marker, err := c.host(v.Node).Read(v.UUID, target)
	if err != nil {
		c.t.Fatalf("%v\n%s", err, c.story())
	}
	return marker
}

func (c *cloud) events(kind string) (events []fleet.Event) {
	c.check(c.db.Read(context.Background(), func(r store.Reader) (err error) {
		events, err = store.Events(r, store.EventFilter{Kind: kind, Limit: 1000})
		return err
	}))
	return events
}

// story is for a test that has failed.
func (c *cloud) story() (text string) {
	for _, e := range c.events("") {
		if e.VM != "" {
			text += fmt.Sprintf("  %s %s %s: %s\n", e.Kind, e.VM, e.Node, e.Message)
		}
	}
	for _, v := range c.vms() {
		text += fmt.Sprintf("  now %s is %s, %s on %q; %+v; owed %v\n", v.Name, v.State, v.PowerState, v.Node, v.Operation, v.Owed)
	}
	return text
}

// sweep removes the server's files that nothing needs, and returns how many are left.
func (c *cloud) sweep() int {
	var sums []string
	c.check(c.blobs.Remove(func() ([]string, error) {
		err := c.try(func(tx *control.Tx) (err error) { sums, err = vm.Unneeded(tx, tx.Now.Add(time.Hour)); return err })
		return sums, err
	}, func(sums []string) error {
		return c.try(func(tx *control.Tx) error { tx.SQL.ForgetBlobs(sums); return nil })
	}))
	left, _ := os.ReadDir(filepath.Join(c.dir, "images"))
	return len(left)
}

// truthful checks that the records are what the hypervisors have, and that those have nothing else.
func (c *cloud) truthful() {
	c.t.Helper()
	c.calm()
	domains, disks := make(map[string]int), make(map[string]int)
	for _, h := range c.hosts {
		for _, d := range h.Domains() {
			domains[d.UUID]++
		}
		for id, files := range h.folders() {
			disks[id] += max(len(files), 1)
		}
	}
	powers := map[string]string{"active": "RUNNING", "rescued": "RUNNING", "stopped": "SHUTDOWN", "soft_deleted": "SHUTDOWN", "paused": "PAUSED", "suspended": "SUSPENDED", "shelved": "NIL"}
	for _, v := range c.vms() {
		actual, want := fleet.PowerNone, 0
		if v.Node != "" {
			actual, want = c.host(v.Node).Domain(v.UUID).Power, 1+len(v.Volumes)
			domains[v.UUID]--
		}
		if v.State == "rescued" {
			want++
		}
		if v.TaskState != nil || v.PowerState != string(actual) || powers[v.State] != "" && powers[v.State] != v.PowerState {
			c.t.Errorf("the record has %s and %s, and the hypervisor %s\n%s", v.State, v.PowerState, actual, c.story())
		}
		if disks[v.ID] -= want; v.State == "resized" && disks[v.ID] > 0 {
			disks[v.ID] = 0 // the copy to revert to
		}
	}
	for what, counts := range map[string]map[string]int{"domains": domains, "disks": disks} {
		for id, extra := range counts {
			if extra != 0 {
				c.t.Errorf("%s has %+d %s: %v %v\n%s", id, extra, what, c.hosts[0].folders(), c.hosts[1].folders(), c.story())
			}
		}
	}
}

// empty deletes everything, and checks that nothing at all is left.
func (c *cloud) empty() {
	c.t.Helper()
	for _, v := range c.vms() {
		c.act(v.Name, do("delete"))
	}
	c.truthful()
	c.do(func(tx *control.Tx) (err error) {
		for _, v := range vm.Volumes(tx.State) {
			if _, err = vm.DeleteVolume(tx, admin, v.Name); err != nil {
				return err
			}
		}
		for _, i := range vm.Images(tx.State, admin, c.blobs.Has) {
			if _, err = vm.RemoveImage(tx, admin, i.ID); err != nil {
				return err
			}
		}
		return nil
	})
	used := view(c, func(s *control.State) (used fleet.Resources) {
		for n := range s.Nodes() {
			used = used.Add(n.Load().Used)
		}
		return used
	})
	if files, usage := c.sweep(), view(c, vm.Usage); files > 0 || len(usage) > 0 || used != (fleet.Resources{}) || len(c.vms()) > 0 {
		c.t.Errorf("left: %d files on the server, the usage %+v, %s on the nodes\n%s", files, usage, used, c.story())
	}
}
