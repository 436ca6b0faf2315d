package speed

import (
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/test/rig"
)

// These are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	heldCall struct {
		id uint64
		_  [72]byte
	}
	release struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// withSlowFsync calls start on a thread whose every fsync waits first, as do those of the processes that it starts.
// A seccomp filter holds them, so the program is the one that is shipped, and no other call is slowed.
func withSlowFsync(b *testing.B, delay time.Duration, start func()) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	listeners, started := make(chan int), make(chan struct{})
	stop := must(unix.Eventfd(0, unix.EFD_CLOEXEC))
	var holding sync.WaitGroup
	b.Cleanup(func() { // after those of the processes
		_, _ = unix.Write(stop, []byte{1, 0, 0, 0, 0, 0, 0, 0})
		holding.Wait()
		unix.Close(stop)
	})
	go func() {
		defer close(started)
		runtime.LockOSThread() // for good, so that the filter ends with the goroutine
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
			uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
		if listeners <- int(listener); errno == 0 {
			start()
		}
	}()
	listener := <-listeners
	rig.Require(b, listener >= 0, "seccomp with notifications")
	holding.Go(func() { holdCalls(listener, stop, delay) })
	if <-started; b.Failed() {
		b.FailNow()
	}
}

func holdCalls(listener, stop int, delay time.Duration) {
	defer unix.Close(listener)
	var held sync.WaitGroup
	defer held.Wait()
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(stop), Events: unix.POLLIN}}
		if _, _ = unix.Poll(ready, -1); ready[1].Revents != 0 || ready[0].Revents&unix.POLLHUP != 0 {
			return
		} else if ready[0].Revents == 0 {
			continue
		}
		var call heldCall
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno == 0 {
			held.Go(func() {
				time.Sleep(delay)
				answer := release{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
				_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
			})
		}
	}
}
