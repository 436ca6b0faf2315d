// Package faults runs a real site under a seeded schedule of faults, and checks its history against ostler's promises.
//
// A seed decides the faults and what clients choose to ask. It cannot decide how processes interleave.
package faults

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/test/faults/check"
	"github.com/ostler-fleet/ostler/test/rig"
)

var (
	seedFlag   = flag.Uint64("seed", 0, "the schedule's seed; by default, a new one")
	faultsFlag = flag.Int("faults", 0, "how many faults to inject; by default, one of each kind")
	keepFlag   = flag.Bool("keep", false, "keep the logs and the history of a run that passes")
	kindsFlag  = flag.String("kinds", "", "inject only the kinds whose names start with one of these, as in kill,cut-agent")
)

const (
	enabled  = "OSTLER_TEST_FAULTS"
	isolated = "OSTLER_TEST_FAULTS_ISOLATED"
)

// TestMain runs the suite in a mount namespace of its own, so that no mount outlives it however it ends.
func TestMain(m *testing.M) {
	if os.Getenv(enabled) == "" || os.Getenv(isolated) != "" || os.Geteuid() != 0 {
		os.Exit(m.Run())
	}
	runtime.LockOSThread() // Pdeathsig goes by the thread
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func requireSuite(t *testing.T) {
	if os.Getenv(enabled) == "" {
		t.Skipf("set %s=1 to run it", enabled)
	}
	rig.Require(t, os.Geteuid() == 0 && runtime.GOARCH == "amd64", "root, on amd64")
	for _, program := range []string{"bash", "flock", "tail"} {
		_, err := exec.LookPath(program)
		rig.Require(t, err == nil, program)
	}
}

// build returns the program that the suite runs.
func build(t *testing.T, flags ...string) string {
	program := filepath.Join(t.TempDir(), "ostler")
	if out, err := exec.Command("go", slices.Concat([]string{"build", "-o", program}, flags, []string{"./ostler"})...).CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return program
}

// A trial is one run of the suite.
type trial struct {
	program  string
	postgres bool
	faults   int
	kinds    string
}

func (tr trial) deck() []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		chosen := slices.ContainsFunc(strings.Split(tr.kinds, ","), func(prefix string) bool { return strings.HasPrefix(k.name, prefix) })
		return !chosen || k.postgres && !tr.postgres
	})
}

// run returns the history, and what else went wrong.
func (tr trial) run(t *testing.T, seed uint64) (h check.History, troubles []string) {
	deck := tr.deck()
	if len(deck) == 0 {
		t.Skipf("none of the faults %q applies to this database", tr.kinds)
	}
	l := newSite(t, tr.program, tr.postgres).startLoad(seed)
	n := &nemesis{load: l, watcher: l.startWatcher(), stuffer: l.newUser("stuffer", l.token, hasty)}
	n.await("the site has done some of everything", n.warm)
	for _, e := range schedule(seed, tr.faults, deck) {
		if deadline, limited := t.Deadline(); limited && time.Until(deadline) < settleWithin+time.Minute {
			t.Error("the rest of the faults do not fit in -timeout")
			break
		}
		if !n.play(e) {
			break
		}
	}
	if err := l.settle(); err != nil {
		l.trouble("the site did not settle: %v", err)
	}
	h, err := l.conclude()
	text, _ := json.MarshalIndent(h, "", " ") // its types cannot fail
	must(t, errors.Join(err, os.WriteFile(filepath.Join(l.logs, "history.json"), text, 0o644)))
	t.Logf("%d faults in %s: %v", len(h.Faults), l.now().Round(time.Second), check.Progress(h))
	l.site.mu.Lock()
	defer l.site.mu.Unlock()
	return h, l.troubles
}

// warm reports whether automation has placed both of its sorts of hold, and a VM runs.
func (l *load) warm() (warm bool) {
	l.note(func(h *check.History) {
		saw := func(kind, words string) bool {
			return slices.ContainsFunc(h.Seen, func(s check.Seen) bool { return s.Kind == kind && strings.Contains(s.Message, words) })
		}
		warm = saw("node.down", "markDown") && saw("node.down", "no disk") && saw("vm.succeeded", "")
	})
	return warm
}

func newSeed() uint64 {
	seed := *seedFlag
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	fmt.Printf("the seed is %d; repeat the schedule with -seed %[1]d\n", seed)
	return seed
}

func TestFaults(t *testing.T) {
	requireSuite(t)
	seed, program := newSeed(), build(t)
	for _, db := range []string{"sqlite", "postgres"} {
		t.Run(db, func(t *testing.T) {
			t.Parallel()
			h, troubles := trial{program, db == "postgres", *faultsFlag, *kindsFlag}.run(t, seed)
			for _, trouble := range troubles {
				t.Error(trouble)
			}
			for _, v := range check.Promises(h) {
				t.Error(v)
			}
			for _, c := range check.Progress(h) {
				if c.Got < c.Least && *kindsFlag == "" {
					t.Errorf("only %s, and with fewer than %d the run proves too little", c, c.Least)
				}
			}
		})
	}
}
