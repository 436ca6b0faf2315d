package cgroup

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/opencontainers/cgroups"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// plainFiles stands in for a cgroup. It shows what is read and written, but
// not what the kernel makes of it.
func plainFiles(t *testing.T, files map[string]string) string {
	cgroups.TestMode = true
	t.Cleanup(func() { cgroups.TestMode = false })
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func contents(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return string(data)
}

func TestEnableMemory(t *testing.T) {
	tests := []struct {
		name, controllers, enabled, procs string
		wantEnabled, wantMoved, wantErr   string
	}{
		{"alone", "cpu memory", "", "7\n", "+memory", "7", ""},
		{"done before", "memory", "memory", "", "memory", "", ""},
		{"not delegated", "cpu pids", "", "7\n", "", "", "not delegated"},
		{"shared with a stranger", "memory", "", "7\n8\n", "", "", "shared with process 8"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			dir := plainFiles(t, map[string]string{"cgroup.controllers": tt.controllers, "cgroup.subtree_control": tt.enabled, "cgroup.procs": tt.procs})
			err := enableMemory(dir, func(pid int) bool { return pid == 7 })
			if (err == nil) != (tt.wantErr == "") || !strings.Contains(fmt.Sprint(err), tt.wantErr) {
				t.Errorf("error = %v, want %q", err, tt.wantErr)
			}
			if enabled, moved := contents(dir, "cgroup.subtree_control"), contents(dir, leaf, "cgroup.procs"); enabled != tt.wantEnabled || moved != tt.wantMoved {
				t.Errorf("enabled %q and moved %q", enabled, moved)
			}
		})
	}
}

func TestOnlyThisProgramIsMovedWithoutDelegation(t *testing.T) {
	if may := mayMove(t.TempDir()); !may(os.Getpid()) || may(os.Getppid()) {
		t.Errorf("may move itself: %v; its parent: %v", may(os.Getpid()), may(os.Getppid()))
	}
}

func TestV2Files(t *testing.T) {
	dir := plainFiles(t, map[string]string{"memory.max": "max", "a/memory.max": "4096", "a/b/memory.max": "8192"})
	p := Parent{Version: V2, Dir: filepath.Join(dir, "a", "b"), Prefix: "k-"}
	if got := p.Ceiling(); got != 4096 {
		t.Errorf("Ceiling() = %d", got)
	}
	g, err := p.Make("run", 64*fleet.MiB)
	if err != nil {
		t.Fatal(err)
	}
	if memory, swap := contents(p.Dir, "k-run", "memory.max"), contents(p.Dir, "k-run", "memory.swap.max"); memory != "67108864" || swap != "0" {
		t.Errorf("memory %q, swap %q", memory, swap)
	}
	for events, want := range map[string]Shortage{
		"max 9\noom 1\noom_kill 0\n":            NoShortage,
		"oom 1\noom_kill 2\noom_group_kill 1\n": OwnLimit,
		"max 9\noom 0\noom_kill 1\n":            NodeMemory,
	} {
		if err := cgroups.WriteFile(g.dir, "memory.events.local", events); err != nil || g.Shortage() != want {
			t.Errorf("after %q, Shortage() = %v, want %v (%v)", events, g.Shortage(), want, err)
		}
	}
	if got := contents(p.Dir, "k-run", "memory.oom.group"); got != "1" {
		t.Errorf("memory.oom.group is %q, so a kill would spare the run's other processes", got)
	}
}

// This needs no controller, so a hybrid machine can try both versions.
func TestAProcessIsBornInsideAndClearedAway(t *testing.T) {
	prefix := "ostler-test-" + rand.Text() + "-"
	native, err := Find(prefix)
	need(t, err)
	parents := []Parent{native}
	if own, err := cgroups.ParseCgroupFile("/proc/self/cgroup"); err == nil && cgroups.IsCgroup2HybridMode() {
		parents = append(parents, Parent{Version: V2, Dir: filepath.Join(unifiedRoot, "unified", own[""]), Prefix: prefix})
	}
	for _, p := range parents {
		t.Run(p.Version, func(t *testing.T) {
			g := &Group{version: p.Version, dir: filepath.Join(p.Dir, prefix+"run")}
			need(t, os.Mkdir(g.dir, 0o755))
			pid, err := g.ForkExec("/bin/sleep", []string{"sleep", "60"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{}})
			threads := contents(g.dir, "tasks") + contents(g.dir, "cgroup.threads")
			if err := p.Clear(); err != nil || cgroups.PathExists(g.dir) {
				t.Errorf("the cgroup is left: %v", err)
			}
			if err != nil {
				t.Fatal(err)
			}
			var status syscall.WaitStatus
			if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil || status.Signal() != syscall.SIGKILL || threads != fmt.Sprintln(pid) {
				t.Errorf("process %d ended with %v (%v), and the cgroup held %q", pid, status, err, threads)
			}
		})
	}
}

func need(t *testing.T, err error) {
	t.Helper()
	if err != nil && os.Getenv("OSTLER_REQUIRE_ALL") == "1" {
		t.Fatalf("needs to make cgroups: %v", err)
	} else if err != nil {
		t.Skipf("needs to make cgroups: %v", err)
	}
}
