package keeper

import (
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
)

// A Sighting is a live keeper, as its folder shows it.
type Sighting struct {
	UID     int
	Started uint64 // in clock ticks since boot
	Cgroups cgroup.Parent
}

// Sight looks for the keeper without attaching, which would wait for its agent to go.
func (f Folder) Sight() (s Sighting, alive bool) {
	var st syscall.Stat_t
	id, ok := f.identity()
	if !ok || !id.Process.Alive() || syscall.Stat(string(f), &st) != nil {
		return s, false
	}
	return Sighting{int(st.Uid), id.Process.Start, id.Cgroups}, true
}
