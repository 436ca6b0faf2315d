// Package rig runs real ostler processes for tests, on loopback, and leaves none behind.
package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/cli"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

// patience bounds every wait. It is long, since only a failing test ever spends it.
const patience = time.Minute

// Main is a TestMain that puts the test binary on PATH as the ostler command.
func Main(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){"ostler": func() { os.Exit(cli.MainWith(agentHooks)) }})
}

// A suite takes down what its tests shared.
type suite struct{ *testing.M }

func (s suite) Run() int {
	status := s.M.Run()
	if err := shared.down(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

// Require skips a test that needs what is missing here, or fails it where everything must be there.
func Require(t testing.TB, present bool, what string) {
	t.Helper()
	switch {
	case present:
	case os.Getenv("OSTLER_REQUIRE_ALL") != "":
		t.Fatalf("this test needs %s", what)
	default:
		t.Skipf("this test needs %s", what)
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !Poll(holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// Poll reports whether a condition comes to hold.
func Poll(holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// A Site is a folder with a server's home and its agents' folders in it.
type Site struct {
	Dir     string
	Program string // the ostler to run
	// Listen is on a loopback address of the site's own, so that nobody takes its port while its server is away.
	Listen string
	// DB is the database that a server is given, or "" for the file in its home.
	DB  string
	t   testing.TB
	env []string
}

// New returns a site on which nothing runs yet.
func New(t testing.TB) *Site {
	s := &Site{Dir: t.TempDir(), Program: "ostler", t: t}
	s.Listen = fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	s.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OSTLER_") })
	s.env = append(s.env, "OSTLER_HOME="+s.Path("home"))
	if OnPostgres() {
		s.DB = storetest.Postgres(t)
	}
	t.Cleanup(func() {
		if err := Sweep(s.Dir, t.Failed()); err != nil {
			t.Error(err)
		}
	})
	return s
}

// With returns the site as a command sees it that has further variables.
func (s *Site) With(env ...string) *Site {
	c := *s
	c.env = slices.Concat(s.env, env)
	return &c
}

// Path returns a path in the site's folder.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write writes a file in the site's folder, and returns its path.
func (s *Site) Write(name, text string) string {
	s.t.Helper()
	if err := os.WriteFile(s.Path(name), []byte(text), 0o644); err != nil {
		s.t.Fatal(err)
	}
	return s.Path(name)
}

// Lines returns the lines of a file in the site's folder, or none if it is not there.
func (s *Site) Lines(name string) []string {
	data, _ := os.ReadFile(s.Path(name))
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

// Server starts the server, with the given settings if there are any, and waits until it is ready.
func (s *Site) Server(settings string, args ...string) *Process {
	s.t.Helper()
	if settings != "" {
		args = append(args, "--config", s.Write("site.yaml", settings))
	}
	return s.Start(append([]string{"server", "--listen", s.Listen}, args...)...).Ready()
}

// Agent starts a node's agent, joining it if it is new, and waits until it is ready.
func (s *Site) Agent(name string, slots int, args ...string) *Process {
	s.t.Helper()
	return s.StartAgent(name, slots, args...).Ready()
}

// StartAgent is Agent without the wait.
func (s *Site) StartAgent(name string, slots int, args ...string) *Process {
	s.t.Helper()
	if _, err := os.Stat(s.Path(name)); err != nil {
		args = append([]string{"--name", name, "--slots", strconv.Itoa(slots), "--run-as", Me(s.t), "--join", s.Token("agent", "")}, args...)
	}
	return s.Start(append([]string{"agent", "--dir", s.Path(name)}, args...)...)
}

// Me returns the name of the user who runs the tests.
func Me(t testing.TB) string {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	return me.Username
}

// Token makes a token.
func (s *Site) Token(role, name string) string {
	s.t.Helper()
	token, err := s.Client().CreateToken(s.t.Context(), api.TokenRequest{Role: role, Name: name})
	if err != nil {
		s.t.Fatal(err)
	}
	return token.Secret
}

// Profile returns what the server left for clients.
func (s *Site) Profile() client.Profile {
	s.t.Helper()
	p, err := client.ReadProfile(s.Path("home"))
	if err != nil {
		s.t.Fatal(err)
	}
	return p
}

// Client returns an admin's client.
func (s *Site) Client() *client.Client {
	s.t.Helper()
	c, err := client.New(s.Profile())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(c.Close)
	return c
}

// Command returns an ostler command that runs in the site's folder.
func (s *Site) Command(args ...string) *exec.Cmd {
	if len(args) > 0 && args[0] == "up" && s.DB != "" {
		args = slices.Concat([]string{"up", "--db", s.DB}, args[1:])
	}
	cmd := exec.Command(s.Program, args...)
	cmd.Dir, cmd.Env = s.Dir, append([]string{"OSTLER_DB=" + s.DB}, s.env...)
	return cmd
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a command to its end.
func (s *Site) Run(args ...string) Result {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// OK runs a command that must succeed, and returns what it printed, trimmed.
func (s *Site) OK(args ...string) string {
	s.t.Helper()
	r := s.Run(args...)
	if r.Status != 0 {
		s.t.Fatalf("ostler %s: status %d\n%s", strings.Join(args, " "), r.Status, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// Refused runs a command that must fail and say the given words.
func (s *Site) Refused(words string, args ...string) {
	s.t.Helper()
	if r := s.Run(args...); r.Status == 0 || !strings.Contains(r.Stderr, words) {
		s.t.Errorf("ostler %s: status %d, want a refusal with %q\n%s", strings.Join(args, " "), r.Status, words, r.Stderr)
	}
}

// Submit submits a shell script, which starts in the site's folder, and returns the job's id.
func (s *Site) Submit(script string, flags ...string) string {
	s.t.Helper()
	return s.OK(slices.Concat([]string{"run", "--detach", "--workdir", s.Dir}, flags, []string{"--", "sh", "-c", script})...)
}

// JSON runs a command that must succeed, with -o json.
func JSON[T any](s *Site, args ...string) (value T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.OK(append(args, "-o", "json")...)), &value); err != nil {
		s.t.Fatal(err)
	}
	return value
}

// A Job is what `job show` prints.
type Job struct {
	api.Job
	Runs []api.Run `json:"runs"`
}

// Job returns a job as it is.
func (s *Site) Job(id string) Job {
	s.t.Helper()
	return JSON[Job](s, "job", "show", id)
}

// Ended returns a job once it has ended.
func (s *Site) Ended(id string) Job {
	s.t.Helper()
	s.Run("job", "wait", id)
	return s.Job(id)
}

// Node returns a node as it is.
func (s *Site) Node(name string) api.NodeDetail {
	s.t.Helper()
	return JSON[api.NodeDetail](s, "node", "show", name)
}

// Events returns the events of one kind.
func (s *Site) Events(kind string) []api.Event {
	s.t.Helper()
	return JSON[[]api.Event](s, "events", "--limit", "0", "--kind", kind)
}

// Processes returns the live processes whose arguments or environment name a
// path in dir, with their arguments. In a test's own folder, they are the test's.
func Processes(dir string) map[int][]string {
	found := make(map[int][]string)
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		args, _ := os.ReadFile(filepath.Join("/proc", e.Name(), "cmdline"))
		env, _ := os.ReadFile(filepath.Join("/proc", e.Name(), "environ"))
		if len(args) > 0 && bytes.Contains(append(env, args...), []byte(dir+"/")) {
			found[pid] = strings.Split(strings.TrimRight(string(args), "\x00"), "\x00")
		}
	}
	return found
}

// Sweep waits for a test's last processes to end by themselves, unless it has
// failed. It kills those that do not, and names them.
func Sweep(dir string, failed bool) error {
	if !failed && Poll(func() bool { return len(Processes(dir)) == 0 }) {
		return nil
	}
	var left []error
	Poll(func() bool {
		found := Processes(dir)
		for pid, args := range found {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			left = append(left, fmt.Errorf("process %d was left behind: %q", pid, args))
		}
		return len(found) == 0
	})
	return errors.Join(left...)
}

// BuryKeepers does for the killed keepers in a folder what their next agent would, so that their runs' cgroups are removed.
func BuryKeepers(dir string) {
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || !e.IsDir() || filepath.Base(filepath.Dir(path)) != "keepers" {
			return nil //nolint:nilerr // A folder that cannot be read has no keeper of the test's.
		}
		_ = keeper.Folder(path).Bury()
		return fs.SkipDir
	})
}

// Keeper returns the process id of a node's keeper.
func (s *Site) Keeper(node string) int {
	s.t.Helper()
	for pid, args := range Processes(s.Path(node)) {
		if len(args) > 1 && args[1] == "keeper" {
			return pid
		}
	}
	s.t.Fatalf("%s has no keeper", node)
	return 0
}
