package cgroup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fscommon"
	"golang.org/x/sys/unix"
)

// A Shortage says for want of whose memory the kernel has killed one of a group's processes.
type Shortage int

// The shortages.
const (
	NoShortage Shortage = iota
	OwnLimit            // the group reached its own limit
	NodeMemory          // the machine ran out, or a cgroup above the group did
)

// shortage tells the cause of a group's kills, from how often it was itself out of memory.
func shortage(kills, timesAtLimit uint64) Shortage {
	switch {
	case kills == 0:
		return NoShortage
	case timesAtLimit > 0:
		return OwnLimit
	default:
		return NodeMemory
	}
}

// Shortage says whether the kernel has killed any of the group's processes for want of memory, and whose.
// A nil group has had none.
func (g *Group) Shortage() Shortage {
	if g == nil {
		return NoShortage
	}
	kills := g.kills()
	switch {
	case kills == 0 || !g.limited:
		return shortage(kills, 0)
	case g.version == V2:
		timesAtLimit, _ := fscommon.GetValueByKey(g.dir, "memory.events.local", "oom")
		return shortage(kills, timesAtLimit)
	case g.alarms == nil: // Nothing tells the two apart, and the limit is the likelier.
		return OwnLimit
	default:
		return shortage(kills, g.alarms.timesAtLimit())
	}
}

// kills counts only the group's own processes, since work may use cgroups of its own beneath it.
func (g *Group) kills() uint64 {
	file := "memory.events.local"
	if g.version == V1 {
		file = "memory.oom_control" // memory.failcnt can stay at 0 through a kill
	}
	kills, _ := fscommon.GetValueByKey(g.dir, file, "oom_kill")
	return kills
}

// Kills counts the processes that the kernel has killed for want of memory in the owner's own
// cgroup, which is where its runs are if they have no group. It is 0 if that cannot be known.
func (p Parent) Kills() uint64 {
	own := Group{version: p.Version, dir: p.Dir}
	if inLeaf := filepath.Join(p.Dir, leaf); p.Version == V2 && cgroups.PathExists(inLeaf) {
		own.dir = inLeaf
	}
	return own.kills()
}

const (
	// Version 1 raises its alarm before it chooses whom to kill, so the kill is looked for soon and then ever less often.
	firstLook = time.Millisecond
	// It raises none when the whole machine is out of memory, so a group is always looked at this often.
	slowestLook = 5 * time.Second
)

// Watch calls killed once the kernel has killed one of the group's processes for want of memory, unless stop comes first.
// Under version 2 it has nothing to do, since the kernel then kills them all. The group may be nil.
func (g *Group) Watch(killed func()) (stop func()) {
	if g == nil || g.version == V2 {
		return func() {}
	}
	var raised <-chan struct{}
	if g.alarms != nil {
		raised = g.alarms.raised
	}
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for pause := time.Second; ; pause = min(2*pause, slowestLook) {
			select {
			case <-done:
				return
			case <-raised:
				pause = firstLook
			case <-time.After(pause):
			}
			if g.kills() > 0 {
				killed()
				return
			}
		}
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}

// alarms are version 1's notices that a cgroup is out of memory. A cgroup also gets those of every cgroup
// above it, so it has reached its own limit only if it has had more of them than its parent.
type alarms struct {
	own, parent int      // eventfds, which count the notices
	bell        *os.File // a third, whose reader passes them on to raised
	raised      chan struct{}
	listener    sync.WaitGroup
}

func newAlarms(dir string) (*alarms, error) {
	own, ownErr := subscribe(dir)
	parent, parentErr := subscribe(filepath.Dir(dir))
	bell, bellErr := subscribe(dir)
	if err := errors.Join(ownErr, parentErr, bellErr); err != nil {
		for _, fd := range []int{own, parent, bell} {
			unix.Close(fd)
		}
		return nil, err
	}
	a := &alarms{own: own, parent: parent, bell: os.NewFile(uintptr(bell), "memory alarm"), raised: make(chan struct{}, 1)}
	// The group has no process yet, so any notice so far is from above, and may have reached only one of the two.
	drain(own)
	drain(parent)
	a.listener.Go(a.listen)
	return a, nil
}

// subscribe returns an eventfd that counts a cgroup's notices, or -1.
func subscribe(dir string) (int, error) {
	control, err := os.Open(filepath.Join(dir, "memory.oom_control"))
	if err != nil {
		return -1, err
	}
	defer control.Close()
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return -1, err
	}
	if err := cgroups.WriteFile(dir, "cgroup.event_control", fmt.Sprintf("%d %d", fd, control.Fd())); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// drain returns an eventfd's count, and sets it to zero.
func drain(fd int) uint64 {
	var count [8]byte
	_, _ = unix.Read(fd, count[:]) // It fails if the count is zero.
	return binary.NativeEndian.Uint64(count[:])
}

func (a *alarms) listen() {
	var count [8]byte
	for {
		if _, err := a.bell.Read(count[:]); err != nil {
			return
		}
		select {
		case a.raised <- struct{}{}:
		default:
		}
	}
}

// timesAtLimit counts the notices since it was last called. The kernel tells a parent first,
// so to read the parent last never takes one of its notices for the group's own.
func (a *alarms) timesAtLimit() uint64 {
	own := drain(a.own)
	return own - min(own, drain(a.parent))
}

func (a *alarms) close() {
	a.bell.Close()
	a.listener.Wait()
	unix.Close(a.own)
	unix.Close(a.parent)
}
