// Package release tests ostler as it is handed out: installed, packaged, and imported by another module.
package release

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/version"
	"github.com/ostler-fleet/ostler/test/rig"
)

const module = "github.com/ostler-fleet/ostler"

func TestMain(m *testing.M) { rig.Main(m) }

func requireAsked(t *testing.T, variable string) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skipf("this test is slow, and runs only when %s is set", variable)
	}
}

func requirePrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		rig.Require(t, err == nil, program)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkout(t *testing.T) string {
	root, err := filepath.Abs("../..")
	check(t, err)
	return root
}

// A place is where commands run: a folder, and an environment unless it is the test's own.
type place struct {
	t   *testing.T
	dir string
	env []string
}

// run returns what a command printed, trimmed. It must succeed.
func (p place) run(command ...string) string {
	p.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, p.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (p place) versionOf(program string) (v version.Info) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.run(program, "version", "-o", "json")), &v))
	return v
}

// openFolder returns a folder that every user may enter, as a test's own is not.
func openFolder(t *testing.T) string {
	dir, err := os.MkdirTemp("", "ostler-release-")
	check(t, err)
	t.Cleanup(func() {
		if err := rig.Sweep(dir, t.Failed()); err != nil {
			t.Error(err)
		}
		check(t, os.RemoveAll(dir))
	})
	check(t, os.Chmod(dir, 0o755))
	return dir
}

// build makes a release for one architecture, and returns its binary and its package.
func build(t *testing.T, arch string) (binary, deb string) {
	requirePrograms(t, "go", "git", "gzip")
	in := place{t, openFolder(t), nil}
	in.run(filepath.Join(checkout(t), "deploy/release"), "--quick", "--to", ".", arch)
	in.run("sha256sum", "--check", "SHA256SUMS")
	debs, _ := filepath.Glob(filepath.Join(in.dir, "ostler_*_"+arch+".deb"))
	if len(debs) != 1 {
		t.Fatalf("the packages are %q", debs)
	}
	return filepath.Join(in.dir, "ostler-linux-"+arch), debs[0]
}

// runsTheBlackHole runs the example with the ostler in a folder, as a new user would: not
// as root, from an empty folder, and with nothing set. The wrapper is a command to run it under.
func runsTheBlackHole(t *testing.T, bin string, wrapper ...string) {
	t.Helper()
	home := filepath.Join(openFolder(t), "home")
	in := place{t, filepath.Join(home, "empty"), []string{"HOME=" + home, "PATH=" + bin + ":/usr/sbin:/usr/bin:/sbin:/bin"}}
	check(t, os.MkdirAll(in.dir, 0o755))
	if os.Geteuid() == 0 {
		requirePrograms(t, "setpriv")
		in.run("chown", "-R", "65534:65534", home)
		wrapper = append(wrapper, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
	}
	out := in.run(append(wrapper, "sh", "-ec", `
		test "$(id -u)" != 0
		test "$(command -v ostler)" = "$0/ostler"
		ostler example black-hole | ostler up --listen 127.0.0.1:0 --nodes 4 --wait -
		ostler doctor`, bin)...)
	if !regexp.MustCompile(`(?s)bad-disk +succeeded .* 200 succeeded.*node4 is down`).MatchString(out) {
		t.Errorf("it printed:\n%s", out)
	}
}
