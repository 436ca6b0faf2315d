package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

const hookKey, hookPath = "a key of at least 24 bytes", "/hidden-path"

var hookSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(hookKey))

// A delivery is one request that a receiver has had.
type delivery struct {
	id, body string
	signed   bool
	event    api.Event
}

// A receiver listens on its site's own address, so that it keeps its port while it is down.
type receiver struct {
	t       *testing.T
	address string
	server  *http.Server
	answer  func(http.ResponseWriter, *http.Request, delivery)

	mu  sync.Mutex
	got []delivery
}

func newReceiver(t *testing.T, s *rig.Site, answer func(http.ResponseWriter, *http.Request, delivery)) *receiver {
	r := &receiver{t: t, address: s.Listen, answer: answer}
	r.up()
	t.Cleanup(r.down)
	return r
}

func (r *receiver) up() {
	l, err := net.Listen("tcp", r.address)
	if err != nil {
		r.t.Fatal(err)
	}
	server := &http.Server{Handler: r}
	r.address, r.server = l.Addr().String(), server
	go func() { _ = server.Serve(l) }()
}

func (r *receiver) down() { _ = r.server.Close() }

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	var message api.WebhookMessage
	_ = json.Unmarshal(body, &message)
	d := delivery{id: req.Header.Get("webhook-id"), body: string(body), event: message.Data}
	mac := hmac.New(sha256.New, []byte(hookKey))
	fmt.Fprintf(mac, "%s.%s.%s", d.id, req.Header.Get("webhook-timestamp"), body)
	d.signed = req.Header.Get("webhook-signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
	r.mu.Lock()
	r.got = append(r.got, d)
	r.mu.Unlock()
	if r.answer != nil {
		r.answer(w, req, d)
	}
}

func (r *receiver) all() []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

// await waits for n different events, and returns the first delivery of each.
func (r *receiver) await(n int) (firsts []delivery) {
	r.t.Helper()
	rig.Eventually(r.t, fmt.Sprintf("the receiver has %d events", n), func() bool {
		firsts = nil
		for _, d := range r.all() {
			if !slices.ContainsFunc(firsts, func(o delivery) bool { return o.id == d.id }) {
				firsts = append(firsts, d)
			}
		}
		return len(firsts) >= n
	})
	return firsts
}

// setting is the receiver's item in a site file.
func (r *receiver) setting(name, more string) string {
	return fmt.Sprintf("\n- {name: %s, url: 'http://%s%s', %s}", name, r.address, hookPath, more)
}

func awaitWebhook(t *testing.T, s *rig.Site, state string, backlog int) (hook api.Webhook) {
	t.Helper()
	c := s.Client()
	if !rig.Poll(func() bool {
		if hooks, _ := c.Webhooks(t.Context()); len(hooks) > 0 {
			hook = hooks[0]
		}
		return hook.State == state && hook.Backlog == backlog
	}) {
		t.Fatalf("want it %s with a backlog of %d, and have %+v", state, backlog, hook)
	}
	return hook
}

func TestAReceiverThatIsDownDuringARestartGetsEveryEvent(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db string) {
		s := rig.New(t)
		r := newReceiver(t, s, nil)
		settings := "webhooks:" + r.setting("ops", "secretFile: "+s.Write("secret", hookSecret+"\n"))
		server := s.Server(settings, "--db", db)
		s.OK("node", "add", "m1")
		flap := func(reason string) { s.OK("node", "down", "m1", "--reason", reason); s.OK("node", "up", "m1") }
		flap("while both are up")
		awaitWebhook(t, s, "ok", 0)

		r.down()
		flap("while the receiver is down")
		if hook := awaitWebhook(t, s, "failing", 2); !strings.Contains(hook.LastError, "connection refused") || hook.DeliveredAt.IsZero() {
			t.Errorf("%+v", hook)
		}
		server.Kill()
		server = s.Server(settings, "--db", db)
		flap("after kill -9")
		server.Stop()
		s.Server("", "--db", db)
		flap("with the stored settings")
		r.up()

		want := slices.DeleteFunc(rig.JSON[[]api.Event](s, "events"), func(e api.Event) bool { return e.Kind != "node.down" && e.Kind != "node.up" })
		r.await(8)
		awaitWebhook(t, s, "ok", 0)
		if got := r.all(); !slices.EqualFunc(got, want, func(d delivery, e api.Event) bool { return d.signed && d.event == e }) {
			t.Errorf("it got %+v\nwant %+v", got, want)
		}
	})
}

func TestAHangingReceiverSlowsNothing(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	stuck := newReceiver(t, s, func(_ http.ResponseWriter, req *http.Request, _ delivery) { <-req.Context().Done() })
	chat := newReceiver(t, s, nil)
	server := s.Server("webhooks:" + stuck.setting("stuck", "events: [node.down], secret: "+hookSecret) + chat.setting("chat", "format: slack"))
	s.OK("node", "add", "m1")
	s.OK("node", "down", "m1", "--reason", "<!channel> R&D")
	stuck.await(1)
	s.OK("node", "up", "m1")
	var message struct{ Text string }
	if err := json.Unmarshal([]byte(chat.await(2)[0].body), &message); err != nil || message.Text != "node.down (node m1, by admin): &lt;!channel&gt; R&amp;D" {
		t.Errorf("Slack got %q: %v", message.Text, err)
	}
	awaitWebhook(t, s, "ok", 1) // so its first attempt had not timed out

	// What was in flight at a crash comes again, under the same id. So does what a backup had yet to deliver.
	s.OK("backup", "site.backup")
	server.Kill()
	server = s.Server("")
	rig.Eventually(t, "it comes again", func() bool { return len(stuck.all()) >= 2 })
	restore(t, s, server, "site.backup")
	rig.Eventually(t, "it comes a third time", func() bool { return len(stuck.all()) >= 3 })
	if len(stuck.await(1)) != 1 || !strings.Contains(chat.await(3)[2].body, "restore.began") {
		t.Errorf("one got %+v, and the other %+v", stuck.all(), chat.all())
	}
}

func TestARefusedEventWaitsInSight(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	picky := newReceiver(t, s, func(w http.ResponseWriter, req *http.Request, d delivery) {
		if d.event.Message == "poison" {
			http.Error(w, "cannot POST "+req.URL.Path, http.StatusBadRequest)
		}
	})
	other := newReceiver(t, s, nil)
	moved := newReceiver(t, s, func(w http.ResponseWriter, req *http.Request, _ delivery) {
		http.Redirect(w, req, "http://"+other.address, http.StatusTemporaryRedirect)
	})
	signed := "secret: " + hookSecret
	server := s.Server("webhooks:" + picky.setting("picky", signed) + other.setting("other", "events: [webhook.failing], "+signed) +
		moved.setting("moved", "events: [vm.lost], "+signed) + other.setting("keyless", "events: [vm.lost], secretFile: "+s.Path("missing")))
	s.Refused("is not failing", "webhook", "skip", "picky")
	s.Refused("no webhook named", "webhook", "test", "pikcy")
	s.Refused("redirects are not followed", "webhook", "test", "moved")
	s.Refused("no such file", "webhook", "test", "keyless")
	s.OK("node", "add", "m1")
	s.OK("node", "down", "m1", "--reason", "poison")
	s.OK("node", "up", "m1")

	if e := other.await(1)[0].event; e.Kind != "webhook.failing" || !strings.Contains(e.Message, "picky cannot deliver a node.down event, since its receiver answered 400") {
		t.Errorf("the other webhook was told %+v", e)
	}
	if list := s.Run("webhook", "list"); !strings.Contains(list.Stdout, "400 Bad Request: cannot POST") || !strings.Contains(list.Stderr, "ostler webhook skip picky") {
		t.Errorf("%+v", list)
	}
	s.OK("webhook", "test", "picky")
	awaitWebhook(t, s, "failing", 2)
	s.OK("webhook", "skip", "picky")
	awaitWebhook(t, s, "ok", 0)
	if got := picky.await(3); len(got) != 3 || got[1].event.Kind != "webhook.tested" || got[2].event.Kind != "node.up" || len(s.Events("webhook.failing")) != 1 {
		t.Errorf("it got %+v", got)
	}
	if public := s.OK("events", "-o", "json") + server.Stderr(); strings.Contains(public, hookPath) || strings.Contains(public, hookSecret) {
		t.Errorf("the events or the log have a credential:\n%s", public)
	}
}
