package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// agentMain is an agent to kill, whose link is its standard input and output.
// It ignores and blocks signals, as one under nohup or a careless parent does.
func agentMain(args []string) error {
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTSTP)
	runtime.LockOSThread()
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &unix.Sigset_t{Val: [16]uint64{1 << (unix.SIGUSR1 - 1)}}, nil); err != nil {
		return err
	}
	b, err := Open(Config{Dir: args[0], Keeper: []string{self(), "keeper"}})
	if err != nil {
		return err
	}
	go func() {
		for in := json.NewDecoder(os.Stdin); ; {
			var o link.Orders
			if in.Decode(&o) != nil {
				os.Exit(1)
			}
			b.Apply(o)
		}
	}()
	return b.Watch(context.Background(), func(m link.FromAgent) { _ = json.NewEncoder(os.Stdout).Encode(m) })
}

type agentProcess struct {
	*rig
	cmd *exec.Cmd
	in  *json.Encoder
	out *json.Decoder
}

func (r *rig) spawnAgent(inherit ...*os.File) agentProcess {
	cmd := exec.CommandContext(r.Context(), self(), "agent", r.config.Dir)
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, inherit
	in, err1 := cmd.StdinPipe()
	out, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		r.Fatal(err)
	}
	return agentProcess{r, cmd, json.NewEncoder(in), json.NewDecoder(out)}
}

func (a agentProcess) receive() (m link.FromAgent) {
	if err := a.out.Decode(&m); err != nil {
		a.Fatal(err)
	}
	return m
}

func (a agentProcess) order(o link.Orders) {
	o.Settings = &a.settings
	for i := range o.Start {
		o.Start[i].Launch.Env = []string{"SHARED=" + a.shared}
	}
	if err := a.in.Encode(o); err != nil {
		a.Fatal(err)
	}
}

func (a agentProcess) kill() {
	_ = a.cmd.Process.Kill()
	_ = a.cmd.Wait()
}

// keeperProcess asks a run who its parent is.
func (r *rig) keeperProcess() proc.Process {
	run := "parent-" + r.keeperID()
	r.finish(run, sh(`echo $PPID >$SHARED/$OSTLER_RUN`))
	r.ack(run, fleet.Delete)
	return r.process(run)
}

// summary renders a Report's keepers, under the names that a test has for them.
func summary(report link.Report, old string) string {
	var keepers []string
	for _, k := range report.Keepers {
		s := "new"
		if k.ID == old {
			s = "old"
		}
		if k.Current {
			s += " current"
		}
		for _, run := range k.Live {
			s += " live:" + run.Run
		}
		for _, o := range k.Outcomes {
			s += " " + string(o.State()) + ":" + o.Run
		}
		keepers = append(keepers, s)
	}
	slices.Sort(keepers)
	return strings.Join(keepers, "; ")
}

func (r *rig) wantReport(report link.Report, old, want string) {
	r.Helper()
	if got := summary(report, old); got != want {
		r.Errorf("report = %q, want %q", got, want)
	}
}

func TestRunsOutliveAKilledAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	agent := r.spawnAgent(write, write, write)
	write.Close()
	id := currentOf(*agent.receive().Report)
	agent.order(link.Orders{Start: []link.Assignment{
		{Run: "a", Keeper: id, Launch: sh(`echo $$ >>$SHARED/main; ` + gate + `echo after; exit 3`)},
		{Run: "signals", Keeper: id, Launch: fleet.Launch{Command: []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}}},
	}})
	main := r.process("main")
	agent.receive()
	agent.kill()
	if _, err := io.ReadAll(read); err != nil { // it ends only if neither keeper nor run has inherited it
		t.Fatal(err)
	}

	r.wantReport(r.open(), id, "old current live:a succeeded:signals")
	r.answer()
	r.launch("a", sh(`echo again >>$SHARED/main`))
	r.wantAlive(true, main)
	r.lift()
	if o := r.outcome("a"); string(o.Evidence.Output) != "after\n" {
		t.Errorf("outcome = %+v", o)
	}
	if got, _ := r.printed("signals"); got != "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n" {
		t.Errorf("a run inherited:\n%s", got)
	}
}

// The test is the server, and keeps to the protocol while the agent is killed
// as it starts, as it takes orders and as it reports.
func TestEveryRunRunsOnceHoweverTheAgentIsKilled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	random := rand.New(rand.NewPCG(1, 2))
	const tasks = 120
	open := make(map[string]string) // the keeper of each run that has no outcome yet
	given := 0
	for given < tasks || len(open) > 0 {
		agent := r.spawnAgent()
		if random.IntN(3) == 0 {
			time.Sleep(time.Duration(random.IntN(15000)) * time.Microsecond) // only to vary the moment
			agent.kill()
			continue
		}
		report := *agent.receive().Report
		current := currentOf(report)
		var orders link.Orders
		commit := func(outcomes []fleet.Outcome) {
			for _, o := range outcomes {
				if o.State() != fleet.Succeeded {
					t.Fatalf("outcome = %+v", o)
				}
				delete(open, o.Run)
				orders.Ack = append(orders.Ack, link.Ack{Run: o.Run, Action: fleet.Delete})
			}
		}
		for _, k := range report.Keepers {
			commit(k.Outcomes)
		}
		for run, id := range open {
			if !slices.ContainsFunc(report.Keepers, func(k link.Keeper) bool { return k.ID == id }) {
				t.Fatalf("the keeper of %s is not in %+v", run, report)
			}
			open[run] = current
		}
		for range 1 + random.IntN(5) {
			for ; given < tasks && len(open) < 4; given++ {
				open[fmt.Sprint(given)] = current
			}
			for run := range open {
				orders.Start = append(orders.Start, link.Assignment{Run: run, Keeper: current, Launch: sh(`echo $OSTLER_RUN >>$SHARED/starts`)})
			}
			agent.order(orders)
			if orders = (link.Orders{}); len(open) == 0 || random.IntN(4) == 0 {
				break
			}
			commit(agent.receive().Outcomes)
		}
		agent.kill()
	}
	starts := strings.Fields(r.contents("starts"))
	if distinct := slices.Compact(slices.Sorted(slices.Values(starts))); len(starts) != tasks || len(distinct) != tasks {
		t.Errorf("%d starts of %d runs, want %d of each", len(starts), len(distinct), tasks)
	}
	r.open() // which waits out any keeper that the last agent left
}

func TestACleanStopLeavesNoProcess(t *testing.T) {
	r := start(t)
	old, process := r.keeperID(), r.keeperProcess()
	r.close()
	r.wantAlive(false, process)
	r.wantReport(r.open(), old, "new current; old")
}

func TestAKeeperAloneEnforcesTimeoutsAndRetires(t *testing.T) {
	r := start(t)
	old, process := r.keeperID(), r.keeperProcess()
	l := sh(`sleep 600`)
	l.Timeout = 300 * time.Millisecond
	r.launch("a", l)
	r.close()
	r.until("the keeper to retire", func() bool { return !process.Alive() })

	r.wantReport(r.open(), old, "new current; old failed:a")
	if e := r.outcome("a").Evidence; e.Reason != fleet.ReasonDeadlineExceeded || !strings.Contains(e.Message, "300ms") {
		t.Errorf("evidence = %+v", e)
	}
	r.Apply(link.Orders{Settings: &r.settings, Stop: []link.Stop{{Run: "b", Keeper: old}}})
	r.unwatch()
	r.wantReport(r.watch(), old, "new current; old failed:a cancelled:b")

	r.ack("a", fleet.Retain)
	r.ack("b", fleet.Delete)
	r.until("the record to go", func() bool { return !r.has("keepers", old) })
	r.unwatch()
	r.wantReport(r.watch(), old, "new current")
}

func TestARecordStaysUntilTheServerAnswers(t *testing.T) {
	r := start(t)
	old := r.keeperID()
	for range 2 {
		r.close()
		if report := r.open(); !slices.ContainsFunc(report.Keepers, func(k link.Keeper) bool { return k.ID == old }) {
			t.Fatalf("%s is not in %+v", old, report)
		}
	}
	r.answer()
	r.close()
	if left, _ := os.ReadDir(filepath.Join(r.config.Dir, "keepers")); len(left) != 1 {
		t.Errorf("records = %v, want only the last keeper's", left)
	}
}

func TestADeadKeepersRunsAreKilledBeforeItIsReported(t *testing.T) {
	for _, agentUp := range []bool{true, false} {
		t.Run(fmt.Sprint("agent up: ", agentUp), func(t *testing.T) {
			r := start(t)
			neighbour := newRig(t)
			neighbour.open()
			neighbour.answer()
			neighbour.launch("a", sh(`echo $$ >$SHARED/main; exec sleep 600`))
			spared := neighbour.process("main")

			old, process := r.keeperID(), r.keeperProcess()
			all := r.launchFamily("", "echo hello; exec env -i sleep 600")
			r.Read(t.Context(), link.Read{Run: "a", Wait: patience})
			if agentUp {
				process.Signal(syscall.SIGKILL)
				r.until("a new keeper", func() bool { return r.keeperID() != old })
			} else {
				r.close()
				process.Signal(syscall.SIGKILL)
				r.open()
			}
			r.wantAlive(false, all...)
			r.wantAlive(true, spared)
			r.wantReport(r.lastReport(), old, "new current")
			if got, _ := r.printed("a"); got != "hello\n" {
				t.Errorf("printed %q", got)
			}

			r.settings.KeepOutput, r.settings.MaxScratch = 0, 0
			r.answer()
			r.until("retention", func() bool { return !r.has("output", "a") && !r.has("scratch", "a") })
			if o := r.finish("b", sh("true")); o.State() != fleet.Succeeded {
				t.Errorf("the next run's outcome = %+v", o)
			}
		})
	}
}

func TestOutcomesFromADeadKeeperAreNotLost(t *testing.T) {
	r := start(t)
	old, process := r.keeperID(), r.keeperProcess()
	r.finish("ended", sh("true"))
	r.launch("lost", sh("sleep 600"))
	process.Signal(syscall.SIGKILL)
	r.until("a new keeper", func() bool { return r.keeperID() != old })

	r.unwatch()
	r.wantReport(r.watch(), old, "new current; old live:lost succeeded:ended")
	r.until("a second report", func() bool { return len(r.messages()) > 1 })
	r.wantReport(r.lastReport(), old, "new current")
	r.ack("ended", fleet.Delete)
	r.unwatch()
	r.wantReport(r.watch(), old, "new current")
}

func TestACopyOfTheFolderKillsNothing(t *testing.T) {
	r := start(t)
	r.launch("a", sh(`echo $$ >$SHARED/main; exec sleep 600`))
	main := r.process("main")
	twin := newRig(t)
	if out, err := exec.Command("cp", "-a", r.config.Dir, twin.config.Dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r.wantReport(twin.open(), r.keeperID(), "new current")
	r.wantAlive(true, main)
}

func TestAKeeperFinishesWithOneAgentBeforeItGreetsTheNext(t *testing.T) {
	r := start(t)
	folder := r.site.keeper(r.keeperID())
	r.launch("live", sh("sleep 600"))
	r.close()
	first, _, err := folder.Attach(t.Context(), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	greeted := make(chan keeper.Hello)
	go func() {
		second, hello, err := folder.Attach(t.Context(), func(string) {})
		if err == nil {
			second.Close()
		}
		greeted <- hello
	}()
	const runs = 20
	for i := range 2 * runs {
		l := sh("echo >>" + r.shared + "/starts")
		first.Send(keeper.Orders{Start: []link.Assignment{{Run: fmt.Sprint(i % runs), Launch: l}}})
	}
	first.HangUp(time.Now().Add(patience))
	if hello := <-greeted; len(hello.Live)+len(hello.Outcomes) != runs+1 {
		t.Errorf("hello = %+v", hello)
	}
	r.open()
	for i := range runs {
		r.outcome(fmt.Sprint(i))
	}
	if starts := len(r.contents("starts")); starts != runs {
		t.Errorf("%d starts of %d runs", starts, runs)
	}
}

func TestAKeeperOfAnotherVersionOnlyFinishesItsRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	folder := filepath.Join(r.config.Dir, "keepers", "elder")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	dir, err := os.Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	listener, err := net.Listen("unix", fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	given := make(chan []link.Assignment, 1)
	go func() {
		var starts []link.Assignment
		defer func() { given <- starts }()
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprintln(conn, `{"hello": {"version": 0, "live": [{"run": "a"}]}}`)
		for in, o := json.NewDecoder(conn), (keeper.Orders{}); in.Decode(&o) == nil; o = (keeper.Orders{}) {
			if starts = append(starts, o.Start...); slices.Contains(o.Stop, "a") {
				fmt.Fprintln(conn, `{"outcome": {"run": "a", "stopped": true}}`)
			}
		}
	}()

	r.wantReport(r.open(), "elder", "new current; old live:a")
	r.Apply(link.Orders{
		Settings: &r.settings,
		Start:    []link.Assignment{{Run: "b", Keeper: "elder", Launch: sh("true")}},
		Stop:     []link.Stop{{Run: "a", Keeper: "elder"}},
	})
	r.outcome("a")
	r.close()
	if starts := <-given; len(starts) > 0 {
		t.Errorf("it was given %+v", starts)
	}
}

func TestAKeeperThatCannotStartIsRefused(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"/no/such"}, {"sh", "-c", "echo such trouble >&2"}} {
		dir := t.TempDir()
		_, err := Open(Config{Dir: dir, Keeper: command})
		var refusal *fleet.Refusal
		if !errors.As(err, &refusal) || !strings.Contains(refusal.Cause, "such") || refusal.Remedy == "" {
			t.Errorf("Open() with %q = %v", command, err)
		}
		if left, _ := os.ReadDir(filepath.Join(dir, "keepers")); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
	if err := keeper.Main(nil); err == nil {
		t.Error("a keeper started by hand")
	}
}

func TestAKeeperThatIsKilledAsItStartsIsStartedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	doomed := r.shared + "/doomed"
	r.config.Keeper = []string{"/bin/sh", "-c", `if /bin/rm "$0" 2>/dev/null; then kill -9 $$; fi; exec "$@"`, doomed, self(), "keeper"}
	r.write(doomed, "", 0o644)
	r.open()
	r.answer()

	old := r.keeperID()
	r.write(doomed, "", 0o644)
	r.keeperProcess().Signal(syscall.SIGKILL)
	r.until("a new keeper", func() bool { return r.keeperID() != old })
	if _, err := os.Stat(doomed); err == nil {
		t.Error("no successor was killed")
	}
	r.answer()
	if o := r.finish("a", sh("true")); o.State() != fleet.Succeeded {
		t.Errorf("the next run's outcome = %+v", o)
	}
}
