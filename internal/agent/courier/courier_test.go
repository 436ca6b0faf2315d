package courier

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

var sum = fmt.Sprintf("%x", sha256.Sum256([]byte("input")))

// A bench is the server and the back end. Transfers wait until its gate is closed.
type bench struct {
	*Round
	t    *testing.T
	gate chan struct{}
	end  func()

	mu        sync.Mutex
	failure   error
	transfers int
	started   []string
	messages  []link.FromAgent
}

func newBench(t *testing.T) *bench {
	c, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{Round: &Round{Courier: c}, t: t, gate: make(chan struct{}), end: func() {}}
	b.relink()
	t.Cleanup(func() { b.end() })
	return b
}

func (b *bench) relink() {
	b.end()
	ctx, cancel := context.WithCancel(context.Background())
	b.end = func() { cancel(); b.Wait() }
	b.Round = b.Begin(ctx, b, func(o link.Orders) {
		for _, a := range o.Start {
			b.started = append(b.started, a.Run+a.Fault)
		}
	}, func(m link.FromAgent) { b.messages = append(b.messages, m) })
	b.Apply(link.Orders{Settings: &link.Settings{KeepOutput: 1 << 62, Files: link.Files{Cache: fleet.MiB}}})
}

func (b *bench) pass(ctx context.Context) error {
	select {
	case <-b.gate:
	case <-ctx.Done():
		return ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.transfers++
	return b.failure
}

func (b *bench) GetInput(ctx context.Context, _ string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader("input")), b.pass(ctx)
}

func (b *bench) PutOutputs(ctx context.Context, _ string, _ io.Reader) error { return b.pass(ctx) }

func (b *bench) order(input string, runs ...string) {
	for _, run := range runs {
		b.Apply(link.Orders{Start: []link.Assignment{{Run: run, Launch: fleet.Launch{Cargo: &fleet.Files{Input: input}}}}})
	}
	synctest.Wait()
}

func (b *bench) expect(transfers int, started ...string) {
	b.t.Helper()
	b.Wait()
	if slices.Sort(b.started); b.transfers != transfers || !slices.Equal(b.started, started) {
		b.t.Errorf("%q have started, after %d transfers", b.started, b.transfers)
	}
	b.started = nil
}

func TestRunsWaitForOneCopyOfTheirInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.order(sum, "a")
		b.relink() // which the server answers with its orders again
		b.order(sum, "stopped", "a", "a", "b", "acknowledged")
		if b.order("", "plain"); !slices.Equal(b.started, []string{"plain"}) {
			t.Errorf("%q have started", b.started)
		}
		if out := b.Read(t.Context(), link.Read{Run: "a", Wait: time.Second}, nil); out.Gone || out.Done {
			t.Errorf("the output of a run that waits is %+v", out)
		}
		b.Apply(link.Orders{Stop: []link.Stop{{Run: "stopped"}}, Ack: []link.Ack{{Run: "acknowledged"}}})
		synctest.Wait()
		close(b.gate)
		b.expect(1, "a", "b", "plain")

		if err := os.WriteFile(filepath.Join(b.Inputs, "a"), []byte("damaged"), 0o600); err != nil {
			t.Fatal(err)
		}
		b.order(sum, "c")
		b.expect(2, "c")

		b.failure = &api.Error{Status: http.StatusNotFound, Message: "gone"}
		b.order(strings.Repeat("0", 64), "d: ")
		b.expect(3, "d: cannot fetch the job's input: gone")
	})
}

func TestAnOutcomeWaitsForItsFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		report := func() link.Keeper {
			b.Send(link.FromAgent{Report: &link.Report{Keepers: []link.Keeper{{
				Outcomes: []fleet.Outcome{{Run: "a", Kept: &fleet.Kept{Files: 1}}, {Run: "plain"}}, Ended: []link.LiveRun{{Run: "a", Pod: "p"}},
			}}}})
			synctest.Wait()
			return b.messages[len(b.messages)-1].Report.Keepers[0]
		}
		if err := errors.Join(os.WriteFile(b.Outputs+"/a", nil, 0o600), os.WriteFile(b.Outputs+"/forgotten", nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if b.relink(); !slices.Equal(report().Live, []link.LiveRun{{Run: "a", Pod: "p"}}) || len(report().Outcomes) != 1 {
				t.Errorf("before its files have gone: %+v", report())
			}
		}
		b.failure = errors.New("no room")
		close(b.gate)
		time.Sleep(time.Minute)
		b.mu.Lock()
		b.failure = nil
		b.mu.Unlock()
		if b.Wait(); b.messages[len(b.messages)-1].Outcomes[0].Kept.Files != 1 || len(report().Outcomes) != 2 {
			t.Errorf("after its files have gone: %+v", report())
		}
		b.Apply(link.Orders{Ack: []link.Ack{{Run: "a"}}})
		if left, _ := os.ReadDir(b.Outputs); len(left) > 0 {
			t.Errorf("%v are left", left)
		}
	})
}

func TestFilesThatTheServerWillNotTakeFailTheirRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		if err := os.WriteFile(b.Outputs+"/a", []byte("packed"), 0o600); err != nil {
			t.Fatal(err)
		}
		b.failure = errors.New("no room")
		close(b.gate)
		b.Send(link.FromAgent{Outcomes: []fleet.Outcome{{Run: "a", Pod: "p", Kept: &fleet.Kept{Files: 1}}}})
		b.Wait()
		if o := b.messages[len(b.messages)-1].Outcomes[0].JudgeFiles(); o.Internal != fleet.OutputUndelivered {
			t.Errorf("the outcome is %+v", o)
		}
		b.Apply(link.Orders{Ack: []link.Ack{{Run: "a"}}})
		var got strings.Builder
		if write := b.Undelivered("a"); write == nil || write(t.Context(), &got) != nil || got.String() != "packed" {
			t.Errorf("the pod's files have not outlasted its acknowledgement: %q", got.String())
		}
	})
}
