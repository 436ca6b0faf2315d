// Package cli plays the scripts in testdata against the ostler command.
package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("OSTLER_HOME", filepath.Join(env.WorkDir, "home"))
			if rig.OnPostgres() && !needsSQLite(env) {
				env.Setenv("OSTLER_DB", storetest.Postgres(env.T().(testing.TB)))
			}
			env.Setenv("EXAMPLES", examples)
			env.Defer(func() {
				if err := rig.Sweep(env.WorkDir, t.Failed()); err != nil {
					t.Error(err)
				}
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"up": up, "until": until, "keep": keep, "status": status},
	})
}

// needsSQLite reports whether a script says, with a file of that name, that it is about the SQLite file or has several sites.
func needsSQLite(env *testscript.Env) bool {
	_, err := os.Stat(filepath.Join(env.WorkDir, "needs-sqlite"))
	return err == nil
}

// up ARGS... runs `ostler up` until the script ends.
func up(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("ostler", append([]string{"up", "--listen", "127.0.0.1:0", "--db", ts.Getenv("OSTLER_DB")}, args...)...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"PATH=" + ts.Getenv("PATH"), "OSTLER_HOME=" + ts.Getenv("OSTLER_HOME"), "OSTLER_DB=" + ts.Getenv("OSTLER_DB")}
	stdout, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	ts.Defer(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	first := make([]byte, len("ready"))
	if _, _ = stdout.Read(first); string(first) != "ready" {
		ts.Fatalf("ostler up did not become ready")
	}
}

// until PATTERN COMMAND... repeats a command until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	if !rig.Poll(func() bool { _ = ts.Exec(args[1], args[2:]...); return pattern.MatchString(ts.ReadFile("stdout")) }) {
		ts.Fatalf("gave up waiting for %q", args[0])
	}
}

// keep NAME puts the last command's output in a variable.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// status N COMMAND... runs a command that must exit with that status.
func status(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
