package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestWatchInAPipe(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	s.OK("node", "add", "first")
	asJSON, asYAML, asTable := s.Start("node", "list", "-w", "-o", "json"), s.Start("node", "list", "-w", "-o", "yaml"), s.Start("node", "list", "--watch")
	await := func(name string) {
		for _, p := range []*rig.Process{asJSON, asYAML, asTable} {
			rig.Eventually(t, "it shows "+name, func() bool { return strings.Contains(p.Stdout(), name) })
		}
	}
	await("first")

	server.Stop()
	rig.Eventually(t, "it says that it waits", func() bool { return strings.Contains(asJSON.Stderr(), "; waiting") })
	s.Server("")
	s.OK("node", "add", "second")
	await("second")

	var sizes []int
	for l := range strings.Lines(asJSON.Stop().Stdout) {
		var nodes []api.Node
		if err := json.Unmarshal([]byte(l), &nodes); err != nil {
			t.Fatalf("%q: %v", l, err)
		}
		sizes = append(sizes, len(nodes))
	}
	// A time loses its nanoseconds in the database, so a restart may print the first list again.
	if !slices.Equal(slices.Compact(sizes), []int{1, 2}) {
		t.Errorf("the lists of JSON have %v nodes, want [1 2]", sizes)
	}
	if out := asYAML.Stop().Stdout; strings.Count(out, "---\n") < 2 {
		t.Errorf("want a document for each list:\n%s", out)
	}
	if out := asTable.Stop().Stdout; strings.Count(out, "NODE ") != 2 || strings.Contains(out, "\x1b") {
		t.Errorf("want two plain tables:\n%s", out)
	}
}

func TestCompletionGivesUpOnAServerThatHangs(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	s.OK("node", "add", "n1")
	server.Signal(syscall.SIGSTOP)
	if r := s.Run("__complete", "node", "show", ""); r.Status != 0 || r.Stderr != "" || !strings.HasPrefix(r.Stdout, ":") {
		t.Errorf("got %+v, want no choices and no complaint", r)
	}
}
