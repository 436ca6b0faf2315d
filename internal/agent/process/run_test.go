package process

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

func TestHowRunsEnd(t *testing.T) {
	r := start(t)
	for _, dir := range []string{"first", "second"} {
		if err := os.Mkdir(filepath.Join(r.shared, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	r.write(r.shared+"/first/tool", "#!/bin/sh\nexit 1", 0o644)
	r.write(r.shared+"/second/tool", "#!/bin/sh\nexit 7", 0o755)
	r.write(r.shared+"/orphaned", "#!/no/such/shell\n", 0o755)
	r.write(r.shared+"/secret", "not the run's", 0o600)
	here := func(path string, command ...string) fleet.Launch {
		return fleet.Launch{Command: command, Workdir: r.shared, Env: []string{"PATH=" + path}}
	}
	const failed, unstarted = fleet.ReasonError, fleet.ReasonStartError
	tests := map[string]struct {
		launch fleet.Launch
		want   fleet.Container
	}{
		"success":             {sh("true"), fleet.Container{}},
		"exit code":           {sh("exit 42"), fleet.Container{ExitCode: 42, Reason: failed}},
		"signal":              {sh("ulimit -c 0; kill -SEGV $$"), fleet.Container{ExitCode: 139, Signal: "SIGSEGV", Reason: failed}},
		"its own group":       {sh("kill -TERM 0"), fleet.Container{ExitCode: 143, Signal: "SIGTERM", Reason: failed}},
		"empty input":         {sh("read line"), fleet.Container{ExitCode: 1, Reason: failed}},
		"message":             {sh(`echo " oops " >"$OSTLER_TERMINATION_LOG"`), fleet.Container{Message: " oops \n"}},
		"long message":        {sh(`printf %05000d 0 >"$OSTLER_TERMINATION_LOG"`), fleet.Container{Message: strings.Repeat("0", 4096)}},
		"message is a link":   {sh(`ln -s $SHARED/secret "$OSTLER_TERMINATION_LOG"`), fleet.Container{}},
		"message is a FIFO":   {sh(`mkfifo "$OSTLER_TERMINATION_LOG"`), fleet.Container{}},
		"the run's own path":  {here("first:second", "tool"), fleet.Container{ExitCode: 7, Reason: failed}},
		"in its own folder":   {here("", "./second/tool"), fleet.Container{ExitCode: 7, Reason: failed}},
		"not in the path":     {here("first", "sh"), fleet.Container{ExitCode: 127, Reason: unstarted, Message: `exec: "sh": executable file not found in $PATH`}},
		"no such file":        {here("", "./nope"), fleet.Container{ExitCode: 127, Reason: unstarted, Message: `exec: "./nope": no such file or directory`}},
		"not executable":      {here("first", "tool"), fleet.Container{ExitCode: 126, Reason: unstarted, Message: `exec: "tool": permission denied`}},
		"missing interpreter": {here(".", "orphaned"), fleet.Container{ExitCode: 127, Reason: unstarted, Message: `exec: "orphaned": no such file or directory (the file is there, but not the interpreter that it names)`}},
	}
	for name, tt := range tests {
		r.launch(name, tt.launch)
	}
	for name, tt := range tests {
		tt.want.Name = fleet.MainContainer
		o := r.outcome(name)
		if diff := cmp.Diff(fleet.Evidence{Containers: []fleet.Container{tt.want}}, o.Evidence); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}
		if o.Started.IsZero() != (tt.want.Reason == unstarted) || o.Stopped || o.Internal != "" {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestRunsThatCannotBeSetUp(t *testing.T) {
	r := start(t)
	r.write(filepath.Join(r.config.Dir, "scratch", "taken"), "", 0o600)
	for _, tt := range []struct{ run, workdir, want string }{
		{"a", "/no/such", "cannot use the working folder /no/such: no such file or directory"},
		{"b", "/dev/null", "cannot use the working folder /dev/null: not a directory"},
		{"taken", "", "cannot make the scratch folder"},
		{"../output", "", "cannot name a run"},
	} {
		o := r.finish(tt.run, fleet.Launch{Command: []string{"true"}, Workdir: tt.workdir})
		if o.Internal != fleet.JobCreationFailed || !strings.Contains(o.Evidence.Message, tt.want) {
			t.Errorf("%s: %+v, want %q", tt.run, o, tt.want)
		}
		r.ack(tt.run, fleet.Delete)
	}
	r.close()
	if !r.has("output") {
		t.Error("a run's id led out of the scratch folders")
	}
}

func TestEnvironment(t *testing.T) {
	r := start(t)
	r.launch("a", fleet.Launch{Command: []string{"env"}, Env: []string{"X=1", "X=2", "TZ=Asia/Tokyo", "OSTLER_RUN=forged"}})
	stdout, _ := r.printed("a")
	env := strings.Split(stdout, "\n")
	scratch := filepath.Join(r.config.Dir, "scratch", "a")
	for _, want := range []string{"X=2", "TZ=Asia/Tokyo", "LC_PAPER=C", "OSTLER_RUN=a", "TMPDIR=" + scratch, "OSTLER_SCRATCH=" + scratch} {
		if !slices.Contains(env, want) {
			t.Errorf("no %s in %q", want, env)
		}
	}
	for _, unwanted := range []string{"X=1", "forged", "OSTLER_TOKEN", "GORACE"} {
		if strings.Contains(stdout, unwanted) {
			t.Errorf("%s is in %q", unwanted, env)
		}
	}
	r.launch("b", sh(`pwd -P; ls -A; grep -c OSTLER_TOKEN /proc/$PPID/environ`))
	if got, _ := r.printed("b"); !strings.HasSuffix(got, "/scratch/b\n0\n") {
		t.Errorf("folder, its contents, and tokens in the keeper's environment: %q", got)
	}
}

// family starts processes that hide in every usual way, each of which runs
// $SHARED/member with its name, and then waits for them all to be ready.
const family = `m="sh $SHARED/member $SHARED"
$m child &
setsid $m session &
(setsid env -i $m daemon >/dev/null 2>&1 &)
(setsid sh -c "ulimit -w 100 2>/dev/null || ulimit -x 100; exec $m unmarked" &)
for n in child session daemon unmarked; do until [ -s $SHARED/$n ]; do sleep 0.01; done; done
echo $$ >$SHARED/main; `

var members = []string{"child", "session", "daemon", "unmarked"}

// launchFamily starts a family as run a, and returns its processes, with the main one last.
func (r *rig) launchFamily(onTerm, then string) []proc.Process {
	r.write(r.shared+"/member", fmt.Sprintf("SHARED=$1; name=$2; trap '%s' TERM; echo $$ >$SHARED/$name; while :; do sleep 1 & wait; done", onTerm), 0o644)
	r.launch("a", sh(family+then))
	var all []proc.Process
	for _, name := range append(members, "main") {
		all = append(all, r.process(name))
	}
	return all
}

func (r *rig) wantAlive(want bool, all ...proc.Process) {
	r.Helper()
	for i, p := range all {
		if p.Alive() != want {
			r.Errorf("process %d of %v: alive is %v", i, all, !want)
		}
	}
}

func TestStopGivesEveryDescendantItsGrace(t *testing.T) {
	r := start(t)
	r.launch("other", sh(`(setsid env -i sleep 600 & echo $! >$SHARED/other); exec sleep 600`))
	other := r.process("other")
	all := r.launchFamily(`echo TERM >>$SHARED/$name.got; `+gate+`exit`, "exec sleep 600")

	r.stop("a")
	for _, name := range members {
		r.until("SIGTERM to "+name, func() bool { return r.contents(name+".got") != "" })
	}
	r.until("the main process to die", func() bool { return !all[len(members)].Alive() })
	r.stop("a")
	r.wantAlive(true, all[:len(members)]...)
	r.lift()

	if o := r.outcome("a"); o.State() != fleet.Cancelled || o.Evidence.Containers[0].Signal != "SIGTERM" {
		t.Errorf("outcome = %+v", o)
	}
	r.wantAlive(false, all...)
	r.wantAlive(true, other)
}

func TestStopKillsWhatIgnoresIt(t *testing.T) {
	r := start(t, func(s *link.Settings) { s.KillAfter = 20 * time.Millisecond })
	all := r.launchFamily("", `trap "" TERM; echo $$ >$SHARED/deaf; exec sleep 600`)
	r.process("deaf")
	r.stop("a")
	if o := r.outcome("a"); o.State() != fleet.Cancelled || o.Evidence.Containers[0].ExitCode != 137 {
		t.Errorf("outcome = %+v", o)
	}
	r.wantAlive(false, all...)
}

func TestLeftoversEndWithTheirRun(t *testing.T) {
	r := start(t) // they hold the pipes and ignore SIGTERM, and KillAfter is an hour
	all := r.launchFamily("", gate+"true")
	r.lift()
	if o := r.outcome("a"); o.State() != fleet.Succeeded {
		t.Errorf("outcome = %+v", o)
	}
	r.wantAlive(false, all...)
}

func TestAnOrphanWithNoTraceOutlivesNoneWhoMightOwnIt(t *testing.T) {
	r := start(t)
	r.launch("other", sh(`echo $$ >$SHARED/other; `+gate))
	r.process("other")
	var leaveGroup string // A cgroup is a trace too.
	if version := r.lastReport().Facts.Cgroups; version != "" {
		parent, err := cgroup.Find("")
		if err != nil {
			t.Fatal(err)
		}
		keepers := map[string]string{cgroup.V1: parent.Dir, cgroup.V2: parent.Dir + "/ostler"}[version]
		leaveGroup = `echo \$\$ >` + keepers + "/cgroup.procs; "
	}
	r.finish("a", sh(`setsid env -i sh -c "`+leaveGroup+`ulimit -w 100 2>/dev/null || ulimit -x 100; echo \$\$ >$SHARED/orphan; exec sleep 600" &
		until [ -s $SHARED/orphan ]; do sleep 0.01; done`))
	orphan := r.process("orphan")
	r.wantAlive(true, orphan)
	r.lift()
	r.outcome("other")
	r.wantAlive(false, orphan)
}

func TestStopRacesStart(t *testing.T) {
	r := start(t, func(s *link.Settings) { s.KillAfter = 100 * time.Millisecond })
	const runs = 30
	for i := range runs {
		r.launch(fmt.Sprint(i), sh("sleep 600 & sleep 600"))
		if i%2 == 1 {
			r.stop(fmt.Sprint(i))
			r.stop(fmt.Sprint(i - 1))
		}
	}
	for i := range runs {
		if o := r.outcome(fmt.Sprint(i)); o.State() != fleet.Cancelled {
			t.Errorf("outcome = %+v", o)
		}
	}
	mark := proc.KeeperMark(r.keeperID())
	if left := proc.Scan().Families(func(p proc.Process) bool { return proc.MarkOf(p.PID).Keeper() == mark }); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
}

func TestARunThatOutlastsSIGKILLIsGivenUp(t *testing.T) {
	r := start(t, func(s *link.Settings) { s.KillAfter, s.StuckAfter = time.Millisecond, 20*time.Millisecond })
	r.launch("a", sh(`echo $$ >$SHARED/main; exec sleep 600`))
	main := r.process("main")

	// A tracer that does not wait keeps a process from its parent, as a hung driver would.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := unix.PtraceSeize(main.PID)
	need(t, err == nil, fmt.Sprintf("needs ptrace: %v", err))
	defer main.Await(patience)

	r.stop("a")
	if o := r.outcome("a"); o.Internal != fleet.StuckTerminating {
		t.Errorf("outcome = %+v", o)
	}
	if o := r.finish("b", sh("true")); o.State() != fleet.Succeeded {
		t.Errorf("the next run's outcome = %+v", o)
	}
}

func TestARunStartsAtMostOnce(t *testing.T) {
	r := start(t)
	count := sh(`echo $OSTLER_RUN >>$SHARED/starts`)
	r.launch("once", count)
	r.launch("once", count)
	r.outcome("once")
	r.launch("once", count)
	r.stop("once")

	r.stop("forestalled")
	r.launch("forestalled", count)
	if o := r.outcome("forestalled"); !o.Stopped || !o.Started.IsZero() {
		t.Errorf("outcome = %+v", o)
	}
	count.Env = []string{"SHARED=" + r.shared}
	r.Apply(link.Orders{
		Start: []link.Assignment{{Run: "another's", Keeper: "another", Launch: count}},
		Stop:  []link.Stop{{Run: "last", Keeper: "another"}},
	})
	r.finish("last", count)

	r.close()
	if got := r.contents("starts"); got != "once\nlast\n" {
		t.Errorf("started %q", got)
	}
	if r.open(); r.outcome("once").Stopped {
		t.Error("a run was stopped after it had ended")
	}
}

func TestReadFollowsARun(t *testing.T) {
	r := start(t)
	if out := r.Read(t.Context(), link.Read{ID: 7, Run: "a", Wait: time.Hour}); !out.Gone || out.ID != 7 {
		t.Errorf("before it is given: %+v", out)
	}
	r.launch("a", sh(gate+`printf one; until [ -e $SHARED/end ]; do sleep 0.01; done`))
	if out := r.Read(t.Context(), link.Read{Run: "a", Wait: time.Millisecond}); out.Gone || out.Done || out.Next != 0 {
		t.Errorf("before it prints: %+v", out)
	}
	for _, step := range []struct {
		file   string
		offset int64
		want   link.Output
	}{
		{"gate", 0, link.Output{Pieces: []link.Piece{{Data: []byte("one")}}, Next: 3}},
		{"end", 3, link.Output{Next: 3, Done: true}},
	} {
		got := make(chan link.Output, 1)
		go func() { got <- r.Read(t.Context(), link.Read{Run: "a", Offset: step.offset, Wait: time.Hour}) }()
		r.write(filepath.Join(r.shared, step.file), "", 0o644)
		r.until("an answer after "+step.file, func() bool { return len(got) > 0 })
		if diff := cmp.Diff(step.want, <-got); diff != "" {
			t.Errorf("after %s: (-want +got)\n%s", step.file, diff)
		}
	}
}

func TestOutputOfAFailure(t *testing.T) {
	r := start(t)
	o := r.finish("a", sh(`echo out; echo err >/dev/stderr; exit 1`))
	if string(o.Evidence.Output) != "out\nerr\n" || o.OutputSize != 8 || o.Scratch != filepath.Join(r.config.Dir, "scratch", "a") {
		t.Errorf("outcome = %+v", o)
	}
	if stdout, stderr := r.printed("a"); stdout != "out\n" || stderr != "err\n" {
		t.Errorf("printed %q and %q", stdout, stderr)
	}
	if o := r.finish("b", sh(`echo out`)); o.Evidence.Output != nil || o.OutputSize != 4 {
		t.Errorf("a success's outcome = %+v", o)
	}
}

func TestAFloodIsCappedAndHoldsUpNobody(t *testing.T) {
	r := start(t, func(s *link.Settings) { s.MaxOutput = 256 * fleet.KiB })
	r.launch("flood", sh(`trap 'echo last; exit' TERM; echo first; yes; sleep 600`))
	r.until("the cap to drop something", func() bool {
		return r.Read(t.Context(), link.Read{Run: "flood", Offset: 128 << 10}).Skipped > 0
	})
	r.finish("other", sh("true"))
	r.stop("flood")
	r.outcome("flood")
	if got, _ := r.printed("flood"); !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "last\n") || len(got) > 256<<10 {
		t.Errorf("kept %d bytes, %q to %q", len(got), got[:10], got[len(got)-10:])
	}
}

func TestARunWhoseOutputCannotBeStored(t *testing.T) {
	r := start(t)
	r.write(filepath.Join(r.config.Dir, "output", "a"), "in the way", 0o600)
	o := r.finish("a", sh(`head -c 1000000 /dev/zero; echo why; exit 3`))
	if o.OutputSize != 1000004 || !strings.HasSuffix(string(o.Evidence.Output), "why\n") || len(o.Evidence.Output) != 64 {
		t.Errorf("outcome = %+v", o)
	}
}

func TestRetention(t *testing.T) {
	r := start(t, func(s *link.Settings) { s.MaxScratch = 2 })
	r.launch("live", sh(`echo hello; echo $$ >$SHARED/live; exec sleep 600`))
	r.process("live")
	r.ack("live", fleet.Delete)
	for _, run := range []string{"unacknowledged", "deleted", "oldest", "older", "newest"} {
		r.finish(run, sh(`echo hello; mkdir -p a/b; touch a/b/c; ln -s $SHARED a/out; chmod 0 a/b; chmod 500 a .; exit 1`))
	}
	r.ack("deleted", fleet.Delete)
	for _, run := range []string{"oldest", "older", "newest"} {
		r.ack(run, fleet.Retain)
	}
	left := func(folder string, want ...string) {
		t.Helper()
		r.until(fmt.Sprint(folder, " to hold only ", want), func() bool {
			entries, _ := os.ReadDir(filepath.Join(r.config.Dir, folder))
			return slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name })
		})
	}
	left("scratch", "live", "newest", "older", "unacknowledged")
	if got, _ := r.printed("deleted"); got != "hello\n" {
		t.Errorf("a deleted run printed %q", got)
	}

	r.close()
	r.settings.KeepScratch, r.settings.KeepOutput = 50*time.Millisecond, 50*time.Millisecond
	r.open()
	r.answer()
	left("scratch", "live", "unacknowledged")
	left("output", "live", "unacknowledged")
	r.ack("unacknowledged", fleet.Retain)
	left("scratch", "live")
	left("output", "live")
	if out := r.Read(t.Context(), link.Read{Run: "deleted"}); !out.Gone {
		t.Errorf("expired output: %+v", out)
	}
	if r.contents("live") == "" {
		t.Error("removal followed a link")
	}
}
