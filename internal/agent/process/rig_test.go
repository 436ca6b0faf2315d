package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// patience bounds every wait, so that a failure is not a hang.
const patience = time.Minute

// TestMain lets the test binary play the other processes too.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && (os.Args[1] == "keeper" || os.Args[1] == "agent") {
		role := map[string]func([]string) error{"keeper": keeper.Main, "agent": agentMain}[os.Args[1]]
		if err := role(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if len(os.Args) > 1 && os.Args[1] == "echo" {
		fmt.Print(os.Args[2:])
		return
	}
	for name, value := range map[string]string{"GORACE": "atexit_sleep_ms=0 halt_on_error=1", "OSTLER_TOKEN": "secret", "LC_PAPER": "C"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func self() string {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return path
}

func defaultSettings() link.Settings {
	return link.Settings{
		KillAfter: time.Hour, StuckAfter: time.Hour, MaxOutput: fleet.MiB, Tail: 64,
		KeepScratch: time.Hour, MaxScratch: 100, KeepOutput: time.Hour,
	}
}

// A rig plays the server to one back end, through its restarts.
type rig struct {
	testing.TB
	*Backend
	config   Config
	settings link.Settings
	shared   string // $SHARED to every run

	unwatch func()
	inboxMu sync.Mutex
	inbox   []link.FromAgent
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, settings: defaultSettings(), shared: t.TempDir()}
	// Deeper than a socket's address can be.
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 30))
	r.config = Config{Dir: dir, Node: "n1", Slots: 2, Keeper: []string{self(), "keeper"}}
	t.Cleanup(func() {
		r.close()
		folders, _ := filepath.Glob(filepath.Join(dir, "keepers", "*"))
		for _, f := range folders {
			if keeper.Folder(f).LastWords() != "" {
				t.Errorf("a keeper logged: %s", keeper.Folder(f).LastWords())
			}
			// A keeper's own environment does not name it, but its command line does.
			for _, p := range proc.Scan() {
				if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID)); strings.HasSuffix(string(line), f+"\x00") {
					p.Signal(syscall.SIGKILL)
					p.Await(patience)
				}
			}
			if err := keeper.Folder(f).Bury(); err != nil {
				t.Error(err)
			}
		}
	})
	return r
}

// start runs a test in parallel, with a back end that is ready for runs.
func start(t *testing.T, change ...func(*link.Settings)) *rig {
	t.Parallel()
	r := newRig(t)
	for _, f := range change {
		f(&r.settings)
	}
	r.open()
	r.answer()
	return r
}

func (r *rig) open() link.Report {
	r.Helper()
	b, err := Open(r.config)
	if err != nil {
		r.Fatal(err)
	}
	r.Backend = b
	return r.watch()
}

// watch begins a new link, and returns its first Report.
func (r *rig) watch() link.Report {
	r.Helper()
	r.inbox = nil
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_ = r.Watch(ctx, func(m link.FromAgent) {
			r.inboxMu.Lock()
			defer r.inboxMu.Unlock()
			r.inbox = append(r.inbox, m)
		})
	})
	r.unwatch = func() { cancel(); watcher.Wait() }
	r.until("a first message", func() bool { return len(r.messages()) > 0 })
	if r.messages()[0].Report == nil {
		r.Fatal("the first message is not a Report")
	}
	return *r.messages()[0].Report
}

func (r *rig) answer() { r.Apply(link.Orders{Settings: &r.settings}) }

func (r *rig) close() {
	if r.Backend != nil {
		r.unwatch()
		if err := r.Close(); err != nil {
			r.Error(err)
		}
		r.Backend = nil
	}
}

func (r *rig) messages() []link.FromAgent {
	r.inboxMu.Lock()
	defer r.inboxMu.Unlock()
	return slices.Clone(r.inbox)
}

func (r *rig) lastReport() (report link.Report) {
	for _, m := range r.messages() {
		if m.Report != nil {
			report = *m.Report
		}
	}
	return report
}

func (r *rig) keeperID() string { return currentOf(r.lastReport()) }

func currentOf(report link.Report) string {
	for _, k := range report.Keepers {
		if k.Current {
			return k.ID
		}
	}
	return ""
}

func sh(script string) fleet.Launch { return fleet.Launch{Command: []string{"sh", "-c", script}} }

func (r *rig) launch(run string, l fleet.Launch) {
	l.Env = append(slices.Clone(l.Env), "SHARED="+r.shared)
	r.Apply(link.Orders{Start: []link.Assignment{{Run: run, Keeper: r.keeperID(), Launch: l}}})
}

func (r *rig) stop(run string) {
	r.Apply(link.Orders{Stop: []link.Stop{{Run: run, Keeper: r.keeperID()}}})
}

func (r *rig) ack(run string, action fleet.Action) {
	r.Apply(link.Orders{Ack: []link.Ack{{Run: run, Action: action}}})
}

func (r *rig) outcome(run string) (found fleet.Outcome) {
	r.Helper()
	r.until("the outcome of "+run, func() bool {
		for _, m := range r.messages() {
			outcomes := slices.Clone(m.Outcomes)
			if m.Report != nil {
				for _, k := range m.Report.Keepers {
					outcomes = append(outcomes, k.Outcomes...)
				}
			}
			if i := slices.IndexFunc(outcomes, func(o fleet.Outcome) bool { return o.Run == run }); i >= 0 {
				found = outcomes[i]
				return true
			}
		}
		return false
	})
	return found
}

func (r *rig) finish(run string, l fleet.Launch) fleet.Outcome {
	r.Helper()
	r.launch(run, l)
	return r.outcome(run)
}

// printed follows a run's output to its end, and returns each stream.
func (r *rig) printed(run string) (stdout, stderr string) {
	r.Helper()
	for out := (link.Output{}); !out.Done; {
		if out = r.Read(r.Context(), link.Read{Run: run, Offset: out.Next, Wait: patience}); out.Error != "" || out.Gone {
			r.Fatalf("Read(%s) = %+v", run, out)
		}
		for _, p := range out.Pieces {
			if p.Stderr {
				stderr += string(p.Data)
			} else {
				stdout += string(p.Data)
			}
		}
	}
	return stdout, stderr
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

// process waits for a run to write an id to a file under $SHARED.
func (r *rig) process(file string) (p proc.Process) {
	r.Helper()
	r.until("the id in "+file, func() bool {
		line, complete := strings.CutSuffix(r.contents(file), "\n")
		pid, _ := strconv.Atoi(line)
		status, _ := proc.Stat(pid)
		p = status.Process
		return complete
	})
	return p
}

func (r *rig) contents(file string) string {
	data, _ := os.ReadFile(filepath.Join(r.shared, file))
	return string(data)
}

// gate is a line of script that waits for the test to call lift.
const gate = `until [ -e "$SHARED/gate" ]; do sleep 0.01; done; `

func (r *rig) lift() { r.write(filepath.Join(r.shared, "gate"), "", 0o644) }

func (r *rig) write(path, text string, mode os.FileMode) {
	r.Helper()
	syscall.ForkLock.RLock() // a child that held the file open would make it busy to execute
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) has(path ...string) bool {
	_, err := os.Lstat(filepath.Join(r.config.Dir, filepath.Join(path...)))
	return err == nil
}

// need skips a test that this machine cannot run, unless every test is required.
func need(t *testing.T, ok bool, why string) {
	t.Helper()
	if !ok && os.Getenv("OSTLER_REQUIRE_ALL") == "1" {
		t.Fatal(why)
	} else if !ok {
		t.Skip(why)
	}
}
