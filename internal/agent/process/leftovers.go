package process

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/leftovers"
	"github.com/ostler-fleet/ostler/internal/link"
)

// Leftovers implements agent.Backend.
func (b *Backend) Leftovers(run string, request link.LeftoversRequest) func(context.Context, io.Writer) error {
	if !keeper.ValidRun(run) {
		return nil
	}
	list, err := leftovers.ListsBeside(b.site.host.Output).Read(run)
	listed := err == nil
	if !listed && !request.Unlisted {
		return nil
	}
	for _, root := range b.site.scratchRoots {
		scratch := filepath.Join(root, run)
		if _, err := os.Stat(scratch); err != nil {
			continue
		}
		return func(ctx context.Context, to io.Writer) error {
			if !listed {
				list = keeper.ListLostRun(scratch, b.site.host.Account, request.HadInput)
			}
			return list.Pack(ctx, to, scratch, request.WithSent || request.Unlisted)
		}
	}
	return nil
}
