package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/opencontainers/cgroups"
)

// A Condition is what can be told of a place without changing it, as Prepare would.
type Condition struct {
	KernelHasMemory bool // the memory controller
	HasMemory       bool // the controller reaches the place
	Limiting        bool // under v2, the place passes it on to its children
	Writable        bool
	Shared          bool // under v2, the place has processes that are not ours to move
}

// Inspect looks at the place on behalf of a user.
func (p Parent) Inspect(uid int) Condition {
	// Delegation is by ownership.
	var st syscall.Stat_t
	owned := syscall.Stat(p.Dir, &st) == nil && (uid == 0 || uid == int(st.Uid))
	const write = 2
	c := Condition{Writable: owned && (uid != os.Geteuid() || syscall.Access(p.Dir, write) == nil)}
	if p.Version == V1 {
		c.HasMemory = cgroups.PathExists(filepath.Join(p.Dir, "memory.limit_in_bytes"))
		c.KernelHasMemory = true // or Find would have found no place
		return c
	}
	c.KernelHasMemory = listsMemory(unifiedRoot, "cgroup.controllers")
	c.HasMemory, c.Limiting = listsMemory(p.Dir, "cgroup.controllers"), listsMemory(p.Dir, "cgroup.subtree_control")
	if p.Dir != unifiedRoot {
		pids, _ := cgroups.GetPids(p.Dir)
		ours := mayMove(p.Dir)
		c.Shared = slices.ContainsFunc(pids, func(pid int) bool { return !ours(pid) })
	}
	return c
}
