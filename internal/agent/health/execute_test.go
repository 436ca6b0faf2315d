package health

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/link"
)

// begin starts a real check.
func begin(t *testing.T, timeout time.Duration, command ...string) (sent results, stop func()) {
	c, sent := New("n1"), make(results, 1)
	c.Apply(settings(time.Hour, timeout, command...), sent)
	return sent, start(t, c)
}

func TestResults(t *testing.T) {
	t.Setenv("OSTLER_TOKEN", "secret")
	sh := func(script string) []string { return []string{"sh", "-c", script} }
	tests := []struct {
		name    string
		command []string
		want    link.Health
	}{
		{"a pass", sh("echo fine"), link.Health{Passed: true}},
		{"a silent failure", []string{"false"}, link.Health{Reason: "exit status 1"}},
		{"the last line of either stream", sh(`echo first; printf ' /scratch is full\r\n\n' >&2; exit 3`), link.Health{Reason: "exit status 3: /scratch is full"}},
		{"a signal", sh("kill -TERM $$"), link.Health{Reason: "signal: terminated"}},
		{"its surroundings", sh(`cat; echo "$OSTLER_NODE ${OSTLER_TOKEN-none} $(pwd)"; exit 1`), link.Health{Reason: "exit status 1: n1 none /"}},
		{"much output", sh(`yes | head -c 10000000; printf 'end\377'; exit 1`), link.Health{Reason: "exit status 1: end\uFFFD"}},
		{"a long line", sh(`yes | head -c 100000 | tr -d '\n'; exit 1`), link.Health{Reason: "exit status 1: " + strings.Repeat("y", lineSize)}},
		{"no such program", []string{"/no/such"}, link.Health{Broken: true, Reason: "fork/exec /no/such: no such file or directory"}},
		{"none that its shell can find", sh("/no/such 2>/dev/null"), link.Health{Broken: true, Reason: "exit status 127"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			sent, _ := begin(t, time.Minute, tt.command...)
			if got := <-sent; got != tt.want {
				t.Errorf("got %+v, want %+v", got, tt.want)
			}
		})
	}
}

func TestTimeout(t *testing.T) {
	sent, _ := begin(t, 20*time.Millisecond, "sh", "-c", "trap '' TERM; sleep 600")
	if got, want := <-sent, (link.Health{Reason: "timed out after 20ms"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestNothingIsLeft(t *testing.T) {
	// The check's child holds a pipe open, so the pipe ends only when that child has gone.
	withChild := func(t *testing.T, then string) (sent results, stop, awaitChild func()) {
		path := filepath.Join(t.TempDir(), "pipe")
		if err := unix.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		sent, stop = begin(t, time.Hour, "sh", "-c", fmt.Sprintf("exec 3>%q; sleep 600 & echo >&3; %s", path, then))
		pipe, err := os.Open(path)
		if err == nil {
			_, err = pipe.Read(make([]byte, 1)) // the child has been started
		}
		if err != nil {
			t.Fatal(err)
		}
		return sent, stop, func() {
			defer pipe.Close()
			_ = pipe.SetReadDeadline(time.Now().Add(time.Minute))
			if _, err := io.ReadAll(pipe); err != nil {
				t.Errorf("the check's child lives on: %v", err)
			}
		}
	}
	t.Run("when the check exits", func(t *testing.T) {
		sent, _, awaitChild := withChild(t, "exit 0")
		if got := <-sent; !got.Passed {
			t.Errorf("got %+v", got)
		}
		awaitChild()
	})
	t.Run("when the agent stops", func(t *testing.T) {
		sent, stop, awaitChild := withChild(t, "wait")
		stop()
		awaitChild()
		if len(sent) > 0 {
			t.Errorf("a check that the agent cut short reported %+v", <-sent)
		}
	})
}
