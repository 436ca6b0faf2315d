package process

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// machineFacts returns all the facts but those of cgroups, which the current keeper tells.
func machineFacts(slots int, u runUser) fleet.Facts {
	hostname, _ := os.Hostname()
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	memory := fleet.Bytes(info.Totalram) * fleet.Bytes(info.Unit)
	if own, err := cgroup.Find(""); err == nil {
		memory = min(memory, own.Ceiling())
	}
	return fleet.Facts{
		Hostname: hostname,
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Slots:    slots,
		Capacity: fleet.Resources{CPU: fleet.CPU(runtime.NumCPU()) * fleet.Core, Memory: memory},
		RunAs:    u.name,
		Confined: u.account != nil,
		Ahead:    true,
	}
}
