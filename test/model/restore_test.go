package model

import (
	"bytes"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/backup"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

func (w *world) backUp() []byte {
	var file bytes.Buffer
	if err := w.db.Dump(w.t.Context(), &file, backup.Header{}); err != nil {
		w.t.Fatal(err)
	}
	return file.Bytes()
}

// restore starts a server from a backup. No agent has a link to it.
func (w *world) restore(file []byte) {
	_ = w.stop()
	location := storetest.SQLite(w.t)
	r, err := backup.Open("the backup", bytes.NewReader(file), int64(len(file)))
	if err == nil {
		err = store.Restore(w.t.Context(), location, r, time.Now())
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.db = storetest.Open(w.t, location)
	w.start()
	w.t.Cleanup(func() { _ = w.stop() })
	for _, a := range w.agents {
		a.link = nil
	}
}

func (w *world) doubts() (doubts []fleet.Doubt) {
	w.do(func(tx *control.Tx) error { doubts = tx.Doubts(); return nil })
	return doubts
}

func TestARestoreAtAnyMomentStartsNothingOld(t *testing.T) {
	simulate(t, 6, 3, func(w *world) {
		w.fails = func(attempt) bool { return w.random.IntN(5) == 0 }
		var ids []string
		for range 3 {
			ids = append(ids, w.submitAsIs(job.Spec{Command: []string{"work"}, Array: 6}))
		}
		w.runFor(time.Duration(w.random.IntN(600)) * time.Millisecond)
		file := w.backUp()
		w.runFor(time.Duration(w.random.IntN(600)) * time.Millisecond)
		w.restore(file)
		before := len(w.starts)

		// One node stays silent for far longer than the grace period.
		late := w.agents[w.random.IntN(len(w.agents))]
		for _, a := range w.agents {
			if a != late {
				a.connect()
			}
		}
		w.runFor(time.Hour)
		for _, e := range w.events("run.failed") {
			if e.Subcategory == string(fleet.LeaseExpired) {
				w.t.Errorf("a silent node's run was given up: %+v", e)
			}
		}
		late.connect()
		w.restart()
		w.runFor(time.Hour)
		if len(w.starts) != before {
			w.t.Fatalf("%d runs were started on the strength of old records", len(w.starts)-before)
		}

		w.fails = holes()
		for _, d := range w.doubts() {
			w.do(func(tx *control.Tx) error {
				_, err := tx.Decide(admin, d.Kind, d.ID, d.Choices[w.seed%2])
				return err
			})
		}
		w.do(func(tx *control.Tx) error { return tx.FinishRestore(admin.Name, false) })
		w.jobs = ids
		w.finish()
		for run, starts := range w.starts {
			if starts > 1 {
				w.t.Errorf("run %s started %d times", run, starts)
			}
		}
	})
}
