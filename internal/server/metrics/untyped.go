package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// A series is the values of a metric's labels, in order.
type series [5]string

// An untyped is a counter that does not declare itself one. promtool refuses a
// counter whose name lacks _total, as two of Armada's do, and queries ignore the type.
type untyped struct {
	desc   *prometheus.Desc
	labels int

	mu sync.Mutex
	// counts are by their first label, so that removing a cluster's nodes does not search all series for each.
	counts map[string]map[series]float64
}

func newUntyped(name, help string, labels ...string) *untyped {
	return &untyped{desc: prometheus.NewDesc(name, help, labels, nil), labels: len(labels), counts: make(map[string]map[series]float64)}
}

func (u *untyped) inc(s series) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.counts[s[0]] == nil {
		u.counts[s[0]] = make(map[series]float64)
	}
	u.counts[s[0]][s]++
}

// drop removes every series whose first label has the value.
func (u *untyped) drop(first string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.counts, first)
}

// Describe implements prometheus.Collector.
func (u *untyped) Describe(descs chan<- *prometheus.Desc) { descs <- u.desc }

// Collect implements prometheus.Collector. It works from a copy, since the writer may be waiting for the lock.
func (u *untyped) Collect(out chan<- prometheus.Metric) {
	type sample struct {
		series
		count float64
	}
	u.mu.Lock()
	samples := make([]sample, 0, len(u.counts))
	for _, group := range u.counts {
		for s, count := range group {
			samples = append(samples, sample{s, count})
		}
	}
	u.mu.Unlock()
	for _, s := range samples {
		out <- prometheus.MustNewConstMetric(u.desc, prometheus.UntypedValue, s.count, s.series[:u.labels]...)
	}
}
