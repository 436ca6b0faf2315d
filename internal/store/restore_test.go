package store_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/backup"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

func restore(t *testing.T, location string, file []byte) error {
	r, err := backup.Open("the backup", bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	return store.Restore(t.Context(), location, r, time.Now())
}

func head(t *testing.T, db *store.DB) (h store.Head) {
	if err := db.Read(t.Context(), func(r store.Reader) (err error) { h, err = store.ReadHead(r); return err }); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestABackupOfEitherDatabaseRestoresIntoEither(t *testing.T) {
	each(t, func(t *testing.T, from *store.DB) {
		node := fleet.Node{Name: "n1", Agent: "a", Joined: noon, Holds: []fleet.Hold{{ID: "h", Reason: "it's; broken", At: noon}}}
		commit(t, from, func(tx *store.Tx) {
			tx.PutAgent(store.Agent{ID: "a"})
			tx.PutNode(node)
			tx.AddHold("n1", node.Holds[0])
			tx.SetSetting("bytes", []byte{0, 255})
			tx.SetSetting("empty", nil)
			tx.AddRun(&fleet.Run{ID: "r", State: fleet.Running}, fleet.Stamp{})
			tx.AddEvidence("r", fleet.Evidence{})
			tx.AddEvent(fleet.Event{Seq: 1, Stamp: head(t, from).Stamp})
		})
		var file bytes.Buffer
		if err := from.Dump(t.Context(), &file, backup.Header{}); err != nil {
			t.Fatal(err)
		}
		storetest.Each(t, func(t *testing.T, location string) {
			if err := restore(t, location, file.Bytes()); err != nil {
				t.Fatal(err)
			}
			if err := restore(t, location, file.Bytes()); err == nil || !strings.Contains(err.Error(), "not empty") {
				t.Errorf("a second restore: %v", err)
			}
			db := storetest.Open(t, location)
			expect(t, db, []fleet.Node{node}, store.Nodes)
			expect(t, db, []byte{0, 255}, func(r store.Reader) ([]byte, error) { return store.Setting(r, "bytes") })
			was, now := head(t, from).Stamp, head(t, db).Stamp
			if now.Site != was.Site || now.Epoch == was.Epoch {
				t.Errorf("the stamp was %+v, and is %+v", was, now)
			}
			// A cursor of an old event must still lead to the next page.
			expect(t, db, now.Epoch, func(r store.Reader) (string, error) {
				events, err := store.Events(r, store.EventFilter{Limit: 1})
				return events[0].Stamp.Epoch, err
			})
		})
	})
}

// firstRelease returns a backup with the first tables, and a hold on the given node.
func firstRelease(t *testing.T, schema int64, held string) []byte {
	var file bytes.Buffer
	w, err := backup.NewWriter(&file, backup.Header{Schema: schema})
	add := func(table, columns string, values ...any) {
		err = errors.Join(err, w.Table(backup.Table{Name: table, Columns: strings.Fields(columns)}), w.Row(values))
	}
	add("site", "single id epoch term last_commit last_event", int64(1), "s", "e", int64(1), int64(7), int64(0))
	add("terms", "id epoch term after_commit", "t", "e", int64(1), int64(0))
	add("nodes", "name agent resource_class facts joined_at", "n1", nil, nil, "{}", int64(0))
	add("holds", "id node owner placed_by reason placed_at", "h", held, "", "", "", int64(0))
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAnOlderBackupIsMigratedAndABadOneLeavesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		if err := restore(t, location, firstRelease(t, 9999, "n1")); err == nil || !strings.Contains(err.Error(), "knows only up to") {
			t.Errorf("a newer release's: %v", err)
		}
		if err := restore(t, location, firstRelease(t, 1, "no such node")); err == nil {
			t.Error("a hold on no node was restored")
		}
		if err := restore(t, location, firstRelease(t, 1, "n1")); err != nil {
			t.Fatal(err)
		}
		expect(t, storetest.Open(t, location), []fleet.Node{{Name: "n1", Holds: []fleet.Hold{{ID: "h"}}}}, store.Nodes)
	})
}

func TestOnlyALaterEpochShowsADatabaseToBeOld(t *testing.T) {
	each(t, func(t *testing.T, db *store.DB) {
		first := head(t, db).Stamp
		begin := func(at time.Time) fleet.Stamp {
			tx := db.Begin()
			defer tx.Rollback()
			return tx.BeginEpoch(first, at)
		}
		earlier, later, lost := begin(noon.Add(-time.Hour)), begin(noon.Add(time.Hour)), first
		lost.Commit += 10
		lacks := func(want ...bool) {
			t.Helper()
			expect(t, db, want, func(r store.Reader) (got []bool, err error) {
				for _, seen := range []fleet.Stamp{lost, earlier, later} {
					behind, failure := store.Lacks(r, seen)
					got, err = append(got, behind), errors.Join(err, failure)
				}
				return got, err
			})
		}
		lacks(true, true, true)
		commit(t, db, func(tx *store.Tx) { tx.BeginEpoch(first, noon) })
		lacks(false, false, true)
	})
}
