package server

import (
	"context"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/lease"
	"github.com/ostler-fleet/ostler/internal/work/report"
	"github.com/ostler-fleet/ostler/internal/work/service"
	"github.com/ostler-fleet/ostler/internal/work/vm"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

const (
	// keepReplies is how long an idempotency key is remembered.
	keepReplies = 24 * time.Hour
	// pruneRows bounds one commit's deletions, so that work never waits long behind them.
	pruneRows = 1000
	// archiveGrace is how long an archive may wait for the commit that names it.
	archiveGrace = time.Hour
)

// keepTidy removes the history that has outlived its retention, until ctx ends.
func (t *term) keepTidy(ctx context.Context) {
	reconfigured, stop := t.writer.Watch(control.TopicSettings)
	defer stop()
	for {
		pause, expecting := time.Hour, false
		err := t.writer.Do(ctx, func(tx *control.Tx) error {
			more, err := prune(tx)
			expecting = tx.Expecting(tx.Now)
			// History may outstay its time by a tenth of it.
			if pause = min(max(tx.Site().KeepHistory/10, time.Second), time.Hour); more {
				pause = 0
			}
			return err
		})
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			t.opts.Log.Warn("old history could not be removed", "error", err)
			pause = time.Minute
		case pause > 0 && expecting:
			pause = time.Second // the sweep waits for the agents, which may show the records to be old
		case pause > 0:
			t.sweepArchives(ctx)
			t.sweepImages(ctx)
			t.sweepFiles(ctx)
		}
		select {
		case <-time.After(pause):
		case <-reconfigured:
		case <-ctx.Done():
			return
		}
	}
}

// sweepArchives removes the archives that no run names, unless the records may be old, and lack the runs.
func (t *term) sweepArchives(ctx context.Context) {
	inDoubt := true
	_ = t.writer.View(func(state *control.State) error { inDoubt = state.InDoubt(); return nil })
	if inDoubt {
		return
	}
	err := t.archives.Sweep(time.Now().Add(-archiveGrace), func() (sums []string, err error) {
		err = t.db.Read(ctx, func(r store.Reader) error {
			sums, err = store.Select(r, store.Column[string], `SELECT archive FROM runs WHERE archive <> ''`)
			return err
		})
		return sums, t.stillLeads(err)
	})
	if err != nil && ctx.Err() == nil {
		t.opts.Log.Warn("old archives could not be removed", "error", err)
	}
}

func prune(tx *control.Tx) (more bool, err error) {
	cutoff := tx.Now.Add(-tx.Site().KeepHistory)
	tx.SQL.DeleteSessions(tx.Now)
	tx.SQL.DeleteFailureCounts(cutoff)
	moreEvents := tx.SQL.DeleteEvents(cutoff, pruneRows) == pruneRows
	moreReplies := tx.SQL.DeleteReplies(tx.Now.Add(-keepReplies), pruneRows) == pruneRows
	moreLeases, moreOperations := lease.Prune(tx.SQL, cutoff, pruneRows), tx.PruneOperations(cutoff, pruneRows)
	moreServices, moreVMs := service.Prune(tx.SQL, cutoff, pruneRows), vm.Prune(tx.SQL, cutoff, pruneRows)
	morePods, moreReports := workload.Prune(tx.SQL, cutoff, pruneRows), report.Prune(tx.SQL, cutoff, pruneRows)
	moreJobs, err := job.Prune(tx.SQL, cutoff, pruneRows)
	return moreEvents || moreReplies || moreLeases || moreOperations || moreServices || moreVMs || morePods || moreReports || moreJobs, err
}
