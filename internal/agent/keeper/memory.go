package keeper

import (
	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// makeGroup gives a run a cgroup, which holds it to its memory limit and tells whether the kernel killed any of its processes.
func (k *keeper) makeGroup(r *run) error {
	if !r.ahead {
		k.kills.Store(k.cgroups.Kills())
	}
	r.killsBefore = k.kills.Load()
	limit := r.launch.Request.Memory
	// To make a cgroup takes about as long as a very short task does, so such a task has one only for a limit.
	wanted := k.noCgroups == nil && (limit > 0 || !r.ahead)
	if !wanted {
		return nil
	}
	group, err := k.cgroups.Make(r.id, limit)
	if err != nil && limit > 0 { // A run with no limit can do without.
		return err
	}
	r.group = group
	return nil
}

// shortage says whether the kernel killed one of an ended run's processes for want of memory, and whose.
func (k *keeper) shortage(r *run, f fate) cgroup.Shortage {
	if r.group != nil {
		return r.group.Shortage()
	}
	// Without a group, it takes both a SIGKILL that the keeper did not send, and a kill that the kernel counted meanwhile.
	if !f.exited || f.stopped || f.timedOut || f.unfit != "" || f.container().ExitCode != fleet.ExitKilled {
		return cgroup.NoShortage
	}
	kills := k.cgroups.Kills()
	k.kills.Store(kills)
	if kills > r.killsBefore {
		return cgroup.NodeMemory
	}
	return cgroup.NoShortage
}

// killRest ends a run at once, of which the kernel has killed one process. The others would go on with only part of their data.
func (k *keeper) killRest(r *run) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.reap()
	if r.phase < killing {
		k.enter(r, killing)
		k.reap()
	}
}
