package virt

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/ostler-fleet/ostler/internal/blob"
)

// A Transport stands in for the server between Hosts in one process. They all share one.
type Transport struct {
	// Admit, if set, is asked before the file of an Export is stored.
	Admit func(call, sum string) error
	// Allow, if set, is asked before a file is handed out.
	Allow func(call, sum string) error

	blobs   *blob.Folder
	mu      sync.Mutex
	streams map[[2]string]chan net.Conn
}

// NewTransport returns a hypervisor.Transport that keeps its files in a folder.
func NewTransport(blobs *blob.Folder) *Transport {
	return &Transport{blobs: blobs, streams: make(map[[2]string]chan net.Conn)}
}

// Get opens a file.
func (t *Transport) Get(_ context.Context, call, sum string) (io.ReadCloser, error) {
	if t.Allow != nil {
		if err := t.Allow(call, sum); err != nil {
			return nil, err
		}
	}
	if !t.blobs.Has(sum) {
		return nil, fmt.Errorf("the server does not have the file %s", sum)
	}
	return os.Open(t.blobs.Path(sum))
}

// Put stores a file.
func (t *Transport) Put(_ context.Context, call string, file io.Reader) (string, error) {
	return t.blobs.Put(file, func(sum string) error {
		if t.Admit == nil {
			return nil
		}
		return t.Admit(call, sum)
	})
}

func (t *Transport) meeting(operation, stream string) chan net.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := [2]string{operation, stream}
	if t.streams[key] == nil {
		t.streams[key] = make(chan net.Conn)
	}
	return t.streams[key]
}

// Dial waits for Accept.
func (t *Transport) Dial(ctx context.Context, operation, stream string) (io.ReadWriteCloser, error) {
	near, far := net.Pipe()
	select {
	case t.meeting(operation, stream) <- far:
		context.AfterFunc(ctx, func() { _ = near.Close() })
		return near, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Accept waits for Dial.
func (t *Transport) Accept(ctx context.Context, operation, stream string) (io.ReadWriteCloser, error) {
	select {
	case conn := <-t.meeting(operation, stream):
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
