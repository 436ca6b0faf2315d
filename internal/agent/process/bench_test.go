package process

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// BenchmarkTrue keeps two slots busy with /bin/true, beside xargs doing the same.
func BenchmarkTrue(b *testing.B) {
	const slots = 2
	r := newRig(b)
	id := currentOf(r.open())
	r.answer()
	r.unwatch()
	news := make(chan link.FromAgent, slots+1)
	ctx, cancel := context.WithCancel(b.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() { _ = r.Watch(ctx, func(m link.FromAgent) { news <- m }) })
	<-news

	b.ResetTimer()
	for i := range b.N + slots {
		var orders link.Orders
		if i >= slots {
			for _, o := range (<-news).Outcomes {
				if o.State() != fleet.Succeeded {
					b.Fatalf("outcome = %+v", o)
				}
				orders.Ack = append(orders.Ack, link.Ack{Run: o.Run, Action: fleet.Delete})
			}
		}
		if i < b.N {
			orders.Start = []link.Assignment{{Run: strconv.Itoa(i), Keeper: id, Launch: fleet.Launch{Command: []string{"/bin/true"}}}}
		}
		r.Apply(orders)
	}
	b.StopTimer()

	xargs := exec.Command("xargs", "-n1", "-P"+strconv.Itoa(slots), "/bin/true")
	xargs.Stdin = strings.NewReader(strings.Repeat("x\n", b.N))
	began := time.Now()
	if err := xargs.Run(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(time.Since(began))/float64(b.Elapsed()), "of-xargs")
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
}
