package hub

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

// A depot is a hub that serves only transfers, and answers a refusal with its code.
type depot struct {
	*Hub
	t   *testing.T
	url string
	dir string
}

func newDepot(t *testing.T) *depot {
	log, db := slog.New(slog.DiscardHandler), storetest.Open(t, storetest.SQLite(t))
	d := &depot{Hub: New(t.Context(), db, must(control.Open(db, nil, log)), nil, nil, log), t: t, dir: t.TempDir()}
	d.Blobs = blob.NewFolder(d.dir)
	var running sync.WaitGroup
	running.Go(func() { _ = d.writer.Run(t.Context()) })
	t.Cleanup(running.Wait)
	d.commit(func(tx *control.Tx) { d.authority = must(auth.LoadAuthority(tx.SQL, tx.Now)) })
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusal := new(fleet.Refusal); errors.As(d.Transfer(w, r), &refusal) {
			http.Error(w, string(refusal.Code)+": "+refusal.Cause, http.StatusBadRequest)
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(d.authority.ServerCertificate(nil, time.Now()))}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: d.authority.Pool()}
	server.StartTLS()
	t.Cleanup(server.Close)
	d.url = server.URL
	return d
}

func (d *depot) commit(change func(*control.Tx)) {
	if err := d.writer.Do(d.t.Context(), func(tx *control.Tx) error { change(tx); return nil }); err != nil {
		d.t.Error(err)
	}
}

// client has a certificate for an agent unless that is "".
func (d *depot) client(agent string, key *ecdsa.PrivateKey) *http.Client {
	config := link.Pinned(d.authority.Fingerprint())
	if agent != "" {
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{parse(must(d.authority.AgentCertificate(agent, key.Public(), time.Now()))).Raw}, PrivateKey: key}}
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func (d *depot) enrol(name string) (agent string, client *http.Client) {
	key := newKey()
	d.commit(func(tx *control.Tx) {
		agent = must(tx.Enrol(name, link.Fingerprint(must(x509.MarshalPKIXPublicKey(key.Public()))), ""))
	})
	return agent, d.client(agent, key)
}

// ask opens an operation that makes a call on each node in turn, and returns the last call's id.
func (d *depot) ask(call fleet.Call, nodes ...string) (op *control.Operation, id string) {
	op = &control.Operation{ID: store.NewID(), Name: "test", Kind: "test"}
	d.commit(func(tx *control.Tx) {
		tx.Open(op)
		for _, node := range nodes {
			tx.Ask(op, "step", must(tx.Node(node)), call)
		}
		id = op.Steps[len(nodes)-1].Run
	})
	return op, id
}

func (d *depot) request(client *http.Client, method, path string, body io.Reader) string {
	resp, err := client.Do(must(http.NewRequestWithContext(d.t.Context(), method, d.url+path, body)))
	if err != nil {
		d.t.Fatal(err)
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func TestOnlyAnAwaitedCallEntitlesAnAgent(t *testing.T) {
	d := newDepot(t)
	agent, own := d.enrol("n1")
	_, other := d.enrol("n2")
	add := func(text string) string {
		return must(d.Blobs.Put(strings.NewReader(text), func(string) error { return nil }))
	}
	image, volume, secret, lost := add("the image"), add("the volume"), add("a secret"), strings.Repeat("0", 64)
	op, fetch := d.ask(fleet.Call{Verb: fleet.Fetch, Disk: fleet.Disk{Image: &fleet.Image{Sum: image, Kernel: lost}}}, "n1")
	_, imp := d.ask(fleet.Call{Verb: fleet.Import, Sum: volume}, "n1")
	_, export := d.ask(fleet.Call{Verb: fleet.Export}, "n1")
	ended, old := d.ask(fleet.Call{Verb: fleet.Import, Sum: volume}, "n1")
	d.commit(func(tx *control.Tx) { tx.Close(ended, fleet.Failed, "") })

	const get, put, files = http.MethodGet, http.MethodPut, link.FilePath
	for _, tt := range []struct {
		name               string
		client             *http.Client
		method, path, want string
	}{
		{"its image", own, get, files + fetch + "/" + image, "the image"},
		{"its volume", own, get, files + imp + "/" + volume, "the volume"},
		{"its export", own, put, files + export, `{"sum":`},
		{"a file that the server lacks", own, get, files + fetch + "/" + lost, "not_found: the server does not have the file"},
		{"a file that the call does not name", own, get, files + fetch + "/" + secret, "forbidden"},
		{"no checksum", own, get, files + fetch + "/", "forbidden"},
		{"a call that has ended", own, get, files + old + "/" + volume, "forbidden"},
		{"a put for another verb", own, put, files + fetch, "forbidden"},
		{"another node's image", other, get, files + fetch + "/" + image, "forbidden"},
		{"another node's export", other, put, files + export, "forbidden"},
		{"no certificate", d.client("", nil), get, files + fetch + "/" + image, "unauthenticated"},
		{"another key", d.client(agent, newKey()), get, files + fetch + "/" + image, "forbidden"},
		{"another key's tunnel", d.client(agent, newKey()), get, link.TunnelRoute(op.ID, "s", link.Dialling), "forbidden"},
		{"another node's tunnel", other, get, link.TunnelRoute(op.ID, "s", link.Accepting), "forbidden"},
		{"the tunnel of an operation that has ended", own, get, link.TunnelRoute(ended.ID, "s", link.Dialling), "forbidden"},
		{"a third end", own, get, link.TunnelRoute(op.ID, "s", "tap"), "not_found"},
		{"another method", own, http.MethodDelete, files + fetch + "/" + image, "not_found"},
	} {
		if got := d.request(tt.client, tt.method, tt.path, strings.NewReader(tt.name)); !strings.HasPrefix(got, tt.want) {
			t.Errorf("%s: %q, want %q", tt.name, got, tt.want)
		}
	}
	if stored := must(os.ReadDir(d.dir)); len(stored) != 4 {
		t.Errorf("the server has %d files, want its three and the export", len(stored))
	}
}

type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

func TestAnExportIsKeptOnlyIfItIsStillAwaited(t *testing.T) {
	d := newDepot(t)
	_, client := d.enrol("n1")
	op, export := d.ask(fleet.Call{Verb: fleet.Export}, "n1")
	var stored link.Stored
	if err := json.Unmarshal([]byte(d.request(client, http.MethodPut, link.FilePath+export, strings.NewReader("disk"))), &stored); err != nil {
		t.Fatal(err)
	}
	err := d.db.Read(t.Context(), func(r store.Reader) error {
		if !must(store.SentBlob(r, stored.Sum, "", time.Now().Add(-time.Hour))) || !d.Blobs.Has(stored.Sum) {
			return errors.New("the file was not noted and stored")
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}

	// The body is asked for only once the server has begun to store it.
	client.Transport.(*http.Transport).ExpectContinueTimeout = time.Minute
	givenUp := readerFunc(func() error { d.commit(func(tx *control.Tx) { tx.Interrupt(op) }); return io.EOF })
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPut, d.url+link.FilePath+export, io.MultiReader(strings.NewReader("late"), givenUp)))
	req.Header.Set("Expect", "100-continue")
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if files := must(os.ReadDir(d.dir)); resp.StatusCode == http.StatusOK || len(files) != 1 {
		t.Errorf("a late file was answered with %s, and the server has %d", resp.Status, len(files))
	}
}

func TestATunnelJoinsThePartiesToAnOperation(t *testing.T) {
	d := newDepot(t)
	_, source := d.enrol("n1")
	_, destination := d.enrol("n2")
	op, _ := d.ask(fleet.Call{}, "n2", "n1")
	open := func(client *http.Client, stream string, end link.End) io.ReadWriteCloser {
		ws, _, err := websocket.Dial(t.Context(), d.url+link.TunnelRoute(op.ID, stream, end), &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
		return link.Stream(t.Context(), must(ws, err))
	}
	var ends sync.WaitGroup
	defer ends.Wait()
	for _, stream := range []string{"memory", "disks", "disks"} {
		cargo := strings.Repeat(stream, 200_000)
		ends.Go(func() {
			s := open(source, stream, link.Dialling)
			defer s.Close()
			must(s.Read(make([]byte, 1)))
			must(io.WriteString(s, cargo))
		})
		ends.Go(func() {
			s := open(destination, stream, link.Accepting)
			defer s.Close()
			must(io.WriteString(s, "!"))
			if got, err := io.ReadAll(s); string(got) != cargo {
				t.Errorf("%s: %d of %d bytes arrived: %v", stream, len(got), len(cargo), err)
			}
		})
	}
}
