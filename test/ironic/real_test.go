package ironic

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// python is Debian's, which alone has its packages.
const python = "/usr/bin/python3"

func startFor(t *testing.T, module string) site {
	if os.Getenv("OSTLER_TEST_IRONIC") == "" {
		t.Skip("set OSTLER_TEST_IRONIC=1 to test with Ironic's own clients")
	}
	rig.Require(t, exec.Command(python, "-c", "import "+module).Run() == nil, "Debian's "+module)
	return start(t, "")
}

// command returns a command that knows of no cloud but ours.
func (s site) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.Dir, append([]string{"HOME=" + s.Dir, "PATH=/usr/bin:/bin"}, env...)
	return cmd
}

func TestRealIronicClient(t *testing.T) {
	s := startFor(t, "ironicclient")
	baremetal := func(line string) string {
		t.Helper()
		cmd := s.command([]string{"OS_AUTH_TYPE=admin_token", "OS_TOKEN=" + s.token, "OS_ENDPOINT=" + s.endpoint}, strings.Fields("/usr/bin/baremetal "+line)...)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("baremetal %s: %v\n%s", line, err, &stderr)
		}
		return string(out)
	}
	baremetal("node create --driver fake-hardware --name n1 --property cpus=4")
	baremetal("node set n1 --resource-class gold")
	s.OK("node", "add", "n2", "--resource-class", "gold")
	s.OK("node", "add", "n3", "--resource-class", "gold")
	baremetal("node maintenance set n2 --reason fan")
	baremetal("allocation create --resource-class gold --wait")
	first := strings.TrimSpace(baremetal("node list --limit 1 -f value -c UUID"))
	if rest := baremetal("node list --resource-class gold --marker " + first + " -f value -c Name"); rest != "n2\nn3\n" {
		t.Errorf("the next page is %q", rest)
	}
	other := rig.New(t)
	other.Server("")
	other.OK("node", "import", s.Write("nodes.json", baremetal("node list --long -f json")))
	if other.Node("n1").State != "down" || other.Node("n2").Holds[0].Reason != "fan" || other.Node("n3").Lease == nil {
		t.Errorf("after an import:\n%s", other.OK("node", "list"))
	}
}

// tempest runs the tests of a module whose names match any of the patterns, and returns its verdict and its output.
func (s site) tempest(module string, patterns ...string) (verdict string, log string) {
	identity := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		const who = `{"id":"a","name":"admin","domain":{"id":"default","name":"Default"}}`
		w.Header().Set("X-Subject-Token", s.token)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token":{"expires_at":"2099-01-01T00:00:00.000000Z","user":%s,"project":%[1]s,"roles":[{"id":"r","name":"admin"}],
			"catalog":[{"type":"baremetal","name":"ironic","endpoints":[{"interface":"public","region":"RegionOne","region_id":"RegionOne","url":%q}]}]}}`, who, s.endpoint)
	}))
	defer identity.Close()
	for _, name := range []string{"tempest.conf", "accounts.yaml"} {
		text, err := os.ReadFile("testdata/tempest/" + name)
		if err != nil {
			s.t.Fatal(err)
		}
		s.Write(name, strings.ReplaceAll(string(text), "$IDENTITY", identity.URL))
	}
	args := []string{python, "-m", "unittest", "ironic_tempest_plugin.tests.api.admin." + module}
	for _, p := range patterns {
		args = append(args, "-k", p)
	}
	out, _ := s.command([]string{"TEMPEST_CONFIG_DIR=" + s.Dir}, args...).CombinedOutput() // the verdict says more than the status
	return strings.Join(regexp.MustCompile(`(?m)^(Ran \d+|OK.*|FAILED.*)`).FindAllString(string(out), -1), ": "), string(out)
}

func TestRealIronicTempest(t *testing.T) {
	for _, suite := range [][]string{
		{"Ran 10: OK", "test_nodes", "TestNodesResourceClass"},
		{"Ran 30: OK", "test_nodes", "TestNodesTraits"},
		{"Ran 13: OK", "test_allocations"},
		{"Ran 37: FAILED (failures=14)", "test_nodes", ".TestNodes.", "TestNodeFault", "Protected", "TestNodeConductor", "TestNodeDescription", "Interfaces"},
	} {
		t.Run(strings.Join(suite[1:min(3, len(suite))], " "), func(t *testing.T) {
			if verdict, log := startFor(t, "ironic_tempest_plugin").tempest(suite[1], suite[2:]...); verdict != suite[0] {
				t.Errorf("Tempest says %q, want %q\n%s", verdict, suite[0], log)
			}
		})
	}
}
