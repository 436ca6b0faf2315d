// Package cgroup limits the memory of runs, through cgroups v1 or v2.
//
// Every cgroup is made beneath the one that the agent was started in, so a
// limit on the agent bounds its runs too. A process is born inside its cgroup,
// and swap counts towards its limit. Cgroups are named by their owner's prefix,
// so whoever knows the prefix can remove what a crash has left.
package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// The versions of cgroups.
const (
	V1 = "v1"
	V2 = "v2"
)

// leastLimit leaves room for the fork itself, whose kernel memory is charged to
// the new cgroup. With less, a run would fail as if the node were at fault.
const leastLimit = fleet.MiB

// A Parent is the place where one owner makes its cgroups.
type Parent struct {
	Version string `json:"version"`
	Dir     string `json:"dir"`
	Prefix  string `json:"prefix"`
}

// A Group is the cgroup of one run.
type Group struct {
	version string
	dir     string
	limited bool
	alarms  *alarms // of a limited group under version 1
}

// Make makes a cgroup whose processes may use memory up to limit. With 0 it has
// no limit, and only tells whether the kernel kills one of them.
func (p Parent) Make(name string, limit fleet.Bytes) (*Group, error) {
	g := &Group{version: p.Version, dir: filepath.Join(p.Dir, p.Prefix+name), limited: limit > 0}
	if err := os.Mkdir(g.dir, 0o755); err != nil {
		return nil, err
	}
	var err error
	if g.limited {
		err = g.limit(strconv.FormatInt(int64(max(limit, leastLimit)), 10))
	}
	switch {
	case err != nil:
	case g.version == V2:
		err = cgroups.WriteFile(g.dir, "memory.oom.group", "1") // A kill of one process is then a kill of all.
	case g.limited:
		g.alarms, _ = newAlarms(g.dir) // Some kernels have none, and Watch then finds a kill a little later.
	}
	if err != nil {
		return nil, errors.Join(err, g.Remove())
	}
	return g, nil
}

func (g *Group) limit(bytes string) error {
	memory, swap, swapLimit := "memory.max", "memory.swap.max", "0"
	if g.version == V1 {
		memory, swap, swapLimit = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes
	}
	if err := cgroups.WriteFile(g.dir, memory, bytes); err != nil {
		return err
	}
	err := cgroups.WriteFile(g.dir, swap, swapLimit)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case g.version == V1: // the kernel does not count swap, so keep the run out of it
		return cgroups.WriteFile(g.dir, "memory.swappiness", "0")
	default:
		return nil
	}
}

// ForkExec is syscall.ForkExec for a process that is born inside the group.
// A nil group is the caller's own.
func (g *Group) ForkExec(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
	switch {
	case g == nil:
		return syscall.ForkExec(path, argv, attr)
	case g.version == V1:
		return g.forkFromWithin(path, argv, attr)
	}
	dir, err := os.Open(g.dir)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, int(dir.Fd())
	return syscall.ForkExec(path, argv, attr)
}

// forkFromWithin uses v1's freedom to move one thread: the thread steps into
// the group, forks and steps out.
func (g *Group) forkFromWithin(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	onSpareThread(func() (reusable bool) {
		const thisThread = "0"
		if err = cgroups.WriteFile(g.dir, "tasks", thisThread); err != nil {
			return true
		}
		pid, err = syscall.ForkExec(path, argv, attr)
		return cgroups.WriteFile(filepath.Dir(g.dir), "tasks", thisThread) == nil
	})
	return pid, err
}

// onSpareThread runs f on any thread but the first, whose cgroup is the one
// that the whole process is charged to.
func onSpareThread(f func() (reusable bool)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			onSpareThread(f)
		} else if !f() {
			return // a thread that is still locked ends with its goroutine
		}
		runtime.UnlockOSThread()
	}()
	<-done
}

// Remove kills whatever is still in the group, and removes it.
func (g *Group) Remove() error {
	if g.alarms != nil {
		g.alarms.close()
		g.alarms = nil
	}
	if unix.Rmdir(g.dir) == nil {
		return nil
	}
	// A process is named before it is known to be inside, lest its id pass to another.
	before := make(map[int]proc.Process)
	pids, _ := cgroups.GetAllPids(g.dir)
	for _, pid := range pids {
		if s, err := proc.Stat(pid); err == nil && pid != os.Getpid() {
			before[pid] = s.Process
		}
	}
	pids, _ = cgroups.GetAllPids(g.dir)
	for _, pid := range pids {
		if p, ok := before[pid]; ok {
			p.Signal(syscall.SIGKILL)
		}
	}
	return cgroups.RemovePath(g.dir)
}

// Clear removes all of the owner's cgroups, with whatever is in them.
func (p Parent) Clear() error {
	if p.Prefix == "" {
		return nil
	}
	entries, err := os.ReadDir(p.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), p.Prefix) {
			g := Group{version: p.Version, dir: filepath.Join(p.Dir, e.Name())}
			err = errors.Join(err, g.Remove())
		}
	}
	return err
}
