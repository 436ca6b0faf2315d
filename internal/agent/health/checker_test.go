package health

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
)

// results is a link that keeps what it is sent.
type results chan link.Health

func (r results) Send(m link.FromAgent) { r <- *m.Health }

func settings(interval, timeout time.Duration, command ...string) link.Orders {
	return link.Orders{Settings: &link.Settings{Health: link.HealthCheck{Command: command, Interval: interval, Timeout: timeout}}}
}

// start runs a checker until the test ends, or until stop is called.
func start(t *testing.T, c *Checker) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// A model is a checker on a simulated clock, whose checks pass after a set time and cannot be killed.
type model struct {
	*Checker
	link   results
	starts chan time.Duration
}

func simulate(t *testing.T, name string, takes time.Duration, test func(*testing.T, model)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			m, began := model{New("n1"), make(results, 1000), make(chan time.Duration, 1000)}, time.Now()
			m.execute = func(context.Context, link.HealthCheck) link.Health {
				m.starts <- time.Since(began)
				select {
				case <-time.After(takes):
				case <-t.Context().Done():
				}
				return link.Health{Passed: true}
			}
			start(t, m.Checker)
			test(t, m)
		})
	})
}

// order gives orders, and moves the simulated clock on.
func (m model) order(o link.Orders, then time.Duration) {
	m.Apply(o, m.link)
	synctest.Wait()
	<-time.After(then)
	synctest.Wait()
}

func drain[T any](c chan T) (all []T) {
	for len(c) > 0 {
		all = append(all, <-c)
	}
	return all
}

func (m model) wantStarts(t *testing.T, want ...time.Duration) {
	t.Helper()
	if got := drain(m.starts); !slices.Equal(got, want) {
		t.Errorf("checks started at %v, want %v", got, want)
	}
}

func TestSchedule(t *testing.T) {
	const second, minute, hour = time.Second, time.Minute, time.Hour
	ask := link.Orders{Check: true}

	simulate(t, "no command, no check", 0, func(t *testing.T, m model) {
		m.order(settings(minute, minute), hour)
		m.order(ask, hour)
		m.wantStarts(t)
	})
	simulate(t, "at once, and then within each interval", 0, func(t *testing.T, m model) {
		m.order(settings(100*second, minute, "a"), hour)
		starts := drain(m.starts)
		if len(starts) < 37 || starts[0] != 0 || len(m.link) != len(starts) {
			t.Fatalf("%d results of checks at %v", len(m.link), starts)
		}
		for i := range starts[1:] {
			if gap := starts[i+1] - starts[i]; gap < 90*second || gap > 100*second {
				t.Errorf("a gap of %s", gap)
			}
		}
	})
	simulate(t, "requests during a check give one more", 10*second, func(t *testing.T, m model) {
		m.order(settings(hour, minute, "a"), second)
		for range 5 {
			m.order(ask, second)
		}
		m.order(link.Orders{}, minute)
		m.wantStarts(t, 0, 10*second)
	})
	simulate(t, "a flood of requests gives one a second", 0, func(t *testing.T, m model) {
		m.order(settings(hour, minute, "a"), 0)
		for range 350 {
			m.order(ask, 7*time.Millisecond)
		}
		m.order(link.Orders{}, minute)
		m.wantStarts(t, 0, second, 2*second, 3*second)
	})
	simulate(t, "a new command or link, but not the same settings again", 0, func(t *testing.T, m model) {
		m.order(settings(hour, minute, "a"), minute)
		m.order(settings(hour, minute, "a"), minute)
		m.order(settings(hour, minute, "b"), minute)
		old := m.link
		m.link = make(results, 1)
		m.order(settings(hour, minute, "b"), minute)
		m.wantStarts(t, 0, 2*minute, 3*minute)
		if len(old) != 2 || len(m.link) != 1 {
			t.Errorf("the links got %d and %d results, want 2 and 1", len(old), len(m.link))
		}
	})
	simulate(t, "a withdrawn check says nothing more", 10*second, func(t *testing.T, m model) {
		m.order(settings(minute, minute, "a"), second)
		m.order(settings(minute, minute), hour)
		m.wantStarts(t, 0)
		if len(m.link) > 0 {
			t.Errorf("got %+v", <-m.link)
		}
	})
	simulate(t, "one that cannot be killed fails, and holds up the next", hour, func(t *testing.T, m model) {
		m.order(settings(minute, 30*second, "a"), minute)
		if got, want := drain(m.link), (link.Health{Reason: "timed out after 30s, and cannot be killed"}); len(got) != 1 || got[0] != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		m.order(ask, hour)
		m.wantStarts(t, 0, hour)
	})
}
