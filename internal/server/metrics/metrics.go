// Package metrics shows a site to Prometheus.
//
// Counters and histograms are fed by the writer, once each commit is on disk.
// Gauges are read from the live state at each scrape, so none can go stale.
// Every label is one of ostler's own words, or a name that an admin gave.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ostler-fleet/ostler/internal/control"
)

// maxScrapes keeps scrapes from piling up behind a commit that hangs.
const maxScrapes = 16

// New returns the handler of a writer's metrics. It must come before the writer runs.
func New(w *control.Writer) http.Handler {
	registry := prometheus.NewRegistry()
	w.ReportTo(newCounters(registry))
	registry.MustRegister(gauges{w})
	return serve(registry, 1)
}

// Standby returns the handler of the metrics of a server that does not lead.
func Standby() http.Handler { return serve(prometheus.NewRegistry(), 0) }

func serve(registry *prometheus.Registry, leads float64) http.Handler {
	leading := prometheus.NewGauge(prometheus.GaugeOpts{Name: "ostler_leading", Help: "1 on the server that leads, and 0 on a standby."})
	leading.Set(leads)
	registry.MustRegister(leading, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}
