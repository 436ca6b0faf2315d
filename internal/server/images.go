package server

import (
	"context"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

// sweepImages removes the files that the server was sent, and that nothing needs any more.
func (t *term) sweepImages(ctx context.Context) {
	err := t.blobs.Remove(func() (sums []string, err error) {
		err = t.writer.Do(ctx, func(tx *control.Tx) error {
			sums, err = vm.Unneeded(tx, time.Now().Add(-vm.UploadGrace))
			return err
		})
		return sums, t.stillLeads(err)
	}, func(sums []string) error {
		return t.writer.Do(ctx, func(tx *control.Tx) error { tx.SQL.ForgetBlobs(sums); return nil })
	})
	if err != nil && ctx.Err() == nil {
		t.opts.Log.Warn("unused images could not be removed", "error", err)
	}
}
