package faults

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// A way is the direction, or both, in which a partition stops traffic.
type way int

const (
	outward way = 1 << iota // from the end that dialled
	back
)

// A network is the partitions that are in force.
//
// As with TCP over a link that drops packets, nothing is refused or lost: what is
// sent, and even the news of a close, arrives when the partition has healed.
type network struct {
	mu      sync.Mutex
	cuts    []*cut
	streams map[*stream]struct{}
	traps   []*trap
}

// A cut parts two machines. An end that is "" stands for any.
type cut struct {
	from, to string
	way      way
	healed   chan struct{}
}

type stream struct {
	from, to string
	drop     func()
}

func (c *cut) parts(s *stream) bool {
	return (c.from == "" || c.from == s.from) && (c.to == "" || c.to == s.to)
}

// partition returns the function that heals it. With reset, the connections that it held up do not survive.
func (n *network) partition(from, to string, w way, reset bool) (heal func()) {
	c := &cut{from, to, w, make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts = append(n.cuts, c)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		for s := range n.streams {
			if reset && c.parts(s) {
				s.drop()
			}
		}
		n.cuts = slices.DeleteFunc(n.cuts, func(other *cut) bool { return other == c })
		close(c.healed)
	}
}

// await returns once traffic can flow one way along a stream, or that has ended.
func (n *network) await(ctx context.Context, s *stream, w way) {
	for ctx.Err() == nil {
		n.mu.Lock()
		i := slices.IndexFunc(n.cuts, func(c *cut) bool { return c.way&w != 0 && c.parts(s) })
		if i < 0 {
			n.mu.Unlock()
			return
		}
		healed := n.cuts[i].healed
		n.mu.Unlock()
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
}

// A trap counts down the messages between two machines that have some text.
type trap struct {
	cut
	text   []byte
	left   int
	sprung chan struct{}
}

// trapTime is how long a trap holds its message, for a fault to begin in.
const trapTime = 30 * time.Millisecond

// ambush returns as the nth message with some text passes between two machines, or when they are quiet.
// A server is seldom in a transaction, so a fault that went by the clock alone would seldom split one.
func (n *network) ambush(from, to, text string, nth int) {
	t := &trap{cut{from: from, to: to}, []byte(text), nth, make(chan struct{})}
	n.mu.Lock()
	n.traps = append(n.traps, t)
	n.mu.Unlock()
	select {
	case <-t.sprung:
	case <-time.After(time.Second):
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.traps = slices.DeleteFunc(n.traps, func(other *trap) bool { return other == t })
}

func (n *network) springs(s *stream, message []byte) (sprung bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, t := range n.traps {
		if t.parts(s) && bytes.Contains(message, t.text) {
			if t.left--; t.left == 0 {
				close(t.sprung)
				sprung = true
			}
		}
	}
	return sprung
}

// A destination is a machine, and where it really listens.
type destination struct{ name, network, address string }

// proxy listens for a destination until the test ends, and returns its own address. who names the machine that has dialled.
func (n *network) proxy(t *testing.T, host string, to destination, who func(net.Conn) string) string {
	l, err := net.Listen("tcp", host+":0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var all sync.WaitGroup
	t.Cleanup(func() { stop(); l.Close(); all.Wait() })
	all.Go(func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			all.Go(func() { n.carry(ctx, near, who(near), to) })
		}
	})
	return l.Addr().String()
}

func (n *network) carry(ctx context.Context, near net.Conn, from string, to destination) {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	context.AfterFunc(ctx, func() { near.Close() })
	s := &stream{from, to.name, drop}
	n.mu.Lock()
	n.streams[s] = struct{}{}
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.streams, s)
	}()

	n.await(ctx, s, outward)
	far, err := new(net.Dialer).DialContext(ctx, to.network, to.address)
	if err != nil {
		n.await(ctx, s, back)
		return
	}
	context.AfterFunc(ctx, func() { far.Close() })
	var both sync.WaitGroup
	both.Go(func() { n.pump(ctx, s, outward, near, far) })
	both.Go(func() { n.pump(ctx, s, back, far, near) })
	both.Wait()
}

func (n *network) pump(ctx context.Context, s *stream, w way, from, to net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		size, err := from.Read(buffer)
		if n.springs(s, buffer[:size]) {
			pause(ctx, trapTime)
		}
		if n.await(ctx, s, w); ctx.Err() != nil {
			return
		}
		if err == nil {
			_, err = to.Write(buffer[:size])
		}
		if err != nil {
			_ = to.(interface{ CloseWrite() error }).CloseWrite()
			return
		}
	}
}
