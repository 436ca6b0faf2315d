package keeper

import (
	"errors"
	"slices"
	"sync"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/proc"
)

// A child is a process whose parent is the keeper: a run's main process, or an
// orphan that the keeper has adopted.
type child struct {
	// owners are the runs that it may belong to: nearly always one. Of several,
	// the last to end takes it along; with none left, it is a stray and is killed.
	owners []*run
	// signalled is set once its family has had a signal as its owner's.
	signalled bool
}

// reap brings the runs up to date with their processes: it collects those that
// have exited, ends the runs that have none left, and sends the signals that are due.
func (k *keeper) reap() {
	k.collect()
	for _, pid := range proc.Adopted() {
		if k.children[pid] == nil {
			k.children[pid] = &child{owners: k.owners(pid)}
		}
	}
	heads := k.heads()
	for r := k.emptied(heads); r != nil; r = k.emptied(heads) {
		k.enter(r, over)
		heads = k.heads() // another run may now be the last owner of an orphan
	}
	scan := sync.OnceValue(proc.Scan) // it is slow, and most runs never need it
	for r, pids := range heads {
		if r.phase >= terminating {
			k.signal(r, pids, scan)
		} else if r.phase == running && r.fate.exited {
			k.enter(r, lingering)
		}
	}
}

// emptied returns a run that has started and has no process left, if there is one.
func (k *keeper) emptied(heads map[*run][]int) *run {
	for _, r := range k.live {
		if r.phase != preparing && r.phase != over && len(heads[r]) == 0 {
			return r
		}
	}
	return nil
}

func (k *keeper) collect() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if pid <= 0 {
			return
		}
		if c := k.children[pid]; c != nil && len(c.owners) == 1 && c.owners[0].pid == pid {
			r := c.owners[0]
			r.pid, r.fate.exited, r.fate.status = 0, true, status
		}
		delete(k.children, pid)
	}
}

// owners returns the runs that a new orphan may belong to.
func (k *keeper) owners(pid int) []*run {
	if mark := proc.MarkOf(pid); mark.Keeper() == k.mark.Keeper() {
		if r := k.bearer(mark); r != nil {
			return []*run{r}
		}
		return nil
	}
	// Something reset its limits, as su does.
	status, _ := proc.Stat(pid)
	named := proc.Getenv(pid, envRun)
	var all []*run
	for _, r := range k.live {
		if r.phase == preparing {
			continue
		}
		if r.id == named || r.warned[status.Process] {
			return []*run{r}
		}
		all = append(all, r)
	}
	return all
}

func (k *keeper) bearer(mark proc.Mark) *run {
	for _, r := range k.live {
		if r.mark == mark {
			return r
		}
	}
	return nil
}

// heads returns the children that are each run's for certain, and kills the strays.
func (k *keeper) heads() map[*run][]int {
	heads := make(map[*run][]int)
	for pid, c := range k.children {
		c.owners = slices.DeleteFunc(c.owners, func(r *run) bool { return r.phase == over })
		switch len(c.owners) {
		case 0: // its own children come to the keeper as it dies, and follow it
			_ = syscall.Kill(pid, syscall.SIGKILL)
		case 1:
			heads[c.owners[0]] = append(heads[c.owners[0]], pid)
		}
	}
	return heads
}

// signal sends the signal of a run's phase to all its processes. After that it
// goes only to the families of new orphans, which is how a process that was
// being forked the first time comes to light.
func (k *keeper) signal(r *run, heads []int, scan func() proc.Table) {
	due := make(map[int]bool)
	for _, pid := range heads {
		if c := k.children[pid]; !r.signalled || !c.signalled {
			due[pid], c.signalled = true, true
		}
	}
	if r.signalled = true; len(due) == 0 {
		return
	}
	signals := []syscall.Signal{syscall.SIGKILL}
	if r.phase == terminating {
		signals = []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT} // a stopped process must wake to use its grace
	}
	family := scan().Families(func(p proc.Process) bool { return due[p.PID] })

	// A signal to a group also reaches a process that was forked since the scan.
	// The group's id is safe to use while its leader has not been reaped.
	wholeGroup := due[r.pid]
	if wholeGroup {
		for _, s := range signals {
			_ = syscall.Kill(-r.pid, s)
		}
	}
	for _, p := range family {
		if r.phase == killing || !r.warned[p.Process] && (!wholeGroup || p.Group != r.pid) {
			p.Signal(signals...)
		}
		r.warned[p.Process] = true
	}
}
