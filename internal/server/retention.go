package server

import (
	"context"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

const (
	// keepReplies is how long an idempotency key is remembered.
	keepReplies = 24 * time.Hour
	// pruneRows bounds one commit's deletions, so that work never waits long behind them.
	pruneRows = 1000
)

// keepTidy removes the history that has outlived its retention, until ctx ends.
func (s *Server) keepTidy(ctx context.Context) {
	reconfigured, stop := s.writer.Watch(control.TopicSettings)
	defer stop()
	for {
		pause := time.Hour
		err := s.writer.Do(ctx, func(tx *control.Tx) error {
			more, err := prune(tx)
			// History may outstay its time by a tenth of it.
			if pause = min(max(tx.Site().KeepHistory/10, time.Second), time.Hour); more {
				pause = 0
			}
			return err
		})
		if ctx.Err() != nil {
			return
		} else if err != nil {
			s.opts.Log.Warn("old history could not be removed", "error", err)
			pause = time.Minute
		}
		select {
		case <-time.After(pause):
		case <-reconfigured:
		case <-ctx.Done():
			return
		}
	}
}

func prune(tx *control.Tx) (more bool, err error) {
	cutoff := tx.Now.Add(-tx.Site().KeepHistory)
	moreEvents := tx.SQL.DeleteEvents(cutoff, pruneRows) == pruneRows
	moreReplies := tx.SQL.DeleteReplies(tx.Now.Add(-keepReplies), pruneRows) == pruneRows
	moreJobs, err := job.Prune(tx.SQL, cutoff, pruneRows)
	return moreEvents || moreReplies || moreJobs, err
}
