// Package load tests a server under floods, and under a whole fleet that reconnects at once.
package load

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A bystander is a user who makes one request after another.
type bystander struct {
	*client.Client
	tb testing.TB
}

func newBystander(tb testing.TB, s *rig.Site) bystander {
	profile := s.Profile()
	profile.Token = s.Token("user", "bystander")
	c, err := client.New(profile)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(c.Close)
	return bystander{c, tb}
}

// write returns how long a durable write took.
func (b bystander) write() time.Duration {
	began := time.Now()
	if _, _, err := b.SignInLink(b.tb.Context()); err != nil {
		b.tb.Fatal(err)
	}
	return time.Since(began)
}

func (b bystander) median(writes int) time.Duration {
	took := make([]time.Duration, writes)
	for i := range took {
		took[i] = b.write()
		time.Sleep(5 * time.Millisecond) // to spread them over the flood
	}
	slices.Sort(took)
	return took[writes/2]
}

// floodWithJobs submits on many connections, heedless of the answers, until it is stopped. It counts those that were turned away.
func floodWithJobs(tb testing.TB, s *rig.Site, connections int) (turnedAway *atomic.Int64, stop func()) {
	ctx, cancel := context.WithCancel(tb.Context())
	token, url, turnedAway := s.Token("user", "flooder"), s.Profile().URL+api.Prefix+"/jobs", new(atomic.Int64)
	c := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	submit := func() {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"command": ["true"]}`))
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		if resp, err := c.Do(req); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			if resp.Body.Close(); resp.StatusCode == http.StatusTooManyRequests && resp.Header.Get("Retry-After") != "" {
				turnedAway.Add(1)
			} else if resp.StatusCode != http.StatusOK {
				tb.Errorf("the flood was answered %s", resp.Status)
			}
		}
	}
	submit() // after which the server knows whose the token is
	var flood sync.WaitGroup
	for range connections {
		flood.Go(func() {
			for ctx.Err() == nil {
				submit()
			}
		})
	}
	return turnedAway, func() { cancel(); flood.Wait(); c.CloseIdleConnections() }
}

// floodWithReports has one agent report over and over, as fast as the server reads, until it is stopped. It counts the answers.
func floodWithReports(tb testing.TB, s *rig.Site) (answered *atomic.Int64, stop func()) {
	cr, answered := enrol(tb, s, 1), new(atomic.Int64)
	conn, heartbeat, err := greet(tb.Context(), cr.addresses[0], cr.configs[0])
	if err != nil {
		tb.Fatal(err)
	}
	var flood sync.WaitGroup
	flood.Go(func() {
		for burst := 5000; ; burst = 32 {
			for range burst {
				conn.Send(link.FromAgent{Report: new(report)})
			}
			if _, err := conn.Receive(link.MissedHeartbeats * heartbeat); err != nil {
				return
			}
			answered.Add(1)
		}
	})
	return answered, func() { conn.Shutdown(); flood.Wait() }
}

func TestAFloodIsTurnedAwayAndOthersAreNot(t *testing.T) {
	s := rig.New(t)
	s.Server("")
	b := newBystander(t, s)
	b.OnOutage = func(err error) { t.Errorf("the bystander was turned away: %s", err) }
	turnedAway, stop := floodWithJobs(t, s, 400)
	defer stop()
	rig.Eventually(t, "the flood is pushed back on", func() bool { b.write(); return turnedAway.Load() > 0 })
}

// BenchmarkFloods times a bystander's write alone, and beside each kind of flood.
func BenchmarkFloods(b *testing.B) {
	s := rig.New(b)
	s.Server("")
	user := newBystander(b, s)
	measure := func(unit string) { b.ReportMetric(user.median(201).Seconds()*1000, unit) }
	measure("ms-alone")
	answered, stop := floodWithReports(b, s)
	rig.Eventually(b, "the flood is under way", func() bool { return answered.Load() > 0 })
	measure("ms-beside-an-agent")
	stop()
	turnedAway, stop := floodWithJobs(b, s, 1000)
	defer stop()
	rig.Eventually(b, "the flood is under way", func() bool { return turnedAway.Load() > 0 })
	measure("ms-beside-a-user")
}

// storm kills a leader that has a crowd of agents. It returns how long until all were back, and the slowest write once one had succeeded.
func storm(tb testing.TB, size int64) (firstWrite, allBack, slowestWrite time.Duration) {
	location, first, second := storetest.Postgres(tb), rig.New(tb), rig.New(tb)
	first.DB, second.DB = location, location
	leader := first.Server("")
	second.Server("")
	rig.Eventually(tb, "the leader knows of the standby", func() bool { return len(first.Profile().Servers) == 2 })
	cr := enrol(tb, first, int(size))
	write := func() time.Duration { // from a process of its own, since this one is the crowd's
		began := time.Now()
		first.OK("token", "create", "--role", "viewer")
		return time.Since(began)
	}
	cr.attend(tb)
	for waited := 0; !rig.Poll(func() bool { return cr.linked.Load() == size }); waited++ {
		if waited == 3 {
			tb.Fatalf("only %d agents have links", cr.linked.Load())
		}
	}
	before, terms := cr.links.Load(), len(first.Events("server.started"))

	leader.Kill()
	killed := time.Now()
	firstWrite = write()
	for waited := 0; !rig.Poll(func() bool {
		slowestWrite = max(slowestWrite, write())
		return cr.links.Load() >= before+size && cr.linked.Load() == size
	}); waited++ {
		if waited == 3 {
			tb.Fatalf("only %d agents are back", cr.linked.Load())
		}
	}
	allBack = time.Since(killed)
	if got := len(second.Events("server.started")); got != terms+1 {
		tb.Errorf("%d terms began, want 1", got-terms)
	}
	return firstWrite, allBack, slowestWrite
}

func TestACrowdFindsTheNewLeader(t *testing.T) { storm(t, 200) }

// BenchmarkStorm fails if ten thousand agents cost a new leader its lease.
func BenchmarkStorm(b *testing.B) {
	firstWrite, allBack, slowestWrite := storm(b, 10_000)
	b.ReportMetric(firstWrite.Seconds(), "s-to-first-write")
	b.ReportMetric(allBack.Seconds(), "s-until-all-are-back")
	b.ReportMetric(slowestWrite.Seconds(), "s-slowest-write")
}
