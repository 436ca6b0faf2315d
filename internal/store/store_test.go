package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 1000, time.UTC)

func each(t *testing.T, test func(t *testing.T, db *store.DB)) {
	storetest.Each(t, func(t *testing.T, location string) {
		db := storetest.Open(t, location)
		if _, err := db.TakeTerm(); err != nil {
			t.Fatal(err)
		}
		test(t, db)
	})
}

func commit(t *testing.T, db *store.DB, write func(*store.Tx)) {
	t.Helper()
	tx := db.Begin()
	write(tx)
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, db *store.DB, want T, read func(store.Reader) (T, error)) {
	t.Helper()
	if err := db.Read(t.Context(), func(r store.Reader) error {
		got, err := read(r)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestANewTermFencesTheOld(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		old, next := storetest.Open(t, location), storetest.Open(t, location)
		first, err1 := old.TakeTerm()
		second, err2 := next.TakeTerm()
		if err1 != nil || err2 != nil || !first.Before(second) {
			t.Fatalf("terms %+v and %+v: %v, %v", first, second, err1, err2)
		}
		tx := old.Begin()
		tx.SetSetting("a", []byte("stale"))
		if err := tx.CommitAs(store.Head{Stamp: first}); !errors.Is(err, store.ErrDeposed) {
			t.Errorf("the old term's commit: %v", err)
		}
		second.Commit++
		head := store.Head{Stamp: second, LastEvent: 7}
		if err := next.Begin().CommitAs(head); err != nil {
			t.Fatal(err)
		}
		expect(t, next, head, store.ReadHead)
		expect(t, next, nil, func(r store.Reader) ([]byte, error) { return store.Setting(r, "a") })
	})
}

func TestAnOlderCopyNeverCatchesUp(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		db := storetest.Open(t, location)
		term := func(commits int64) fleet.Stamp {
			stamp, err := db.TakeTerm()
			for range commits {
				stamp.Commit++
				if err := errors.Join(err, db.Begin().CommitAs(store.Head{Stamp: stamp})); err != nil {
					t.Fatal(err)
				}
			}
			return stamp
		}
		first, second := term(5), term(20)
		afterTheCopy, twin, otherEpoch := first, second, second
		afterTheCopy.Commit++
		twin.TermID = "the original's next term"
		otherEpoch.Epoch, otherEpoch.TermID = "old", "old"
		for stamp, want := range map[fleet.Stamp]bool{{}: false, first: false, second: false, otherEpoch: false, afterTheCopy: true, twin: true} {
			expect(t, db, want, func(r store.Reader) (bool, error) { return store.Lacks(r, stamp) })
		}
	})
}

func TestAFailedWriteSpoilsOnlyItsTransaction(t *testing.T) {
	each(t, func(t *testing.T, db *store.DB) {
		tx := db.Begin()
		tx.SetSetting("a", []byte("lost"))
		tx.AddHold("no such node", fleet.Hold{ID: "h"})
		tx.SetSetting("b", []byte("lost"))
		if err := tx.Commit(); err == nil {
			t.Error("a hold on no node was committed")
		}
		commit(t, db, func(tx *store.Tx) { tx.SetSetting("c", nil) })
		expect(t, db, []string{"c"}, func(r store.Reader) ([]string, error) {
			return store.Select(r, store.Column[string], `SELECT name FROM settings`)
		})
	})
}

func TestAReaderKeepsItsSnapshot(t *testing.T) {
	each(t, func(t *testing.T, db *store.DB) {
		commit(t, db, func(tx *store.Tx) { tx.SetSetting("a", []byte("old")) })
		expect(t, db, []byte("old"), func(r store.Reader) ([]byte, error) {
			_, _ = store.Setting(r, "a")
			commit(t, db, func(tx *store.Tx) { tx.SetSetting("a", []byte("new")) })
			return store.Setting(r, "a")
		})
	})
}

func TestNodes(t *testing.T) {
	each(t, func(t *testing.T, db *store.DB) {
		agent := store.Agent{ID: "a", Name: "n1", KeyHash: "k", Boot: "b"}
		hold := fleet.Hold{ID: "h", Owner: fleet.HeldByPerson, By: "admin", Reason: "it's; broken", At: noon}
		node := fleet.Node{Name: "n1", Agent: "a", Facts: fleet.Facts{Slots: 2}, Holds: []fleet.Hold{hold}, Joined: noon}
		commit(t, db, func(tx *store.Tx) {
			tx.PutAgent(agent)
			tx.PutNode(fleet.Node{Name: "n1", Agent: "a", Joined: noon})
			tx.PutNode(node)
			tx.AddHold("n1", hold)
		})
		expect(t, db, []store.Agent{agent}, store.Agents)
		expect(t, db, []fleet.Node{node}, store.Nodes)
		commit(t, db, func(tx *store.Tx) { tx.DeleteNode("n1"); tx.DeleteAgent("a") })
		expect(t, db, []fleet.Node{}, store.Nodes)
	})
}

func TestRunsKeepWhateverAJobWrote(t *testing.T) {
	each(t, func(t *testing.T, db *store.DB) {
		open := fleet.Run{ID: "0001", Kind: "job", Work: "1e5", Task: 1, Attempt: 1, Request: fleet.Resources{Memory: fleet.TiB}, State: fleet.Running, Assigned: noon}
		failed := open
		failed.ID, failed.Task = "0002", 0
		evidence := fleet.Evidence{Containers: []fleet.Container{{Name: "main", ExitCode: -1, Message: "a\x00b"}}, Output: []byte("12\x00\xff")}
		commit(t, db, func(tx *store.Tx) {
			tx.AddRun(&open, fleet.Stamp{})
			tx.AddRun(&failed, fleet.Stamp{})
			failed.State, failed.Reported, failed.ExitCode, failed.Ended, failed.Message = fleet.Failed, true, new(-1), noon, "a\x00b\xff"
			failed.Label = fleet.Label{Category: "c", Action: fleet.Delete, Blame: fleet.BlameJob}
			tx.UpdateRun(&failed)
			tx.AddEvidence(failed.ID, evidence)
		})
		failed.Message = "a\uFFFDb\uFFFD"
		runs := func(f store.RunFilter) func(store.Reader) ([]fleet.Run, error) {
			f.Work, f.Limit = "1e5", 10
			return func(r store.Reader) ([]fleet.Run, error) { return store.Runs(r, f) }
		}
		expect(t, db, []fleet.Run{open}, store.OpenRuns)
		expect(t, db, []fleet.Run{failed, open}, runs(store.RunFilter{}))
		expect(t, db, []fleet.Run{open}, runs(store.RunFilter{AfterAttempt: 1}))
		expect(t, db, []fleet.Run{failed}, runs(store.RunFilter{State: fleet.Failed, Task: new(0)}))
		readEvidence := func(r store.Reader) (fleet.Evidence, error) { e, _, err := store.Evidence(r, failed.ID); return e, err }
		expect(t, db, evidence, readEvidence)
		commit(t, db, func(tx *store.Tx) { tx.DeleteRuns("1e5", 10) })
		expect(t, db, fleet.Evidence{}, readEvidence)
	})
}

func TestEvents(t *testing.T) {
	each(t, func(t *testing.T, db *store.DB) {
		commit(t, db, func(tx *store.Tx) {
			for i, node := range []string{"a", "b", "a", "a"} {
				tx.AddEvent(fleet.Event{Seq: int64(i + 1), Node: node, At: noon.Add(time.Duration(i) * time.Hour)})
			}
		})
		seqs := func(f store.EventFilter) func(store.Reader) ([]int64, error) {
			return func(r store.Reader) (seqs []int64, err error) {
				events, err := store.Events(r, f)
				for _, e := range events {
					seqs = append(seqs, e.Seq)
				}
				return seqs, err
			}
		}
		expect(t, db, []int64{1, 3}, seqs(store.EventFilter{Node: "a", Limit: 2}))
		expect(t, db, []int64{3, 4}, seqs(store.EventFilter{Node: "a", Limit: 2, Newest: true}))
		expect(t, db, []int64{4}, seqs(store.EventFilter{After: 3, Limit: 2}))
		commit(t, db, func(tx *store.Tx) { tx.DeleteEvents(noon.Add(90*time.Minute), 10) })
		expect(t, db, []int64{3, 4}, seqs(store.EventFilter{Limit: 10}))
	})
}

func TestTokensAndReplies(t *testing.T) {
	each(t, func(t *testing.T, db *store.DB) {
		token := fleet.Token{ID: "t", User: fleet.User{Name: "ci", Role: fleet.RoleUser}, Created: noon}
		reply := store.Reply{Request: "r", Body: []byte("42")}
		commit(t, db, func(tx *store.Tx) {
			tx.AddUser("ci", noon)
			tx.AddUser("ci", noon)
			tx.AddToken(token, "hash")
			tx.AddReply("ci", "old", reply, noon)
			tx.AddReply("ci", "new", reply, noon.Add(time.Hour))
			tx.DeleteReplies(noon.Add(time.Minute), 10)
		})
		expect(t, db, token, func(r store.Reader) (fleet.Token, error) { t, _, err := store.TokenByHash(r, "hash"); return t, err })
		for key, want := range map[string]store.Reply{"old": {}, "new": reply} {
			expect(t, db, want, func(r store.Reader) (store.Reply, error) { p, _, err := store.ReplyByKey(r, "ci", key); return p, err })
		}
		commit(t, db, func(tx *store.Tx) { tx.DeleteToken("t") })
		expect(t, db, []fleet.Token{}, store.Tokens)
	})
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		commit(t, storetest.Open(t, location), func(tx *store.Tx) { tx.Exec(`INSERT INTO migrations (version_id, is_applied) VALUES (9999, true)`) })
		if _, err := store.Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), "has format 9999") {
			t.Errorf("Open() = %v", err)
		}
	})
}

func TestSQLiteIsDurableAtAnyPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b?c#d%20.db")
	db := storetest.Open(t, path)
	if _, err := os.Stat(path + "-wal"); err != nil {
		t.Error(err)
	}
	commit(t, db, func(tx *store.Tx) {
		const full = 2
		if level, _, err := store.First(tx, store.Column[int], `PRAGMA synchronous`); level != full || err != nil {
			t.Errorf("synchronous = %d, %v", level, err)
		}
	})
}
