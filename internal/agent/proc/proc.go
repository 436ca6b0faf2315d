// Package proc finds and signals processes without mistaking one for another.
//
// A process is named by its id together with its start time, so an id that the
// kernel has handed on never draws a signal meant for its last holder. A run's
// processes are recognised by a Mark, which they inherit and cannot shed by
// accident.
package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A Process names one process within one boot of the machine.
type Process struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"` // in clock ticks since boot
}

// A Status is what the kernel said of a process at one moment.
type Status struct {
	Process
	Parent int
	Group  int
	// Exited is set when it only waits for its parent to reap it.
	Exited bool
	// Stopped is set when a signal or a debugger has stopped it.
	Stopped bool
}

// Boot returns an id that is new at each start of the machine.
func Boot() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// Stat returns the status of the process that has the id now.
func Stat(pid int) (Status, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return Status{}, err
	}
	return status(p)
}

func status(p procfs.Proc) (Status, error) {
	s, err := p.Stat()
	return Status{
		Process: Process{PID: p.PID, Start: s.Starttime},
		Parent:  s.PPID,
		Group:   s.PGRP,
		Stopped: s.State == "T" || s.State == "t",
		// A process shows as a zombie as soon as its first thread has ended.
		Exited: (s.State == "Z" || s.State == "X") && s.NumThreads <= 1,
	}, err
}

// Alive reports whether the process has yet to exit.
func (p Process) Alive() bool {
	now, err := Stat(p.PID)
	return err == nil && now.Process == p && !now.Exited
}

// Signal sends signals to the process, if it is still there and may be signalled.
func (p Process) Signal(signals ...syscall.Signal) {
	// A pidfd stays with the process whose start is then checked. Older kernels have none.
	send := func(s syscall.Signal) error { return unix.Kill(p.PID, s) }
	if fd, err := unix.PidfdOpen(p.PID, 0); err == nil {
		defer unix.Close(fd)
		send = func(s syscall.Signal) error { return unix.PidfdSendSignal(fd, s, nil, 0) }
	}
	if p.Alive() {
		for _, s := range signals {
			_ = send(s)
		}
	}
}

// Catches reports whether a process has a handler for a signal.
func Catches(pid int, signal syscall.Signal) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	var caught uint64
	_, mask, _ := strings.Cut(string(status), "\nSigCgt:")
	_, _ = fmt.Sscanf(mask, "%x", &caught)
	return caught>>(signal-1)&1 == 1
}

// Await waits up to patience for the process to exit, and reaps it if it is
// the caller's child.
func (p Process) Await(patience time.Duration) {
	for range backoff(patience) {
		now, err := Stat(p.PID)
		if err != nil || now.Process != p {
			return
		}
		if now.Exited {
			_, _ = unix.Wait4(p.PID, nil, unix.WNOHANG, nil)
			return
		}
	}
}

// backoff yields at once, and then at growing intervals until patience runs out.
func backoff(patience time.Duration) func(func() bool) {
	return func(yield func() bool) {
		deadline := time.Now().Add(patience)
		for pause := time.Millisecond; yield() && time.Now().Before(deadline); pause = min(2*pause, 100*time.Millisecond) {
			time.Sleep(pause)
		}
	}
}

// Getenv returns a variable of the environment that a process was started
// with, or nothing if the caller may not read it.
func Getenv(pid int, name string) string {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	for pair := range strings.SplitSeq(string(environ), "\x00") {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Adopted returns the orphans that the caller has adopted as a subreaper,
// reaped ones aside. It may return the caller's other children too.
func Adopted() []int {
	// The kernel gives orphans to the first thread, so one small file lists them.
	self := os.Getpid()
	list, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/children", self))
	var pids []int
	if err != nil { // some kernels are built without that file
		for _, s := range Scan() {
			if s.Parent == self {
				pids = append(pids, s.PID)
			}
		}
	}
	for field := range strings.FieldsSeq(string(list)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
