package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// The files in a keeper's folder.
const (
	socketFile   = "socket"
	identityFile = "identity.json"
	recordFile   = "retired.json"
	logFile      = "log"
)

const (
	helloPatience = 30 * time.Second
	exitPatience  = 3 * time.Second
	// sweepPatience bounds the wait for killed processes. One that outlasts it is
	// stuck in the kernel, and will never run its own code again.
	sweepPatience = 10 * time.Second
)

// ErrGone says that a keeper has exited, and will never start a run again.
var ErrGone = errors.New("the keeper is gone")

// A Folder is the path of all that one keeper has on disk. It is named by the
// keeper's id, and only the agent's user may enter it.
type Folder string

// An identity is what it takes to clean up after a keeper. The keeper writes
// it before it makes a cgroup or starts a run.
type identity struct {
	Process proc.Process  `json:"process"`
	Boot    string        `json:"boot"`
	Inode   uint64        `json:"inode"` // of the folder, which tells it from a copy
	Cgroups cgroup.Parent `json:"cgroups"`
}

// A record is left by a keeper that retired in good order: it had no live run,
// and started none but these that had not been acknowledged.
type record struct {
	Outcomes []fleet.Outcome `json:"outcomes"`
	Ended    []link.LiveRun  `json:"ended,omitempty"`
}

// ID returns the keeper's id.
func (f Folder) ID() string { return filepath.Base(string(f)) }

func (f Folder) path(file string) string { return filepath.Join(string(f), file) }

// atSocket calls use with an address of the socket that fits in 108 bytes,
// however deep the folder is.
func (f Folder) atSocket(use func(*net.UnixAddr) error) error {
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile)})
}

// Attach connects to the keeper, or returns ErrGone. The socket is listening
// from before the keeper starts until it exits, so a refusal is proof.
// It waits for a keeper that does not answer until ctx ends, and tells stalled why.
func (f Folder) Attach(ctx context.Context, stalled func(why string)) (*Conn, Hello, error) {
	defer f.Await(stalled)()
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		socket, err := f.dial()
		switch {
		case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, fs.ErrNotExist):
			return nil, Hello{}, ErrGone
		case errors.Is(err, syscall.EAGAIN): // Its backlog is full of earlier agents, which it has yet to accept.
			time.Sleep(retryAfter)
			continue
		case err != nil:
			return nil, Hello{}, err
		}
		stop := context.AfterFunc(ctx, func() { socket.Close() })
		c, hello, err := greet(socket, time.Time{})
		stop()
		// A keeper that is on its way out drops the connection, and refuses a later one.
		if err == nil {
			return c, hello, nil
		}
	}
	return nil, Hello{}, context.Cause(ctx)
}

func (f Folder) dial() (socket *net.UnixConn, err error) {
	err = f.atSocket(func(addr *net.UnixAddr) error {
		socket, err = net.DialUnix("unix", nil, addr)
		return err
	})
	return socket, err
}

func greet(socket *net.UnixConn, deadline time.Time) (*Conn, Hello, error) {
	c := newConn[News, Orders](socket)
	_ = socket.SetReadDeadline(deadline)
	news, err := c.Receive()
	if err == nil && news.Hello == nil {
		err = errors.New("the keeper did not say hello")
	}
	if err != nil {
		c.Close()
		return nil, Hello{}, err
	}
	_ = socket.SetReadDeadline(time.Time{})
	return c, *news.Hello, nil
}

// Record returns the outcomes that the keeper left, if it retired in good order.
func (f Folder) Record() (left Hello, retired bool, err error) {
	var r record
	if err = f.read(recordFile, &r); errors.Is(err, fs.ErrNotExist) {
		return left, false, nil
	}
	return Hello{Outcomes: r.Outcomes, Ended: r.Ended}, err == nil, err
}

// LastWords returns the start of the keeper's log, which says why if it crashed.
func (f Folder) LastWords() string {
	log, _ := os.ReadFile(f.path(logFile))
	return string(log[:min(len(log), 4096)])
}

// AwaitExit waits briefly for a keeper that is on its way out.
func (f Folder) AwaitExit() {
	if id, ok := f.identity(); ok {
		id.Process.Await(exitPatience)
	}
}

// Bury kills every process of a keeper that is gone, and removes its cgroups
// and its folder. It may be cut short at any point, and done again.
func (f Folder) Bury() error {
	var err error
	if id, ok := f.identity(); ok {
		mark := proc.KeeperMark(f.ID())
		if left := proc.Sweep(func(p proc.Process) bool {
			return p.Start >= id.Process.Start && (proc.MarkOf(p.PID).Keeper() == mark || proc.Getenv(p.PID, envKeeper) == f.ID())
		}, sweepPatience); len(left) > 0 {
			err = fmt.Errorf("%d of its processes outlast SIGKILL, such as %d", len(left), left[0].PID)
		}
		err = errors.Join(err, id.Cgroups.Clear())
		id.Process.Await(exitPatience)
	}
	return errors.Join(err, f.Remove())
}

// Remove removes the folder of a keeper that has left nothing running.
func (f Folder) Remove() error { return os.RemoveAll(string(f)) }

// identity returns the keeper's identity, if it can have processes that are
// ours to kill: not those of another boot, nor of the agent whose folder this is a copy of.
func (f Folder) identity() (identity, bool) {
	var id identity
	here, err := f.locate()
	if err != nil || f.read(identityFile, &id) != nil || id.Boot != here.Boot || id.Inode != here.Inode {
		return identity{}, false
	}
	return id, true
}

// locate returns the part of an identity that ties it to this boot and this folder.
func (f Folder) locate() (identity, error) {
	var st syscall.Stat_t
	boot, err := proc.Boot()
	err = errors.Join(err, syscall.Stat(string(f), &st))
	return identity{Boot: boot, Inode: st.Ino}, err
}

func (f Folder) read(file string, into any) error {
	data, err := os.ReadFile(f.path(file))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// writeIdentity needs no fsync, since no process outlives a loss of power.
func (f Folder) writeIdentity(cgroups cgroup.Parent) error {
	id, err := f.locate()
	if err != nil {
		return err
	}
	self, err := proc.Stat(os.Getpid())
	if err != nil {
		return err
	}
	id.Process, id.Cgroups = self.Process, cgroups
	data, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return os.WriteFile(f.path(identityFile), data, 0o600)
}

// writeRecord leaves either the whole record or, if it fails, none.
func (f Folder) writeRecord(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	draft := f.path(recordFile + ".new")
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	if err := flush(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, f.path(recordFile)); err != nil {
		return err
	}
	// The record can be read now, so the keeper must go even if these fail.
	_, _ = flush(string(f)), flush(filepath.Dir(string(f)))
	return nil
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
