package faults

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/test/rig"
)

// A daemon is a process that is started again whenever it ends, as under systemd.
type daemon struct {
	name    string
	command func() *exec.Cmd
	log     *os.File
	// died is told of an end that nobody brought about, after the process had said that it was ready.
	died func(error)

	ready atomic.Bool
	mu    sync.Mutex
	// wanted is unset while a fault or the end of the test keeps it down.
	wanted  bool
	process *os.Process
	running sync.WaitGroup
}

func (d *daemon) start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = true
	d.running.Go(func() {
		const restartDelay = 200 * time.Millisecond
		for d.runOnce() {
			time.Sleep(restartDelay)
		}
	})
}

func (d *daemon) runOnce() (again bool) {
	cmd := d.command()
	cmd.Stdout, cmd.Stderr = readiness{&d.ready}, d.log
	d.mu.Lock()
	if !d.wanted {
		d.mu.Unlock()
		return false
	}
	err := cmd.Start()
	d.process = cmd.Process
	d.mu.Unlock()
	if err == nil {
		err = cmd.Wait()
	}
	fmt.Fprintf(d.log, "== ended at %s: %v\n", time.Now().Format(time.StampMilli), err)

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process = nil; d.ready.Swap(false) && d.wanted {
		d.died(err)
	}
	return d.wanted
}

type readiness struct{ ready *atomic.Bool }

func (r readiness) Write(p []byte) (int, error) {
	if bytes.HasPrefix(p, []byte("ready")) {
		r.ready.Store(true)
	}
	return len(p), nil
}

func (d *daemon) signal(sig syscall.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process != nil {
		_ = d.process.Signal(sig) // it may just have ended
	}
}

// frozen reports whether every thread of the process has stopped.
func (d *daemon) frozen() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process == nil {
		return false
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", d.process.Pid))
	return !slices.ContainsFunc(threads, func(path string) bool {
		stat, _ := os.ReadFile(path)
		return !bytes.Contains(stat, []byte(") T "))
	})
}

// stop ends the process with a signal, and keeps it down until start.
func (d *daemon) stop(sig syscall.Signal) {
	d.mu.Lock()
	d.wanted = false
	d.mu.Unlock()
	d.signal(sig)
	d.running.Wait()
}

// dialled reports whether the process has the other end of a connection.
func (d *daemon) dialled(conn net.Conn) bool {
	d.mu.Lock()
	process := d.process
	d.mu.Unlock()
	if process == nil {
		return false
	}
	pidfd, err := unix.PidfdOpen(process.Pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(pidfd)
	folder := fmt.Sprintf("/proc/%d/fd", process.Pid)
	open, _ := os.ReadDir(folder)
	for _, entry := range open {
		// To copy any other descriptor would prolong its locks.
		if target, _ := os.Readlink(filepath.Join(folder, entry.Name())); !strings.HasPrefix(target, "socket:") {
			continue
		}
		number, _ := strconv.Atoi(entry.Name())
		fd, err := unix.PidfdGetfd(pidfd, number, 0)
		if err != nil {
			continue
		}
		local, _ := unix.Getsockname(fd)
		peer, _ := unix.Getpeername(fd)
		unix.Close(fd)
		if portOf(local) == conn.RemoteAddr().(*net.TCPAddr).Port && portOf(peer) == conn.LocalAddr().(*net.TCPAddr).Port {
			return true
		}
	}
	return false
}

func portOf(address unix.Sockaddr) int {
	if tcp, ok := address.(*unix.SockaddrInet4); ok {
		return tcp.Port
	}
	return 0
}

// A machine is a server or a node, with a program and so a clock of its own.
type machine struct {
	*daemon
	program, dir string
	clock        *os.File
	slept        time.Duration // in all, which its monotonic clock has not counted
	// A server listens at one address, and is reached at its proxy's.
	listen, advertised string
}

func (s *site) newDaemon(name string, command func() *exec.Cmd) *daemon {
	log, err := os.OpenFile(filepath.Join(s.logs, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(s.t, err)
	d := &daemon{name: name, command: command, log: log, died: func(err error) { s.trouble("%s ended by itself: %v", name, err) }}
	s.t.Cleanup(func() { log.Close() })
	return d
}

// newMachine returns a machine that will run ostler with the given arguments.
func (s *site) newMachine(name, dir string, args func() []string) *machine {
	m := &machine{program: s.path("bin", name), dir: dir}
	must(s.t, os.Link(s.program, m.program))
	var err error
	m.clock, err = os.Create(m.program + ".clock")
	must(s.t, err)
	m.offsetClock(s.t, monotonic, 0)
	m.daemon = s.newDaemon(name, func() *exec.Cmd {
		cmd := exec.Command(m.program, args()...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "OSTLER_HOME=" + dir}
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd
	})
	s.t.Cleanup(func() {
		m.stop(syscall.SIGKILL)
		m.clock.Close()
	})
	return m
}

// A clock is where in a machine's file that clock's offset is.
type clock int64

const wall, monotonic clock = 0, 8

func (m *machine) offsetClock(t *testing.T, c clock, offset time.Duration) {
	if _, err := m.clock.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(offset/time.Second)), int64(c)); err != nil {
		t.Error(err)
	}
}

// keepers returns the process ids of a node's keepers.
func (m *machine) keepers() (pids []int) {
	for pid, args := range rig.Processes(m.dir) {
		if len(args) > 1 && args[0] == m.program && args[1] == "keeper" {
			pids = append(pids, pid)
		}
	}
	return pids
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
