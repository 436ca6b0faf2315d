package output

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A buffer holds all that a pipe does, unless the run has enlarged it.
type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// drainReads empties a pipe of the largest size that needs no privilege, yet
// bounds the work if something is still writing.
const drainReads = 32

// Pipes carry a run's two streams. One epoll set watches both, and it reports
// them in the order that they were written to, which two readers could not.
type Pipes struct {
	Stdout, Stderr int // the ends that the run writes to

	read  [2]int
	epoll *os.File
}

// NewPipes makes the pipes. The caller must Close them.
func NewPipes() (*Pipes, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = nonblocking(epoll) // so that the runtime waits on it without a thread
	p := &Pipes{Stdout: -1, Stderr: -1, read: [2]int{-1, -1}, epoll: os.NewFile(uintptr(epoll), "epoll")}
	if err = errors.Join(err, watchedPipe(epoll, &p.read[0], &p.Stdout), watchedPipe(epoll, &p.read[1], &p.Stderr)); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func watchedPipe(epoll int, read, write *int) error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return os.NewSyscallError("pipe2", err)
	}
	*read, *write = ends[0], ends[1]
	return errors.Join(nonblocking(*read),
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, *read, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(*read)}))
}

func nonblocking(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
	return err
}

// Copy passes on what the run prints until Finish is called, and then what is
// still in the pipes. It does not wait for their end, which any process that
// was handed one could put off for ever; indeed, the writing ends stay open
// here, so that a silent run wakes nobody.
func (p *Pipes) Copy(write func(stderr bool, data []byte)) {
	conn, err := p.epoll.SyscallConn()
	if err != nil {
		return
	}
	for err == nil {
		err = conn.Read(func(epoll uintptr) bool { return p.copyReady(int(epoll), write) })
	}
	_ = conn.Control(func(epoll uintptr) {
		for i := 0; i < drainReads && p.copyReady(int(epoll), write); i++ {
			continue
		}
	})
}

// copyReady reads once from each pipe that has something, and reports whether to look again.
func (p *Pipes) copyReady(epoll int, write func(stderr bool, data []byte)) bool {
	var ready [2]unix.EpollEvent
	n, err := unix.EpollWait(epoll, ready[:], 0)
	if n <= 0 {
		return errors.Is(err, unix.EINTR)
	}
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for _, event := range ready[:n] {
		if n, _ := unix.Read(int(event.Fd), buf[:]); n > 0 {
			write(int(event.Fd) == p.read[1], buf[:n])
		}
	}
	return true
}

// Finish makes Copy return. It may be called from any goroutine.
func (p *Pipes) Finish() { _ = p.epoll.SetReadDeadline(time.Unix(1, 0)) }

// Close releases the pipes, once Copy has returned.
func (p *Pipes) Close() {
	p.epoll.Close()
	for _, fd := range []int{p.read[0], p.read[1], p.Stdout, p.Stderr} {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}
