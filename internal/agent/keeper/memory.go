package keeper

// makeGroup gives a run a cgroup, which holds it to its memory limit and tells whether the kernel killed any of its processes.
func (k *keeper) makeGroup(r *run) error {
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
