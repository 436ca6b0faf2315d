package keeper

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listenerFD is where a keeper finds its listening socket.
const listenerFD = 3

// ErrEndedEarly says that a new keeper ended by itself, or was killed, before it could be given a run.
var ErrEndedEarly = errors.New("it ended before it answered")

// Start starts a new keeper, with a folder under root, and attaches to it. The
// command must run Main with the arguments that are added to it.
func Start(root string, command []string) (Folder, *Conn, Hello, error) {
	var id [8]byte
	_, _ = rand.Read(id[:])
	f := Folder(filepath.Join(root, hex.EncodeToString(id[:])))
	if err := os.Mkdir(string(f), 0o700); err != nil {
		return "", nil, Hello{}, err
	}
	socket, child, err := f.spawn(command)
	if err != nil {
		return "", nil, Hello{}, errors.Join(err, f.Remove())
	}
	c, hello, err := greet(socket, time.Now().Add(helloPatience))
	if err != nil {
		_ = child.Kill()
		state, _ := child.Wait()
		cause := fmt.Errorf("%w (%v)", ErrEndedEarly, state)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			cause = fmt.Errorf("it did not answer within %s", helloPatience)
		}
		return "", nil, Hello{}, errors.Join(fmt.Errorf("%w: %q", cause, f.LastWords()), f.Bury())
	}
	_ = child.Release() // it is reaped by its identity, if this process outlives it
	return f, c, hello, nil
}

// startedAs is where this process's program was when it started.
var startedAs, _ = os.Executable()

func replaced(path string) bool {
	own, _ := os.Stat(ownProgram)
	now, err := os.Stat(path)
	return own != nil && (err != nil || !os.SameFile(own, now))
}

// spawn connects before the keeper exists. The keeper so always has a first
// agent, whose going makes it retire, however early that agent is killed.
func (f Folder) spawn(command []string) (*net.UnixConn, *os.Process, error) {
	listener, err := f.listen()
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	log, err := os.OpenFile(f.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	socket, err := f.dial()
	if err != nil {
		return nil, nil, err
	}

	cmd := exec.Command(command[0], command[1:]...)
	if command[0] == startedAs && replaced(startedAs) {
		cmd.Path = ownProgram // another release's keeper could take no runs from this agent
	}
	cmd.Args = append(cmd.Args, string(f))
	cmd.Dir = "/"
	cmd.Env = runtimeEnv()
	cmd.Stderr = log
	cmd.ExtraFiles = []*os.File{listener}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := startUnmasked(cmd); err != nil {
		socket.Close()
		return nil, nil, err
	}
	return socket, cmd.Process, nil
}

func (f Folder) listen() (file *os.File, err error) {
	err = f.atSocket(func(addr *net.UnixAddr) error {
		listener, err := net.ListenUnix("unix", addr)
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		defer listener.Close()
		file, err = listener.File()
		return err
	})
	return file, err
}

// runtimeEnv is all the environment that a keeper gets, since a run may be able to read it.
func runtimeEnv() []string {
	env := []string{} // nil would mean the agent's
	for _, name := range []string{"GOCOVERDIR", "GODEBUG", "GORACE", "GOTRACEBACK"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// startUnmasked starts the keeper with no signal blocked, as its runs then are.
func startUnmasked(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var mask unix.Sigset_t
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, &mask); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil) }()
	return cmd.Start()
}

// disinherit sheds what the agent's own parent passed down, so that neither
// the keeper nor its runs have it: open descriptors, and ignored signals.
func disinherit() error {
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, e := range open {
		fd, _ := strconv.Atoi(e.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > listenerFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	// os/signal can neither see nor undo every inherited SIG_IGN, so ask the kernel.
	type action struct {
		handler uintptr
		_       [3]uint64
	}
	const ignore, signals = 1, 64
	for sig := uintptr(1); sig <= signals; sig++ {
		var now, byDefault action
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig, 0, uintptr(unsafe.Pointer(&now)), signals/8, 0, 0)
		if now.handler == ignore {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, sig, uintptr(unsafe.Pointer(&byDefault)), 0, signals/8, 0, 0)
		}
	}
	return nil
}
