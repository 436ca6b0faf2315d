package proc

import (
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// A Table is the machine's processes, as one pass over /proc found them.
type Table []Status

// Scan lists the processes that the caller can see.
func Scan() Table {
	all, _ := procfs.AllProcs()
	table := make(Table, 0, len(all))
	for _, p := range all {
		if s, err := status(p); err == nil {
			table = append(table, s)
		}
	}
	return table
}

// Families returns the processes that head accepts and all their descendants,
// leaving out those that have exited.
func (t Table) Families(head func(Process) bool) Table {
	var queue, found Table
	children := make(map[int]Table)
	for _, s := range t {
		if head(s.Process) {
			queue = append(queue, s)
		} else {
			children[s.Parent] = append(children[s.Parent], s)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if !s.Exited {
			found = append(found, s)
		}
		for _, child := range children[s.PID] {
			// A scan takes time, in which a parent's id can pass to a younger process.
			if child.Start >= s.Start {
				queue = append(queue, child)
			}
		}
		delete(children, s.PID)
	}
	return found
}

// Sweep kills the processes that ours accepts and all their descendants, and
// waits up to patience for them to exit. It returns those that have not.
func Sweep(ours func(Process) bool, patience time.Duration) Table {
	self := os.Getpid()
	var left Table
	clean := 0
	for range backoff(patience) {
		left = Scan().Families(func(p Process) bool { return p.PID != self && ours(p) })
		for _, s := range left {
			s.Signal(syscall.SIGKILL)
		}
		// One scan can miss a process that forks and exits as it passes.
		if clean++; len(left) > 0 {
			clean = 0
		}
		if clean == 3 {
			break
		}
	}
	return left
}
