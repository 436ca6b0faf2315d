package process

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func step(script string) fleet.Launch {
	l := sh(script)
	l.MaxArchive = 4 * fleet.MiB
	return l
}

// archived returns the contents of an outcome's archive, by name.
func archived(t *testing.T, o fleet.Outcome) map[string]string {
	t.Helper()
	zip, err := gzip.NewReader(bytes.NewReader(o.Archive))
	if err != nil {
		t.Fatalf("%v in the archive of %s: %+v", err, o.Run, o.Evidence)
	}
	files := make(map[string]string)
	for r := tar.NewReader(zip); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		} else if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(r)
		files[header.Name] = string(data)
	}
}

func TestAStepReturnsWhatItLeftHoweverItEnds(t *testing.T) {
	r := start(t)
	for run, ending := range map[fleet.State]string{fleet.Succeeded: "", fleet.Failed: "kill -KILL $$", fleet.Cancelled: "echo $$ >$SHARED/main; exec sleep 600"} {
		l := step(`cp "$HOSTS" "$LOG"; mkdir archive/logs; printf b >archive/logs/a; printf on >$OSTLER_TERMINATION_LOG; ` + ending)
		l.Files, l.Workdir = map[string]string{"in/hosts": "n1"}, "."
		l.Paths = map[string]string{"HOSTS": "in/hosts", "LOG": fleet.FailureLogFile}
		if r.launch(string(run), l); run == fleet.Cancelled {
			r.process("main")
			r.stop(string(run))
		}
		o := r.outcome(string(run))
		if diff := cmp.Diff(map[string]string{"ansible_failures.yaml": "n1", "logs/": "", "logs/a": "b"}, archived(t, o)); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", run, diff)
		}
		if o.State() != run || string(o.FailureLog) != "n1" || o.Evidence.Containers[0].Message != "on" {
			t.Errorf("%s: %+v", run, o)
		}
	}
	if o := r.finish("nothing", step("test -d archive")); o.State() != fleet.Succeeded || o.Archive != nil {
		t.Errorf("having left nothing: %+v", o)
	}
}

func TestAnArchiveNamesWhatItLeavesOut(t *testing.T) {
	r := start(t)
	r.write(r.shared+"/ansible_failures.yaml", "not the run's", 0o600)
	o := r.finish("a", step(`cd archive; ln -s $SHARED link; mkfifo fifo; head -c 5000000 /dev/zero >ansible_failures.yaml; printf z >z`))
	files := archived(t, o)
	for _, name := range []string{`"link"`, `"fifo"`, `"ansible_failures.yaml": it does not fit`} {
		if !strings.Contains(files[archive.Note], name) {
			t.Errorf("the note lacks %s: %s", name, files[archive.Note])
		}
	}
	if len(files) != 2 || files["z"] != "z" || len(o.FailureLog) != 1<<20 {
		t.Errorf("%d files, and %d bytes of the failure log", len(files), len(o.FailureLog))
	}
	for run, script := range map[string]string{
		"linked folder": `rmdir archive; ln -s $SHARED archive`,
		"linked log":    `ln -s $SHARED/ansible_failures.yaml archive/`,
		"FIFO":          `mkfifo archive/ansible_failures.yaml`,
	} {
		o := r.finish(run, step(script))
		if files := archived(t, o); len(files) != 1 || files[archive.Note] == "" || o.FailureLog != nil {
			t.Errorf("%s: %q, %q", run, files, o.FailureLog)
		}
	}
}

func TestAStepsPathsStayInItsScratchFolder(t *testing.T) {
	r := start(t)
	for run, l := range map[string]fleet.Launch{
		"file": {Command: []string{"true"}, Files: map[string]string{"../out": ""}},
		"path": {Command: []string{"true"}, Paths: map[string]string{"A": "../out"}},
	} {
		if o := r.finish(run, l); o.Internal != fleet.JobCreationFailed || !strings.Contains(o.Evidence.Message, "../out") || r.has("scratch", "out") {
			t.Errorf("%s: %+v", run, o)
		}
	}
}

func TestSelfOutlastsTheBinary(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	program, err := os.ReadFile(self())
	if err != nil {
		t.Fatal(err)
	}
	r.config.Keeper[0] = r.shared + "/ostler"
	r.write(r.config.Keeper[0], string(program), 0o755)
	r.open()
	r.answer()
	if err := os.Remove(r.config.Keeper[0]); err != nil {
		t.Fatal(err)
	}
	o := r.finish("a", fleet.Launch{Self: true, Trusted: true, Command: []string{"echo", "one", "two"}})
	if got, _ := r.printed("a"); got != "[one two]" {
		t.Errorf("printed %q: %+v", got, o)
	}
}

func TestLargeArchivesFollowTheReport(t *testing.T) {
	r := start(t)
	for _, run := range []string{"a", "b"} {
		l := step(fmt.Sprintf("head -c %d /dev/urandom >archive/noise", reportRoom/2+1))
		l.MaxArchive = archive.MaxSize
		r.finish(run, l)
	}
	r.close()
	k := r.open().Keepers[0] // the one that retired
	if len(k.Outcomes) != 1 || k.Outcomes[0].Run != "a" || len(k.Live) != 1 || k.Live[0].Run != "b" {
		t.Fatalf("the report has %d outcomes, and as live %v", len(k.Outcomes), k.Live)
	}
	if got := len(archived(t, r.outcome("b"))["noise"]); got != reportRoom/2+1 {
		t.Errorf("%d bytes followed", got)
	}
}

func TestStepsHaveTheirOwnAccounts(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	need(t, os.Geteuid() == 0 && err == nil, "needs root, and the user nobody")
	t.Parallel()
	r := newRig(t)
	if err := errors.Join(os.Chmod(filepath.Dir(r.shared), 0o711), os.Chmod(r.shared, 0o777)); err != nil {
		t.Fatal(err)
	}
	r.config.RunAs = "nobody"
	r.open()
	r.answer()

	trusted := step(`printf %s "$(id -u) $HOME $OSTLER_TOKEN" >archive/who; printf off >$OSTLER_TERMINATION_LOG`)
	trusted.Trusted = true
	o := r.finish("trusted", trusted)
	if got := archived(t, o)["who"]; got != "0 "+os.Getenv("HOME")+" " || o.Evidence.Containers[0].Message != "off" {
		t.Errorf("ran as %q: %+v", got, o.Evidence)
	}

	l := step(`test -d ../trusted && ! (cd ../trusted) && stat -c %u in in/hosts archive >archive/owners; echo $$ >$SHARED/main; ` + gate)
	l.Files = map[string]string{"in/hosts": "n1"}
	r.launch("user", l)
	r.process("main")
	r.write(filepath.Join(r.site.host.Scratch, "user", fleet.FailureLogFile), "root's", 0o600)
	r.lift()
	o = r.outcome("user")
	files := archived(t, o)
	if len(files) != 2 || files["owners"] != strings.Repeat(nobody.Uid+"\n", 3) || !strings.Contains(files[archive.Note], "another account") || o.FailureLog != nil {
		t.Errorf("archived %q, and the log %q", files, o.FailureLog)
	}
}
