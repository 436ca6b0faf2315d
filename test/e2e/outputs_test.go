package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// oneNode starts a site with one node, and the folder in.
func oneNode(t *testing.T, settings string) *rig.Site {
	s := filesSite(t)
	s.Server(settings)
	s.Agent("n1", 2)
	return s
}

// holds checks all of a folder's files, each as "name=content", and links, each as "name->target".
func holds(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	err := filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, dir+"/")
		if target, err := os.Readlink(path); err == nil {
			got = append(got, name+"->"+target)
			return nil
		}
		data, err := os.ReadFile(path)
		got = append(got, name+"="+strings.TrimSpace(string(data)))
		return err
	})
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%s (-want +got)\n%s%v", dir, diff, err)
	}
}

func TestFilesKeepTheirTimes(t *testing.T) {
	s := oneNode(t, "")
	built := time.Date(2020, 1, 2, 3, 4, 5, 100_000_000, time.UTC)
	tomorrow := time.Now().Add(24 * time.Hour)
	// Each source sorts before what is built from it, and is newer by less than a second.
	for name, at := range map[string]time.Time{"a.c": built.Add(time.Millisecond), "a.o": built, "b.c": tomorrow.Add(time.Millisecond), "b.o": tomorrow} {
		if err := os.Chtimes(s.Write("in/"+name, ""), at, at); err != nil {
			t.Fatal(err)
		}
	}
	got := s.OK("run", "--name", "make", "--input", "in", "--output-path", "a.o", "--", "sh", "-c",
		"touch new; find a.c -newer a.o; find b.c -newer b.o; find new -newer b.c")
	if got != "a.c\nb.c\nnew" {
		t.Errorf("only these are newer than what they should be: %q", got)
	}
	s.OK("job", "fetch", "make", "--to", "got")
	if info, err := os.Stat(s.Path("got/a.o")); err != nil || !info.ModTime().Equal(built) {
		t.Errorf("there and back, a.o is %+v: %v", info, err)
	}
}

func TestARunFailsIfItsFilesAreNotKept(t *testing.T) {
	s := oneNode(t, "files: {maxOutput: 1Ki, maxEntries: 5}\n"+rules("gone", "Delete"))
	s.Agent("n2", 1)
	big := strings.Repeat("0", 2000)
	for _, tt := range []struct {
		name, script string
		status       int
		label        string
		files        []string
	}{
		{"size", "printf %02000d 0 >model.pt; echo 1 >notes", 1, "internal/output-incomplete job", []string{"model.pt=" + big, "notes=1"}},
		{"entries", "touch 1.pt 2.pt 3.pt 4.pt 5.pt 6.pt", 1, "internal/output-incomplete job", []string{"1.pt=", "2.pt=", "3.pt=", "4.pt=", "5.pt=", "6.pt="}},
		{"deleted", "printf %02000d 0 >model.pt; exit 3", 3, "gone/ unknown", []string{"model.pt=" + big}},
	} {
		r := s.Run("run", "--name", tt.name, "--output-path", "*.pt", "--", "sh", "-c", tt.script)
		j := s.Job(tt.name)
		run := j.Runs[0]
		if r.Status != tt.status || len(j.Runs) != 1 || fmt.Sprint(run.Category, "/", run.Subcategory, " ", run.Blame) != tt.label || !strings.Contains(r.Stderr, "(files.max") || !exists(run.Scratch) {
			t.Errorf("%s: %+v\n%+v", tt.name, r, j.Runs)
		}
		s.OK("job", "fetch", tt.name, "--all", "--to", tt.name)
		holds(t, s.Path(tt.name), tt.files...)
	}
}

func TestFilesThatWereNotSentStayOnTheNode(t *testing.T) {
	s := filesSite(t)
	s.Server("")
	agent := s.Agent("n1", 2)
	s.Write("in/same", "")
	s.OK("secret", "set", "token", "hunter2-hunter2")
	r := s.Run("run", "--name", "typo", "--input", "in", "--output-path", "result/*", "--output-path", "sent", "--secret", "token", "--secret-file", "token", "--", "sh", "-c",
		`mkdir results; echo 1 >results/a; echo 2 >data; echo 3 >sent; echo 4 >$TMPDIR/temp; ln -s results latest
		echo "key: $TOKEN" >config; cp $OSTLER_SECRETS/token copy; ln -s $OSTLER_SECRETS/token link`)
	if r.Status != 0 || r.Stdout != "" || !strings.Contains(r.Stderr, "'result/*' matched no file") || !strings.Contains(r.Stderr, "left 4 files") {
		t.Errorf("%+v", r)
	}
	scratch := s.Path("n1/work/scratch/" + s.Job("typo").Runs[0].ID)
	rig.Eventually(t, "only the leftovers stay", func() bool {
		left, _ := filepath.Glob(scratch + "/work/*")
		return len(left) == 3
	})

	agent.Stop()
	rig.Eventually(t, "the node is unreachable", func() bool { return !s.Node("n1").Reachable })
	s.Refused("cannot be reached", "job", "fetch", "typo", "--all", "--to", "early")
	s.Agent("n1", 2)
	s.OK("job", "fetch", "typo", "--all", "--to", "all")
	holds(t, s.Path("all"), "data=2", "latest->results", "ostler-scratch/temp=4", "results/a=1", "sent=3")
	bob := s.With("OSTLER_URL="+s.Profile().URL, "OSTLER_TOKEN="+s.Token("user", "bob"))
	if err := bob.Run("job", "fetch", s.Job("typo").ID, "--all", "--to", "stolen"); err.Status != 1 || exists(s.Path("stolen/data")) {
		t.Errorf("another user's fetch: %+v", err)
	}

	s.OK("run", "--name", "bare", "--", "sh", "-c", "echo 5 >model")
	s.Refused("--all", "job", "fetch", "bare", "--to", "bare")
	s.OK("job", "fetch", "bare", "--all", "--to", "bare")
	holds(t, s.Path("bare"), "model=5")
	if r := s.Run("run", "--name", "idle", "--input", "in", "true"); r != (rig.Result{}) {
		t.Errorf("a run that left nothing: %+v", r)
	}
	s.Refused("no files", "job", "fetch", "idle", "--all", "--to", "idle")

	s.OK("config", "reload", s.Write("short.yaml", "retention: {scratch: 1ms}"))
	rig.Eventually(t, "retention has removed them", func() bool {
		left, _ := os.ReadDir(filepath.Dir(scratch))
		return len(left) == 0
	})
	s.Refused("no longer has", "job", "fetch", "bare", "--all", "--to", "late")
}

func TestLeftoversHaveABudget(t *testing.T) {
	s := oneNode(t, "retention: {maxLeftovers: 250Ki, maxScratch: 1}")
	leave := func(kib, status int) string {
		name := fmt.Sprintf("job-%d", kib)
		s.Run("run", "--name", name, "--", "sh", "-c", fmt.Sprintf("head -c %dK /dev/zero >file; exit %d", kib, status))
		return s.Path("n1/work/scratch/" + s.Job(name).Runs[0].ID)
	}
	failed := leave(400, 1)
	oldest := leave(100, 0)
	older := leave(101, 0)
	newest := leave(102, 0)
	tooLarge := leave(300, 0)
	rig.Eventually(t, "the oldest and the one that cannot fit are gone", func() bool { return !exists(oldest) && !exists(tooLarge) })
	for _, name := range []string{"job-400", "job-101", "job-102"} {
		s.OK("job", "fetch", name, "--all", "--to", name)
	}
	if !exists(failed) || !exists(older) || !exists(newest) || !strings.Contains(s.OK("job", "show", "job-300"), "retention.maxLeftovers") {
		t.Error("what fits in the budget has gone, or job show does not say what did not")
	}

	const mixed = "head -c 300K /dev/zero >large; echo precious >small"
	s.OK("run", "--name", "mixed", "--", "sh", "-c", mixed)
	s.OK("job", "fetch", "mixed", "--all", "--to", "mixed")
	if !slices.Equal(s.Lines("mixed/small"), []string{"precious"}) {
		t.Error("a file that fits has gone with one that does not")
	}
	s.Refused("matched no file, and the run left more", "run", "--name", "mistyped", "--output-path", "lrage", "--", "sh", "-c", mixed)
	s.Run("job", "fetch", "mistyped", "--all", "--to", "mistyped")
	if !exists(s.Path("mistyped/large")) {
		t.Error("the file that a mistyped pattern was meant for has gone")
	}
}

func TestALinkBringsItsContent(t *testing.T) {
	s := oneNode(t, "")
	s.OK("run", "--name", "links", "--input", "in", "--output-path", "*.pt", "--output-path", "latest/log", "--output-path", "folder", "--", "sh", "-c",
		`mkdir ckpt; echo 9 >ckpt/9; echo L >ckpt/log; echo T >$TMPDIR/t; ln -s ckpt latest; ln -s ckpt folder
		ln -s ckpt/9 best.pt; ln -s $PWD/ckpt/9 absolute.pt; ln -s latest/9 chain.pt; ln -s best.pt alias.pt; ln -s $TMPDIR/t temp.pt`)
	s.OK("job", "fetch", "links", "--to", "got")
	holds(t, s.Path("got"), "absolute.pt=9", "alias.pt->best.pt", "best.pt=9", "chain.pt=9", "folder/9=9", "folder/log=L", "latest/log=L", "temp.pt=T")

	s.OK("secret", "set", "key", "hunter2-hunter2")
	for _, target := range []string{"nowhere", s.Path("in/data"), "$OSTLER_SECRETS/key"} {
		s.Refused("is no file of the run", "run", "--secret-file", "key", "--output-path", "best.pt", "--", "sh", "-c", "ln -s "+target+" best.pt")
	}
}

func TestFetchSetsUnsuccessfulTasksApart(t *testing.T) {
	s := oneNode(t, "")
	id := s.OK("run", "--detach", "--array", "3", "--output-path", "out", "--", "sh", "-c",
		"echo $OSTLER_TASK >out; case $OSTLER_TASK in 1) exit 1;; 2) touch "+s.Path("began")+"; sleep 600;; esac")
	rig.Eventually(t, "only the last task is going", func() bool {
		tasks := s.Job(id).Tasks
		return tasks.Succeeded == 1 && tasks.Failed == 1 && exists(s.Path("began"))
	})
	s.OK("job", "cancel", id)
	s.Ended(id)
	s.OK("job", "fetch", id, "--to", "got")
	holds(t, s.Path("got"), "cancelled/task-2/out=2", "failed/task-1/out=1", "task-0/out=0")
}

func TestAStepFailsIfItsArchiveIsNotKept(t *testing.T) {
	s := filesSite(t)
	s.Server("lab: {maxArchive: 4Ki}")
	s.Agent("runner", 1)
	s.OK("apply", "-f", s.Write("nodes.yaml", "{kind: Node, name: runner, runner: true}\n---\n{kind: Node, name: m1, resource_class: metal}"))
	step := func(name, script string) (rig.Result, api.Run) {
		r := s.Run("run", "--name", name, "--nodes", "1", "--resource-class", "metal", "--", "sh", "-c", script)
		return r, s.Job(name).Runs[0]
	}
	if r, run := step("large", "printf %05000d 0 >$OSTLER_ARCHIVE/log"); r.Status != 1 || run.Subcategory != "output-incomplete" {
		t.Errorf("%+v\n%+v", r, run)
	}
	s.OK("job", "fetch", "large", "--all", "--to", "large")
	holds(t, s.Path("large/left-by-command"), "archive/log="+strings.Repeat("0", 5000))

	if r, _ := step("link", "echo 1 >real; touch -d @1000.5 real; ln -s ../real $OSTLER_ARCHIVE/log"); r.Status != 0 {
		t.Errorf("%+v", r)
	}
	s.OK("job", "fetch", "link", "--to", "link")
	holds(t, s.Path("link"), "log=1")
	if info, err := os.Stat(s.Path("link/log")); err != nil || info.ModTime().UnixMilli() != 1000_500 {
		t.Errorf("the log is %+v: %v", info, err)
	}

	// A file in the place of its folder keeps the server from storing any archive.
	if err := errors.Join(os.RemoveAll(s.Path("home/archives")), os.WriteFile(s.Path("home/archives"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if r, run := step("unstored", "echo 2 >$OSTLER_ARCHIVE/log"); r.Status != 1 || run.Subcategory != "output-undelivered" || run.Blame != "platform" {
		t.Errorf("%+v\n%+v", r, run)
	}
	s.OK("job", "fetch", "unstored", "--all", "--to", "unstored")
	holds(t, s.Path("unstored"), "left-by-command/archive/log=2")
}

func TestTheFilesOfARunThatDiedWithItsKeeperCanBeFetched(t *testing.T) {
	s := oneNode(t, "")
	s.OK("secret", "set", "token", "hunter2-hunter2")
	plain := withFiles(s, "touch "+s.Path("a")+"; sleep 600")
	secretive := withFiles(s, "echo $TOKEN >out/token; touch "+s.Path("b")+"; sleep 600", "--secret", "token")
	rig.Eventually(t, "both have written", func() bool { return exists(s.Path("a")) && exists(s.Path("b")) })
	if err := syscall.Kill(s.Keeper("n1"), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	s.OK("job", "fetch", s.Ended(plain).ID, "--all", "--to", "got")
	holds(t, s.Path("got"), "data=hello", "out/data=hello")
	s.Refused("checked for its secrets", "job", "fetch", s.Ended(secretive).ID, "--all", "--to", "refused")
}
