package process

import (
	"context"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/link"
)

// Read returns a run's output from an offset on. If a live run has printed
// nothing new, it waits up to r.Wait for it to print or end.
func (b *Backend) Read(ctx context.Context, r link.Read) link.Output {
	if !keeper.ValidRun(r.Run) {
		return link.Output{ID: r.ID, Next: r.Offset, Done: true, Gone: true}
	}
	ctx, cancel := context.WithTimeout(ctx, r.Wait)
	defer cancel()
	for {
		// Asked first, since only then does an ended run have all its output on disk.
		known, live := b.status(r.Run)
		out, err := output.Read(filepath.Join(b.site.host.Output, r.Run), r.Offset)
		out.ID, out.Done, out.Gone = r.ID, out.Done && !live, out.Gone && !known
		if err != nil {
			out.Error = err.Error()
		}
		if !live || err != nil || len(out.Pieces) > 0 || ctx.Err() != nil {
			return out
		}
		select {
		case <-b.await(r.Run, r.Offset):
		case <-ctx.Done():
			return out
		case <-b.ended.Done():
			return out
		}
	}
}

func (b *Backend) status(run string) (known, live bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.holder(run)
	return m != nil, m.runs(run)
}

// await returns a channel that is closed when a run has output beyond an offset, or has ended.
func (b *Backend) await(run string, offset int64) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.awaited[run] == nil {
		b.awaited[run] = make(chan struct{})
	}
	changed := b.awaited[run]
	if m := b.holder(run); m.runs(run) {
		m.send(keeper.Orders{Await: &keeper.Await{Run: run, Offset: max(offset, 0)}})
	} else {
		b.wake(run)
	}
	return changed
}

func (b *Backend) wake(run string) {
	if changed := b.awaited[run]; changed != nil {
		close(changed)
		delete(b.awaited, run)
	}
}
