package cgroup

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fscommon"
	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	unifiedRoot = "/sys/fs/cgroup"
	// leaf is where ostler's own processes live under v2, which lets a cgroup
	// either hold processes or limit its children, but not both.
	leaf = "ostler"
)

// Find returns the place where the caller would make its cgroups. It changes
// nothing: Prepare does.
func Find(prefix string) (Parent, error) {
	if !cgroups.IsCgroup2UnifiedMode() {
		dir, err := cgroups.GetOwnCgroupPath("memory")
		if err != nil {
			return Parent{}, fmt.Errorf("the memory cgroup cannot be found (%w); mount it under %s, and boot with cgroup_enable=memory", err, unifiedRoot)
		}
		return Parent{Version: V1, Dir: dir, Prefix: prefix}, nil
	}
	own, err := cgroups.ParseCgroupFile("/proc/self/cgroup")
	if err != nil {
		return Parent{}, fmt.Errorf("the agent's cgroup cannot be found (%w); mount /proc", err)
	}
	dir := filepath.Join(unifiedRoot, own[""])
	if filepath.Base(dir) == leaf {
		dir = filepath.Dir(dir)
	}
	return Parent{Version: V2, Dir: dir, Prefix: prefix}, nil
}

// Prepare makes the place fit for use, and proves that it is by trying it.
// Its error says why not, and ends with the remedy.
func (p Parent) Prepare() error {
	remedy := "run the agent as root, or in a memory cgroup that its user owns"
	var err error
	if p.Version == V2 {
		remedy = "on Linux 5.7 or later, use the package's ostler-agent unit, which has Delegate=yes, or run the agent under: systemd-run --user --scope -p Delegate=yes"
		err = enableMemory(p.Dir, mayMove(p.Dir))
	} else {
		err = unix.Access(filepath.Join(p.Dir, "tasks"), unix.W_OK) // the forking thread's way back
	}
	if err == nil {
		err = p.try()
	}
	if err != nil {
		return fmt.Errorf("the agent cannot make cgroups in %s (%w); %s", p.Dir, err, remedy)
	}
	return nil
}

func (p Parent) try() error {
	g, err := p.Make("trial", fleet.GiB)
	if err != nil {
		return err
	}
	// No program has an empty name, so ENOENT means that the fork itself worked.
	if _, err = g.ForkExec("", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{}}); errors.Is(err, syscall.ENOENT) {
		err = nil
	}
	return errors.Join(err, g.Remove())
}

// enableMemory lets the children of a v2 cgroup have memory limits, for which
// its own processes must first move to the leaf.
func enableMemory(dir string, mayMove func(pid int) bool) error {
	if listsMemory(dir, "cgroup.subtree_control") {
		return nil
	}
	if !listsMemory(dir, "cgroup.controllers") {
		return errors.New("the memory controller is not delegated to it")
	}
	if dir == unifiedRoot && !isContainerRoot(dir) { // the machine's root may do both
		return cgroups.WriteFile(dir, "cgroup.subtree_control", "+memory")
	}
	var err error
	for range 10 { // a process may fork while the others move
		if err = vacate(dir, mayMove); err != nil {
			break
		}
		if err = cgroups.WriteFile(dir, "cgroup.subtree_control", "+memory"); !errors.Is(err, unix.EBUSY) {
			break
		}
	}
	return err
}

func vacate(dir string, mayMove func(pid int) bool) error {
	pids, err := cgroups.GetPids(dir)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(pids, func(pid int) bool { return !mayMove(pid) }); i >= 0 {
		return fmt.Errorf("it is shared with process %d, and is not delegated", pids[i])
	}
	to := filepath.Join(dir, leaf)
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	for _, pid := range pids {
		if err := cgroups.WriteFile(to, "cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

// mayMove says which of a cgroup's processes are ours to move: all of them
// where systemd has delegated it or it is a container's root, and otherwise
// only those that run this program.
func mayMove(dir string) func(pid int) bool {
	delegated := isContainerRoot(dir)
	for _, name := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, name, nil); err == nil {
			delegated = true
		}
	}
	self, _ := os.Stat("/proc/self/exe")
	return func(pid int) bool {
		program, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
		return delegated || errors.Is(err, os.ErrNotExist) || err == nil && os.SameFile(program, self)
	}
}

// isContainerRoot tells it from the machine's root, which has no type.
func isContainerRoot(dir string) bool {
	return dir == unifiedRoot && cgroups.PathExists(filepath.Join(dir, "cgroup.type"))
}

func listsMemory(dir, file string) bool {
	words, _ := cgroups.ReadFile(dir, file)
	return slices.Contains(strings.Fields(words), "memory")
}

// Ceiling returns the tightest memory limit on the place or on any cgroup above it.
func (p Parent) Ceiling() fleet.Bytes {
	file := "memory.max"
	if p.Version == V1 {
		file = "memory.limit_in_bytes"
	}
	ceiling := int64(math.MaxInt64)
	for dir := p.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		limit, err := fscommon.GetCgroupParamInt(dir, file)
		if err == nil {
			ceiling = min(ceiling, limit)
		}
	}
	return fleet.Bytes(ceiling)
}
