package docs

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

// setUpPage is the page whose blocks are typed on several machines.
const setUpPage = "docs/setup.md"

const nobody = 65534

// systemPath is where the machines find programs other than ostler.
var systemPath = []string{"/usr/sbin", "/usr/bin", "/sbin", "/bin"}

var (
	joinToken   = regexp.MustCompile(`ostj_\S+`)
	loginString = regexp.MustCompile(`ostl_\S+`)
)

// TestSettingUpASite types the page's commands as they stand, on a server, three nodes and a desk that share only a network.
func TestSettingUpASite(t *testing.T) {
	t.Parallel()
	rig.Require(t, os.Geteuid() == 0, "root, to make network namespaces")
	for _, program := range []string{"bash", "ip", "nsenter", "mount", "useradd", "curl", "jq", "python3"} {
		rig.Require(t, slices.ContainsFunc(systemPath, func(dir string) bool {
			_, err := exec.LookPath(filepath.Join(dir, program))
			return err == nil
		}), program)
	}
	machines := newMachines(t, "server", "desk", "node1", "node2", "node3")
	p := readPage(t, setUpPage)
	fixture := readFixture(t, p)
	printed := "" // from which a reader copies the token and the login string
	for _, b := range p.blocks {
		for _, name := range b.on {
			term := machines[name]
			if term == nil {
				t.Fatalf("%s: there is no machine %q", b.at, name)
			} else if b.file != "" {
				term.save(b.file, b.text)
			}
			for _, c := range b.commands {
				for _, first := range fixture.prepare(c.text) {
					term.run(first, 0)
				}
				c.text = strings.ReplaceAll(c.text, "ostj_...", joinToken.FindString(printed))
				term.stdin = loginString.FindString(printed)
				printed += term.run(c, b.exits)
			}
		}
	}
	fixture.finish()
}

// newMachines makes machines on one network, where the first is fleet.example. Nodes' terminals are root's, and the others nobody's.
func newMachines(t *testing.T, names ...string) map[string]*terminal {
	dir, err := os.MkdirTemp("/tmp", "ostler-docs-") // where any account can pass, and no machine's mounts hide it
	must(t, err)
	t.Cleanup(func() {
		if err := rig.Sweep(dir, t.Failed()); err != nil {
			t.Error(err)
		}
		must(t, os.RemoveAll(dir))
	})
	must(t, os.Chmod(dir, 0o755))
	program, err := exec.LookPath("ostler")
	must(t, err)
	machines, hub := make(map[string]*terminal), "none"
	for i, name := range names {
		term := newTerminal(t, filepath.Join(dir, name), "/usr/local/bin:"+strings.Join(systemPath, ":"))
		pid := boot(t, term.dir, name, program, hub, strconv.Itoa(i+1))
		if i == 0 {
			hub = pid
		}
		term.via = []string{"nsenter", "--target", pid, "--net", "--mount", "--uts"}
		user := "root"
		if !strings.HasPrefix(name, "node") {
			user = "nobody"
			term.via = append(term.via, fmt.Sprint("--setuid=", nobody), fmt.Sprint("--setgid=", nobody))
			for _, owned := range []string{"home", "tmp", "work", "state"} {
				must(t, os.Chown(term.path(owned), nobody, nobody))
			}
		}
		term.env = append(term.env, "USER="+user)
		machines[name] = term
	}
	return machines
}

// boot starts the process that holds a machine's namespaces until the test ends, and returns its id.
func boot(t *testing.T, args ...string) (pid string) {
	cmd := exec.Command("testdata/machine", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	power, err := cmd.StdinPipe()
	must(t, err)
	console, err := cmd.StdoutPipe()
	must(t, err)
	err = cmd.Start()
	rig.Require(t, err == nil, fmt.Sprintf("namespaces of its own (%v)", err))
	if _, err := bufio.NewReader(console).ReadString('\n'); err != nil {
		rig.Require(t, false, fmt.Sprintf("mounts and a network in its namespaces (%v: %s)", cmd.Wait(), &complaints))
	}
	t.Cleanup(func() {
		power.Close()
		must(t, cmd.Wait())
	})
	return strconv.Itoa(cmd.Process.Pid)
}
