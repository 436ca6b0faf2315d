package agent

import (
	"context"
	"io"
	"net/url"
	"sync"

	"github.com/ostler-fleet/ostler/internal/link"
)

// sendLeftovers answers a read that asks for the files which a run has left on the node, and then streams them.
func (a *agent) sendLeftovers(ctx context.Context, conn *link.AgentConn, server *transport, read link.Read) {
	pack := a.courier.Undelivered(read.Run)
	if pack == nil {
		pack = a.backend.Leftovers(read.Run, *read.Leftovers)
	}
	conn.Send(link.FromAgent{Output: &link.Output{ID: read.ID, Sending: pack != nil, NoLeftovers: pack == nil}})
	if pack == nil {
		return
	}
	from, to := io.Pipe()
	var packer sync.WaitGroup
	packer.Go(func() { to.CloseWithError(pack(ctx, to)) })
	err := server.putTree(ctx, link.LeftoversPath+url.PathEscape(read.Leftovers.Ticket), from)
	from.Close()
	packer.Wait()
	if err != nil {
		a.opts.Log.Warn("the files that a run left could not be sent", "run", read.Run, "error", err)
	}
}
