package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

// A terminal is where a reader types: a folder, an account's home, and variables that last from one command to the next.
type terminal struct {
	t       *testing.T
	dir     string
	via     []string // what takes a shell to the terminal's machine and account
	env     []string
	stdin   string
	running map[string]*rig.Process // the server and the agent
}

// newTerminal opens one in dir. It has none of the tester's own variables, and so no way to a site or a cluster of theirs.
func newTerminal(t *testing.T, dir, path string) *terminal {
	term := &terminal{t: t, dir: dir, running: make(map[string]*rig.Process)}
	term.env = []string{"PATH=" + path, "HOME=" + term.path("home"), "TMPDIR=" + term.path("tmp"), "LANG=C.UTF-8", "STATE=" + term.path("state")}
	for _, folder := range []string{"home", "tmp", "work"} {
		must(t, os.MkdirAll(term.path(folder), 0o755))
	}
	must(t, os.WriteFile(term.path("state"), []byte("cd '"+term.path("work")+"'"), 0o644))
	return term
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (term *terminal) path(name string) string { return filepath.Join(term.dir, name) }

// save writes a file in the working folder.
func (term *terminal) save(name, text string) {
	term.t.Helper()
	path := term.path("work/" + name)
	must(term.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(term.t, os.WriteFile(path, []byte(text), 0o755))
}

// The shell stops at a variable that the page has not set. On a real terminal, jq would not hold its lines back.
const prologue = `set -aeuo pipefail; . "$STATE"; jq() { command jq --unbuffered "$@"; }; export -nf jq; `

const epilogue = `
set -- $?; { export -p; printf 'cd %q\n' "$PWD"; } >"$STATE"; exit "$1"`

func (term *terminal) start(script, logAs string) *rig.Process {
	term.t.Helper()
	args := slices.Concat(term.via, []string{"bash", "-c", prologue + script})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin = term.env, strings.NewReader(term.stdin)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return rig.Launch(term.t, cmd, logAs)
}

// run types a command, and holds it to its status and to the output that the page shows. A server or an agent is left
// running once it is ready, in place of any before it. A command that follows is interrupted once it has printed.
func (term *terminal) run(c command, status int) (stdout string) {
	t := term.t
	t.Helper()
	var result rig.Result
	kind := c.starts()
	term.stop(kind)
	switch {
	case kind != "" && !c.has("ostler", "--wait"):
		term.running[kind] = term.start(c.text, c.at+": "+c.text).Ready()
		return term.running[kind].Stdout()
	case c.follows():
		p := term.start(c.text, "")
		rig.Poll(func() bool { return p.Exited() || p.Stdout() != "" })
		if p.Exited() || p.Stdout() == "" {
			t.Fatalf("%s: %s\nshould print, and go on:\n%s%s", c.at, c.text, p.Stdout(), p.Stderr())
		}
		return p.Stop().Stdout
	default:
		result = term.start(c.text+epilogue, "").Wait()
	}
	printed := result.Stdout + result.Stderr
	if result.Status != status {
		t.Fatalf("%s: %s\nexited with %d, not %d:\n%s", c.at, c.text, result.Status, status, printed)
	}
	for _, line := range c.shown {
		if !resembles(printed, line) {
			t.Errorf("%s: %s\nprinted nothing like %q:\n%s", c.at, c.text, line, printed)
		}
	}
	return result.Stdout
}

// stop is Ctrl-C for the server or the agent.
func (term *terminal) stop(kind string) {
	if p := term.running[kind]; p != nil {
		p.Stop()
		delete(term.running, kind)
	}
}

var varies = regexp.MustCompile(`\b([0-9a-f]{8}|\d+(\.\d+)?m?s?)\b`)

// resembles reports whether some output has a line, but for its spacing, ids and numbers, and what ... stands for.
func resembles(output, line string) bool {
	blur := func(s string) string { return varies.ReplaceAllString(strings.Join(strings.Fields(s), " "), "0") }
	pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(blur(line)), `\.\.\.`, ".*"))
	return slices.ContainsFunc(strings.Split(output, "\n"), func(printed string) bool { return pattern.MatchString(blur(printed)) })
}

// harmless are the programs that a page may start on the tester's machine, besides ostler and the stand-ins in testdata/bin.
var harmless = strings.Fields(`. [ cat cd chmod cp curl cut diff echo eval export false grep head jq ls mkdir mv printf rm sed sh sort tail tar tee test touch true wc
	ansible-playbook redis-cli`)

var outside = regexp.MustCompile(`^(/|\.\./)|://`)

// confined refuses a command that might reach beyond the throwaway site.
func confined(c command) error {
	words := slices.Clone(c.redirects)
	for _, call := range c.calls {
		_, isOstler := ostlerArgs(call)
		_, noStandIn := os.Stat(filepath.Join("testdata/bin", call[0]))
		if call[0] == "sudo" || !isOstler && noStandIn != nil && !slices.Contains(harmless, call[0]) {
			return fmt.Errorf("the tests do not start %s", call[0])
		}
		words = append(words, call...)
	}
	for _, word := range append(words, strings.Fields(c.text)...) {
		if outside.MatchString(word) && word != "/dev/null" && word != "/bin/true" {
			return fmt.Errorf("%s is outside the throwaway site", word)
		}
	}
	return nil
}
