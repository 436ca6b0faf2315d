package process

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/leftovers"
)

// Leftovers implements agent.Backend.
func (b *Backend) Leftovers(run string, withSent bool) func(context.Context, io.Writer) error {
	if !keeper.ValidRun(run) {
		return nil
	}
	list, err := leftovers.ListsBeside(b.site.host.Output).Read(run)
	if err != nil {
		return nil
	}
	for _, root := range b.site.scratchRoots {
		scratch := filepath.Join(root, run)
		if _, err := os.Stat(scratch); err == nil {
			return func(ctx context.Context, to io.Writer) error { return list.Pack(ctx, to, scratch, withSent) }
		}
	}
	return nil
}
