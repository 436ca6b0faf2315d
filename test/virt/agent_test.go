package virt_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/api"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/hub"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A desk is a real server with one operation, whose calls a test chooses.
type desk struct {
	t       *testing.T
	writer  *control.Writer
	blobs   *blob.Folder
	join    string
	op      *control.Operation
	replies chan fleet.Reply
}

func (d *desk) Replied(_ *control.Tx, _ *control.Operation, reply fleet.Reply) { d.replies <- reply }

func (d *desk) Surveyed(*control.Tx, *control.Node, bool) {}

func newDesk(t *testing.T) *desk {
	log, db := slog.New(slog.DiscardHandler), storetest.Open(t, storetest.SQLite(t))
	d := &desk{t: t, blobs: blob.NewFolder(t.TempDir()), op: &control.Operation{Name: "test", Kind: "test"}, replies: make(chan fleet.Reply, 1)}
	d.writer = must(control.Open(db, map[string]control.Loader{"test": func(store.Reader, *control.State) (control.Kind, error) { return d, nil }}, log))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = d.writer.Run(ctx) })

	var authority *auth.Authority
	var secret string
	d.commit(func(tx *control.Tx) (err error) {
		tx.Open(d.op)
		authority = must(auth.LoadAuthority(tx.SQL, tx.Now))
		_, secret, err = auth.CreateToken(tx, fleet.User{Role: fleet.RoleAgent}, 0, "")
		return err
	})
	links := hub.New(ctx, db, d.writer, authority, nil, log)
	links.Blobs = d.blobs
	server := httptest.NewUnstartedServer(api.New(api.Site{DB: db, Writer: d.writer, Authority: authority, Hub: links, Log: log}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(authority.ServerCertificate(nil, time.Now()))}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: authority.Pool()}
	server.StartTLS()
	t.Cleanup(func() { cancel(); server.Close(); running.Wait() })
	d.join = link.JoinToken{Addresses: []string{server.Listener.Addr().String()}, CA: authority.Fingerprint(), Secret: secret}.String()
	return d
}

func (d *desk) commit(command control.Command) {
	if err := d.writer.Do(d.t.Context(), command); err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) agent(site *rig.Site, name, uri string) *rig.Process {
	return site.Start("agent", "--dir", site.Path(name), "--name", name, "--run-as", rig.Me(d.t), "--join", d.join, "--libvirt", uri)
}

func (d *desk) ask(node string, call fleet.Call) {
	call.Accelerator = "qemu"
	d.commit(func(tx *control.Tx) error { tx.Ask(d.op, "step", must(tx.Node(node)), call); return nil })
}

func (d *desk) reply() fleet.Reply {
	d.t.Helper()
	rig.Eventually(d.t, "there is a reply", func() bool { return len(d.replies) > 0 })
	return <-d.replies
}

func (d *desk) call(node string, call fleet.Call) fleet.Reply {
	d.t.Helper()
	d.ask(node, call)
	reply := d.reply()
	if reply.Error != "" {
		d.t.Fatalf("%s on %s: %s", call.Verb, node, reply.Error)
	}
	return reply
}

// travel has real agents move a guest's files, and then the guest, through the server.
// It calls booted with the guest on a, prepared when b is waiting for it, and returns it.
func travel(t *testing.T, d *desk, image fleet.Image, booted, prepared func(fleet.Guest)) fleet.Guest {
	g, v := (&bed{image: image}).guest(), volume("vdb")
	g.Volumes = []fleet.Disk{v}
	for _, node := range []string{"a", "b"} {
		for _, verb := range []fleet.Verb{fleet.Fetch, fleet.Network, fleet.Create} {
			d.call(node, fleet.Call{Verb: verb, Guest: g, Disk: g.Root})
		}
	}
	d.call("b", fleet.Call{Verb: fleet.Create, Guest: g, Disk: v})
	d.ask("a", fleet.Call{Verb: fleet.Import, Guest: g, Disk: v, Sum: strings.Repeat("0", 64)})
	if got := d.reply().Error; !strings.Contains(got, "the server does not have the file") {
		t.Errorf("the import of a missing file: %q", got)
	}
	d.call("a", fleet.Call{Verb: fleet.Import, Guest: g, Disk: v, Sum: d.call("b", fleet.Call{Verb: fleet.Export, Guest: g, Disk: v}).Sum})
	d.call("a", fleet.Call{Verb: fleet.Define, Guest: g})
	d.call("a", fleet.Call{Verb: fleet.Start, Guest: g})
	booted(g)
	var baton fleet.Baton
	for i, verb := range migrationSteps {
		if baton = d.call([]string{"a", "b"}[i%2], fleet.Call{Verb: verb, Guest: g, Baton: baton}).Baton; verb == fleet.MigratePrepare {
			prepared(g)
		}
	}
	return g
}

func TestAgentsOnTheFake(t *testing.T) {
	a, b, d, site := virt.New(t), virt.New(t), newDesk(t), rig.New(t)
	site = site.With(rig.PauseVariable + "=" + site.Path("pause"))
	if r := d.agent(site, "a", "qemu://system").Wait(); r.Status == 0 || !strings.Contains(r.Stderr, "hint: give --libvirt qemu:///system") {
		t.Errorf("a malformed URI: status %d\n%s", r.Status, r.Stderr)
	}
	first := d.agent(site, "a", a.URI()).Ready()
	d.agent(site, "b", b.URI()).Ready()
	image := fleet.Image{Sum: keep(d.blobs, strings.NewReader("disk")), Format: "qcow2"}
	g := travel(t, d, image, func(g fleet.Guest) {
		if err := a.Write(g.UUID, "vdb", "mine"); err != nil {
			t.Fatal(err)
		}
	}, func(fleet.Guest) {})
	if marker, err := b.Read(g.UUID, "vdb"); marker != "mine" || len(a.Domains()) > 0 {
		t.Errorf("the destination has %q (%v), and the source %v", marker, err, a.Domains())
	}

	site.Write("pause", "after migrate-prepare")
	d.ask("a", fleet.Call{Verb: fleet.MigratePrepare, Guest: g, Baton: d.call("b", fleet.Call{Verb: fleet.MigrateBegin, Guest: g}).Baton})
	rig.Eventually(t, "the agent pauses", func() bool { return len(site.Lines("pause.reached")) > 0 })
	incoming := len(a.Domains())
	if first.Kill(); incoming != 1 || len(a.Domains()) != 0 || len(d.replies) != 0 {
		t.Errorf("%d domains were incoming, %d outlived their agent, and it sent %d replies", incoming, len(a.Domains()), len(d.replies))
	}
}

func TestAgentsOnRealLibvirt(t *testing.T) {
	tiny := rig.TinyGuest(t)
	d, site := newDesk(t), rig.New(t)
	a, b := site.Libvirt("a"), site.Libvirt("b")
	d.agent(site, "a", a.URI()).Ready()
	d.agent(site, "b", b.URI()).Ready()
	tick := func(node string, g fleet.Guest) (last rig.Tick) {
		rig.Eventually(t, "the guest ticks on "+node, func() bool {
			console, _ := os.ReadFile(site.Path(node + "/guests/" + g.ID + "/console.log"))
			last = rig.LastTick(string(console))
			return last.Count > 0
		})
		return last
	}
	g := travel(t, d, tinyImage(tiny, d.blobs), func(g fleet.Guest) { tick("a", g) }, func(fleet.Guest) {
		if sockets := b.TCPSockets(); len(sockets) > 0 {
			t.Errorf("the destination has opened TCP sockets: %q", sockets)
		}
	})
	if before, after := tick("a", g), tick("b", g); after.Boot != before.Boot || after.Count <= before.Count || len(a.Domains()) > 0 {
		t.Errorf("the guest went from %+v to %+v, and left %q", before, after, a.Domains())
	}
}
