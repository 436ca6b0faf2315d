package diagnose

import (
	"regexp"
	"strconv"
	"strings"
)

// Cgroups is the place where runs' cgroups are made.
type Cgroups struct {
	// Keeper says that it is a live keeper's. Otherwise it is that of an agent which was started as the doctor was.
	Keeper bool
	// Elsewhere says that an agent is, or would be, started in some other way, so only the kernel can be judged.
	Elsewhere bool

	Missing string // why there is no place
	Version string // v1 or v2
	Dir     string
	Kernel  string // its release

	KernelHasMemory bool // the memory controller
	HasMemory       bool // the controller reaches Dir
	Limiting        bool // under v2, Dir passes the controller on to its children
	Writable        bool
	Shared          bool // under v2, Dir has processes that ostler may not move out of it
}

func judgeCgroups(c Cgroups) Finding {
	const unenforced = "memory limits cannot be enforced"
	delegate := "use the package's ostler-agent unit, or run the agent under: systemd-run --user --scope -p Delegate=yes"
	if c.Version == "v1" {
		delegate = "run the agent as root, or in a memory cgroup that its user owns"
	}
	switch v2 := c.Version == "v2"; {
	case c.Missing != "":
		return found(Warning, "%s: %s", unenforced, c.Missing).try("mount cgroups under /sys/fs/cgroup, and boot with cgroup_enable=memory")
	case !c.KernelHasMemory:
		return found(Warning, "%s: the kernel offers no memory controller", unenforced).try("boot with cgroup_enable=memory, or give the container that controller")
	case v2 && olderThan(c.Kernel, 5, 7):
		return found(Warning, "%s: Linux %s cannot start a process inside a v2 cgroup", unenforced, c.Kernel).try("upgrade to Linux 5.7 or later")
	case c.Elsewhere:
		return found(OK, "the kernel has cgroups %s with the memory controller; no keeper was seen using them", c.Version)
	case !c.HasMemory:
		return found(Warning, "%s: the memory controller is not delegated to %s", unenforced, c.Dir).try("%s", delegate)
	case !c.Writable:
		return found(Warning, "%s: the agent's user may not make cgroups in %s", unenforced, c.Dir).try("%s", delegate)
	case v2 && !c.Limiting && (c.Shared || c.Keeper):
		return found(Warning, "%s: %s is shared with other programs, and is not delegated", unenforced, c.Dir).try("%s", delegate)
	case v2 && c.Keeper && strings.HasSuffix(c.Dir, ".service"):
		return found(Warning, "the keeper is in %s, so a restart of that unit either kills its runs or fails until they end", c.Dir).
			try("give the unit Environment=OSTLER_SLICE=ostler.slice and run it as root, as the package does; restart it when the node is idle")
	case c.Keeper:
		return found(OK, "the keeper limits memory through cgroups %s, in %s", c.Version, c.Dir)
	}
	return found(OK, "an agent started from here can limit memory through cgroups %s", c.Version)
}

// olderThan gives a release that it cannot read the benefit of the doubt.
func olderThan(release string, major, minor int) bool {
	parts := regexp.MustCompile(`^(\d+)\.(\d+)`).FindStringSubmatch(release)
	if parts == nil {
		return false
	}
	x, _ := strconv.Atoi(parts[1])
	y, _ := strconv.Atoi(parts[2])
	return x < major || x == major && y < minor
}
