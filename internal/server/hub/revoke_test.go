package hub

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

func TestTransfersEndWithTheirCertificate(t *testing.T) {
	const size = 32 << 20 // more than sockets hold
	d := newDepot(t)
	_, own := d.enrol("n1")
	_, other := d.enrol("n2")
	sum := must(d.Blobs.Put(bytes.NewReader(make([]byte, size)), func(string) error { return nil }))
	_, fetch := d.ask(fleet.Call{Verb: fleet.Import, Sum: sum}, "n1")
	_, export := d.ask(fleet.Call{Verb: fleet.Export}, "n1")
	op, _ := d.ask(fleet.Call{}, "n2", "n1")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	download := must(own.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, d.url+link.FilePath+fetch+"/"+sum, nil)))) //nolint:bodyclose // it is, on the next line
	defer download.Body.Close()

	body, upload := io.Pipe()
	defer upload.Close()
	go func() {
		if resp, err := own.Do(must(http.NewRequestWithContext(ctx, http.MethodPut, d.url+link.FilePath+export, body))); err == nil {
			resp.Body.Close()
		}
	}()
	must(upload.Write(make([]byte, size)))

	open := func(client *http.Client, end link.End) io.ReadWriteCloser {
		ws, _, err := websocket.Dial(ctx, d.url+link.TunnelRoute(op.ID, "s", end), &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
		return link.Stream(ctx, must(ws, err))
	}
	accepted := make(chan io.ReadWriteCloser)
	go func() { accepted <- open(own, link.Accepting) }()
	dialling, accepting := open(other, link.Dialling), <-accepted
	defer dialling.Close()
	defer accepting.Close()

	d.commit(func(tx *control.Tx) { must(tx.RevokeNode("n1", "admin")) })
	if _, err := accepting.Read(make([]byte, 1)); err == nil || ctx.Err() != nil {
		t.Errorf("the tunnel stayed open: %v", err)
	}
	if _, err := upload.Write(make([]byte, size)); err == nil {
		t.Error("the upload went on")
	}
	if n, err := io.Copy(io.Discard, download.Body); n == size || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the download went on for %d bytes: %v", n, err)
	}
}
