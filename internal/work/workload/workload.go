// Package workload is the kind of work that ostler only watches: the pods that
// others run on a guarded cluster. What a guard sees of each becomes a run that
// has ended, and so is classified and weighed as any is.
package workload

import (
	"hash/fnv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Kind is the name of this kind of work.
const Kind = fleet.SightedKind

// watched is this kind's control.Kind. Nothing of it is live.
type watched struct{}

// Load is this kind's control.Loader.
func Load(store.Reader, *control.State) (control.Kind, error) { return watched{}, nil }

// Workload implements control.Weighed. A namespace stands for an owner.
func (watched) Workload(run *fleet.Run) (fleet.Workload, time.Time) {
	namespace, name, _ := strings.Cut(run.Work, "/")
	return fleet.Workload{Owner: run.Agent + "/" + namespace, Name: name}, time.Time{}
}

// Record takes a guard's sightings, each only once, and acknowledges them.
func Record(tx *control.Tx, agent string, sightings []fleet.Sighting) error {
	a, err := tx.Agent(agent)
	if err != nil || a.Own().Facts.Role != fleet.Guard {
		return err
	}
	for _, s := range sightings {
		tx.Acknowledge(a, s.ID)
		n := a.Own().Member(s.Member)
		if _, known, err := store.Run(tx.SQL, s.ID); err != nil {
			return err
		} else if known || n == nil || !strings.Contains(s.Workload, "/") { // no job's id has one
			continue
		}
		// The server's clock is the only one that all nodes share, so only the length is the pod's own.
		// Kubernetes counts whole seconds, and the ledger takes a run of no length for one whose start is unknown.
		run := &fleet.Run{ID: s.ID, Kind: Kind, Work: s.Workload, Task: taskOf(s.Pod), Pod: s.Pod, Assigned: tx.Now.Add(-time.Microsecond)}
		if o := s.Outcome; !o.Started.IsZero() && o.Ended.After(o.Started) {
			run.Assigned = tx.Now.Add(-min(o.Ended.Sub(o.Started), longest))
		}
		last, _, err := store.First(tx.SQL, store.Column[int], `SELECT COALESCE(MAX(attempt), 0) FROM runs WHERE work = $1 AND task = $2`, run.Work, run.Task)
		if err != nil {
			return err
		}
		run.Attempt = last + 1
		tx.Conclude(run, n, s.Outcome)
	}
	return nil
}

// longest keeps a container that fails after months from being pruned as soon as it is recorded.
const longest = time.Hour

// taskOf makes all that is seen of one pod attempts at one task, which the ledger does not take for independent evidence.
func taskOf(pod string) int {
	h := fnv.New32a()
	_, _ = h.Write([]byte(pod))
	return int(h.Sum32() >> 1)
}

// Prune removes up to limit of the sightings from before a time, and reports whether there may be more.
func Prune(tx *store.Tx, before time.Time, limit int) bool {
	return tx.Exec(`DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE kind = 'pod' AND assigned_at < $1 LIMIT $2)`, before.Add(-longest), limit) == int64(limit)
}
