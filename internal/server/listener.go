package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

const (
	tlsHandshakeRecord = 0x16 // the first byte of any TLS connection
	firstByteTimeout   = 10 * time.Second
)

// A listener speaks TLS to everyone, and plain HTTP too to peers on loopback.
type listener struct {
	net.Listener
	config   *tls.Config
	accepted chan accepted
	ctx      context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
}

type accepted struct {
	conn net.Conn
	err  error
}

func newListener(tcp net.Listener, config *tls.Config) net.Listener {
	l := &listener{Listener: tcp, config: config, accepted: make(chan accepted)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.tasks.Go(func() {
		for l.ctx.Err() == nil {
			conn, err := tcp.Accept()
			if err != nil {
				l.offer(accepted{err: err})
				continue
			}
			// A peer that says nothing must not hold up the next.
			l.tasks.Go(func() { l.greet(conn) })
		}
	})
	return l
}

func (l *listener) greet(conn net.Conn) {
	stop := context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	defer stop()
	if !mayBePlain(conn.RemoteAddr()) {
		l.offer(accepted{conn: tls.Server(conn, l.config)})
		return
	}
	peeked := peekedConn{conn, bufio.NewReaderSize(conn, 16)}
	_ = conn.SetReadDeadline(time.Now().Add(firstByteTimeout))
	first, err := peeked.r.Peek(1)
	_ = conn.SetReadDeadline(time.Time{})
	switch {
	case err != nil:
		_ = conn.Close()
	case first[0] == tlsHandshakeRecord:
		l.offer(accepted{conn: tls.Server(peeked, l.config)})
	default:
		l.offer(accepted{conn: peeked})
	}
}

func mayBePlain(peer net.Addr) bool {
	tcp, ok := peer.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

func (l *listener) offer(a accepted) {
	select {
	case l.accepted <- a:
	case <-l.ctx.Done():
		if a.conn != nil {
			_ = a.conn.Close()
		}
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.accepted:
		return a.conn, a.err
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	err := l.Listener.Close()
	l.tasks.Wait()
	return err
}

// A peekedConn gives back what was read to tell its protocol.
type peekedConn struct {
	net.Conn
	r *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.r.Read(p) }

// CloseWrite lets the refusal of a large request reach a client that is still sending it.
func (c peekedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
