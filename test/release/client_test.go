package release

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestAnotherModuleUsesTheClient(t *testing.T) {
	t.Parallel()
	requirePrograms(t, "go")
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 2)
	s.OK("example", "client")
	s.Write("client/go.mod", fmt.Sprintf("module example.com/hello\n\ngo 1.26.0\n\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", module, checkout(t)))
	// With no go.sum and no proxy, it could not build if the client needed any other module.
	in := place{t, s.Path("client"), append(os.Environ(), "GOPROXY=off", "GOWORK=off", "OSTLER_URL="+s.Profile().URL, "OSTLER_TOKEN="+s.Profile().Token)}
	linked := strings.Fields(in.run("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "."))
	if got, want := strings.Join(linked, " "), module+"/api "+module+"/client example.com/hello"; got != want {
		t.Errorf("it links %s, want %s", got, want)
	}
	const want = "hello from task 0 on n1\nhello from task 1 on n1\nhello from task 2 on n1\njob hello: 3 of 3 tasks succeeded"
	if got := in.run("go", "run", "."); got != want {
		t.Errorf("it printed:\n%s", got)
	}
}
