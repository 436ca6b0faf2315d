package link

import (
	"context"
	"io"
	"net/url"
	"sync"

	"github.com/coder/websocket"
)

// The routes beneath Path, by which agents move files and migrations. They need an agent's certificate, as a link does.
const (
	// FilePath is followed by a call's id: to PUT the file that it exports, or with a checksum to GET one that it names.
	FilePath = Path + "/files/"
	// InputPath and OutputsPath are followed by a run's id: to GET its input, and to PUT what it has kept.
	InputPath   = Path + "/inputs/"
	OutputsPath = Path + "/outputs/"
	// LeftoversPath is followed by the ticket of a Read, to PUT the files that it asks for.
	LeftoversPath = Path + "/leftovers/"
	// TunnelPath is followed by an operation's id, a stream's name and an End. It becomes a WebSocket once the other end has come.
	TunnelPath = Path + "/tunnels/"
)

// An End is one of the two of a stream.
type End string

// The ends.
const (
	Dialling  End = "dial"
	Accepting End = "accept"
)

// TunnelRoute returns the path of one end of a stream.
func TunnelRoute(operation, stream string, end End) string {
	return TunnelPath + url.PathEscape(operation) + "/" + url.PathEscape(stream) + "/" + string(end)
}

// Stored answers the PUT of a file.
type Stored struct {
	Sum string `json:"sum"`
}

// Stream returns a WebSocket as a stream of bytes, which lasts no longer than ctx.
func Stream(ctx context.Context, ws *websocket.Conn) io.ReadWriteCloser {
	return websocket.NetConn(ctx, ws, websocket.MessageBinary)
}

// Splice copies between two streams until either ends, or ctx does, and closes both.
// What one sent before it ended still reaches the other.
func Splice(ctx context.Context, a, b io.ReadWriteCloser) {
	defer context.AfterFunc(ctx, func() { _ = a.Close() })()
	defer context.AfterFunc(ctx, func() { _ = b.Close() })()
	var copying sync.WaitGroup
	for _, way := range [][2]io.ReadWriteCloser{{a, b}, {b, a}} {
		copying.Go(func() {
			_, _ = io.Copy(way[0], way[1]) // the ends have their own ways to tell that a stream was cut short
			_ = way[0].Close()
		})
	}
	copying.Wait()
}
