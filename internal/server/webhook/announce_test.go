package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

// A bench is a real writer, with a receiver. Nothing is sent until announce is called.
type bench struct {
	Announcer
	t     *testing.T
	url   string
	got   chan string // messages
	tasks sync.WaitGroup
}

func eachBench(t *testing.T, test func(*testing.T, *bench)) {
	storetest.Each(t, func(t *testing.T, location string) {
		b := &bench{t: t, got: make(chan string, 1000)}
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var m api.WebhookMessage
			_ = json.NewDecoder(r.Body).Decode(&m)
			b.got <- m.Data.Message
		}))
		t.Cleanup(receiver.Close)
		b.url, b.DB, b.Log = receiver.URL, storetest.Open(t, location), slog.New(slog.DiscardHandler)
		b.Present = func(e fleet.Event) api.Event { return api.Event{Message: e.Message} }
		var err error
		if b.Writer, err = control.Open(b.DB, nil, b.Log); err != nil {
			t.Fatal(err)
		}
		b.tasks.Go(func() { _ = b.Writer.Run(t.Context()) })
		t.Cleanup(b.tasks.Wait)
		test(t, b)
	})
}

func (b *bench) announce() { b.tasks.Go(func() { b.Run(b.t.Context()) }) }

func (b *bench) do(fn func(*control.Tx)) {
	b.t.Helper()
	if err := b.Writer.Do(b.t.Context(), func(tx *control.Tx) error { fn(tx); return nil }); err != nil {
		b.t.Fatal(err)
	}
}

// configure gives the site one webhook for some kinds, or with none takes it away.
func (b *bench) configure(kinds, more string) {
	b.t.Helper()
	if kinds != "" {
		more += fmt.Sprintf("\nwebhooks: [{name: a, url: %q, secret: whsec_%032d, events: [%s]}]", b.url, 0, kinds)
	}
	site, err := config.ParseSite("f", []byte(more))
	if err != nil {
		b.t.Fatal(err)
	}
	b.do(func(tx *control.Tx) { tx.Configure(site, []byte(more), "f", "") })
}

func (b *bench) emit(kind string, messages ...string) {
	b.do(func(tx *control.Tx) {
		for _, m := range messages {
			tx.Emit(fleet.Event{Kind: kind, Message: m})
		}
	})
}

func (b *bench) expect(messages ...string) {
	b.t.Helper()
	for _, want := range messages {
		select {
		case got := <-b.got:
			if got != want {
				b.t.Fatalf("the receiver got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			b.t.Fatalf("the receiver never got %q", want)
		}
	}
}

// settle waits until the webhook's place on disk is the end of the log, and returns the site's head.
func (b *bench) settle() (head store.Head) {
	b.t.Helper()
	committed, stop := b.Writer.Watch(control.TopicCommits)
	defer stop()
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()
	for {
		var records map[string]store.Webhook
		if err := b.DB.Read(ctx, func(r store.Reader) (err error) {
			if head, err = store.ReadHead(r); err == nil {
				records, err = store.Webhooks(r)
			}
			return err
		}); err != nil {
			b.t.Fatal(err)
		} else if records["a"].After == head.LastEvent {
			return head
		}
		select {
		case <-committed:
		case <-ctx.Done():
		}
	}
}

func (b *bench) prune() (removed int) {
	b.do(func(tx *control.Tx) { removed = tx.SQL.DeleteEvents(tx.Now.Add(time.Hour), 1000) })
	return removed
}

func TestAWebhookStartsAtTheCommitThatAcceptsIt(t *testing.T) {
	eachBench(t, func(t *testing.T, b *bench) {
		b.configure("node.*", "")
		b.emit("node.down", "for one that is then removed")
		b.configure("", "")
		b.emit("node.down", "too early")
		b.configure("node.*", "")
		var many []string
		for i := range 2*batchSize + 1 {
			many = append(many, fmt.Sprint(i))
		}
		b.emit("node.down", many...)
		b.configure("node.*", "") // as at each start of a server
		if hooks, err := b.List(t.Context()); err != nil || hooks[0].Backlog != len(many) || hooks[0].Next.Message != "0" {
			t.Errorf("%+v, %v", hooks, err)
		}
		b.announce()
		b.expect(many...)
	})
}

func TestUnwantedEventsCostNoCommit(t *testing.T) {
	eachBench(t, func(t *testing.T, b *bench) {
		b.configure("node.down", "")
		b.announce()
		b.emit("node.down", "first")
		before := b.settle()
		const unwanted = 100
		for range unwanted {
			b.emit("job.submitted", "unwanted")
		}
		b.emit("node.down", "last")
		b.expect("first", "last")
		if commits := b.settle().Stamp.Commit - before.Stamp.Commit; commits != unwanted+2 {
			t.Errorf("%d events and one delivery took %d commits", unwanted+1, commits)
		}

		// What it has passed over does not come back when it asks for more.
		b.emit("job.submitted", "passed over")
		b.configure("node.down, job.*", "")
		b.emit("job.submitted", "wanted")
		b.expect("wanted")
	})
}

func TestRetentionWaitsForAWebhook(t *testing.T) {
	eachBench(t, func(t *testing.T, b *bench) {
		b.emit("node.down", "before it")
		b.configure("node.down", "retention: {history: 1s}")
		b.emit("node.down", "kept")
		removed := []int{b.prune()}
		b.announce()
		b.expect("kept")
		b.settle()
		// A webhook that has nothing to deliver does not hold history for ever.
		b.emit("job.submitted", "unwanted")
		b.settle()
		if removed = append(removed, b.prune()); !slices.Equal(removed, []int{1, 3}) {
			t.Errorf("removed %v events", removed)
		}
	})
}
