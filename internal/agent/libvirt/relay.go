package libvirt

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/link"
)

// The streams of a migration. QEMU opens one for its memory, and one for each disk.
const memoryStream, diskStream = "memory", "disks"

var streams = []string{memoryStream, diskStream}

// A relay joins QEMU's sockets to the tunnel. They are in a folder that only QEMU's account may enter.
type relay struct {
	dir    string
	owner  account
	tunnel hypervisor.Tunnel
	ctx    context.Context
	fail   context.CancelCauseFunc // a migration is lost with any of its streams
	tasks  sync.WaitGroup

	mu sync.Mutex // so that no task begins once close is waiting
}

func newRelay(m hypervisor.Machine, owner account, tunnel hypervisor.Tunnel) (*relay, error) {
	dir, err := makeSocketFolder(m)
	if err != nil {
		return nil, err
	}
	if err := os.Chown(dir, owner.uid, owner.gid); err != nil {
		_ = os.Remove(dir)
		return nil, err
	}
	r := &relay{dir: dir, owner: owner, tunnel: tunnel}
	r.ctx, r.fail = context.WithCancelCause(context.Background())
	return r, nil
}

func (r *relay) socket(stream string) string { return filepath.Join(r.dir, stream) }

func (r *relay) cut() { r.fail(nil) }

func (r *relay) close() {
	r.mu.Lock()
	r.cut()
	r.mu.Unlock()
	r.tasks.Wait()
	_ = os.RemoveAll(r.dir) // Fence tries again
}

// explain adds what went wrong with the tunnel, of which libvirt knows only that a socket closed.
func (r *relay) explain(err error) error {
	if cause := context.Cause(r.ctx); err != nil && cause != r.ctx.Err() { //nolint:errorlint // they are the same value unless there is a cause
		return fmt.Errorf("%w; the tunnel failed: %w", err, cause)
	}
	return err
}

// serve joins each connection that near opens to one that far then does, until the relay ends.
func (r *relay) serve(near, far func() (io.ReadWriteCloser, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	r.tasks.Go(func() {
		for {
			a, err := near()
			if err != nil {
				r.fail(err)
				return
			}
			r.tasks.Go(func() {
				b, err := far()
				if err != nil {
					r.fail(err)
					_ = a.Close()
					return
				}
				link.Splice(r.ctx, a, b)
			})
		}
	})
}

func (r *relay) opener(stream string) func() (io.ReadWriteCloser, error) {
	return func() (io.ReadWriteCloser, error) { return r.tunnel(r.ctx, stream) }
}

// send listens for the source's QEMU.
func (r *relay) send() error {
	for _, stream := range streams {
		l, err := net.Listen("unix", r.socket(stream))
		if err != nil {
			return err
		}
		context.AfterFunc(r.ctx, func() { _ = l.Close() })
		if err := os.Lchown(r.socket(stream), r.owner.uid, r.owner.gid); err != nil {
			return err
		}
		r.serve(func() (io.ReadWriteCloser, error) { return l.Accept() }, r.opener(stream))
	}
	return nil
}

// receive passes what comes through the tunnel to the destination's QEMU, which is listening.
func (r *relay) receive() {
	for _, stream := range streams {
		r.serve(r.opener(stream), func() (io.ReadWriteCloser, error) { return dialExactly(r.socket(stream)) })
	}
}

// dialExactly follows no link, with which QEMU could lead the agent to a socket that only root may use.
func dialExactly(path string) (net.Conn, error) {
	f, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d", f.Fd()))
}
