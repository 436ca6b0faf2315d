package server

import (
	"context"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/store"
)

// inputGrace is how long an input waits for a job that names it, unless history itself is shorter.
const inputGrace = 24 * time.Hour

// sweepFiles removes the inputs and outputs of the jobs that are no longer on record.
func (t *term) sweepFiles(ctx context.Context) {
	forgotten, err := t.forgetFiles(ctx)
	if forgotten && err == nil {
		err = t.files.Remove(func() (unneeded []string, err error) {
			if unneeded, err = t.files.List(); len(unneeded) == 0 {
				return nil, err
			}
			err = t.db.Read(ctx, func(r store.Reader) error {
				needed, err := store.NeededFiles(r)
				slices.Sort(needed)
				unneeded = slices.DeleteFunc(unneeded, func(sum string) bool { _, found := slices.BinarySearch(needed, sum); return found })
				return err
			})
			return unneeded, t.stillLeads(err)
		}, func([]string) error { return nil })
	}
	if err != nil && ctx.Err() == nil {
		t.opts.Log.Warn("old jobs' files could not be removed", "error", err)
	}
}

// forgetFiles takes them off the record first, so that no new job can name one. It does nothing while the records may be old.
func (t *term) forgetFiles(ctx context.Context) (forgotten bool, err error) {
	var history time.Duration
	_ = t.writer.View(func(state *control.State) error { history = state.Site().KeepHistory; return nil })
	for more := true; more && err == nil; {
		var runs []string
		if err := t.db.Read(ctx, func(r store.Reader) (err error) {
			runs, err = store.OrphanedOutputs(r, time.Now().Add(-min(archiveGrace, history)), pruneRows)
			return err
		}); err != nil {
			return false, err
		}
		err = t.writer.Do(ctx, func(tx *control.Tx) error {
			if forgotten = !tx.InDoubt() && !tx.Expecting(tx.Now); forgotten {
				tx.SQL.ForgetFiles(runs, tx.Now.Add(-min(inputGrace, history)))
			}
			return nil
		})
		more = forgotten && len(runs) == pruneRows
	}
	return forgotten, err
}
