package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/service"
)

func TestHoldsOfTenantsAndEnrolmentAreCounted(t *testing.T) {
	node := new(control.Node)
	node.Holds = []fleet.Hold{{Owner: fleet.HeldByTenant}, {Owner: fleet.HeldByEnrolment}}
	var r readings
	r.takeClass(&control.Class{Nodes: []*control.Node{node}})
	total := 0.0
	for _, reading := range r {
		if reading.desc == holds {
			total += reading.value
		}
	}
	if total != 2 {
		t.Errorf("ostler_holds sums to %v, for a node with 2", total)
	}
}

// BenchmarkScrape measures how long a scrape holds the writer up, with 5,000 nodes of which 500 are held, and 5,000 waiting jobs.
func BenchmarkScrape(b *testing.B) {
	w, err := control.Open(storetest.Open(b, storetest.SQLite(b)), map[string]control.Loader{job.Kind: job.Load, service.Kind: service.Load}, slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(ctx) })
	defer running.Wait()
	defer stop()
	err = w.Do(ctx, func(tx *control.Tx) (err error) {
		tx.SQL.AddUser("ann", tx.Now)
		for i := 0; i < 5000 && err == nil; i++ {
			n, _ := tx.Describe(fmt.Sprint("n", i), fmt.Sprint("class", i%7), fleet.Inventory{}, "ann")
			if _, err = job.Submit(tx, "ann", job.Spec{Array: 1, Queue: job.DefaultQueue}); err == nil && i%10 == 0 {
				_, err = tx.MarkDown(n.Name, "ann", "broken", false)
			}
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		var r readings
		_ = w.View(func(s *control.State) error { r.take(s, time.Now()); return nil })
	}
}
