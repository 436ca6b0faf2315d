package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

// counters are the writer's control.Observer.
type counters struct {
	byCategory, decisions, recoveries   *prometheus.CounterVec
	byQueue, byNode                     *untyped
	failures, unlabelled, failedCommits prometheus.Counter
	rules, waits                        *prometheus.HistogramVec
	commits                             prometheus.Histogram
}

func newCounters(r prometheus.Registerer) *counters {
	with := promauto.With(r)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	vector := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	c := &counters{
		byCategory: vector("ostler_job_failure_category_total", "Failed runs of every kind of work, by category.", "failure_category", "failure_subcategory"),
		byQueue:    newUntyped("ostler_job_error_classification_by_queue", "A counter of failed runs, by queue and category.", "queue", "pool", "category", "subcategory"),
		byNode:     newUntyped("ostler_job_error_classification_by_node", "A counter of failed runs, by node and category.", "node", "pool", "cluster", "category", "subcategory"),
		decisions:  vector("ostler_retry_decisions_total", "Decisions on what follows a task's failure.", "queue", "pool", "policy", "decision"),
		recoveries: vector("ostler_vm_recoveries_total", "Interrupted operations on VMs, by what was made of them.", "action"),

		// These have no labels so that they start at 0. increase() misses the first count of a series that does not.
		failures:      counter("ostler_run_failures_total", "Failed runs of every kind of work."),
		unlabelled:    counter("ostler_unlabelled_run_failures_total", "Failed runs that matched no rule, or only the catch-all."),
		failedCommits: counter("ostler_commit_failures_total", "Attempts to commit that failed."),

		rules: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ostler_job_failure_rule_evaluation_duration_seconds", Help: "How long a rule took over a failure, by the label that the rule gives.",
			Buckets: []float64{0.00001, 0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25},
		}, []string{"failure_category", "failure_subcategory"}),
		waits: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ostler_queue_wait_seconds", Help: "How long tasks waited for a node.",
			Buckets: []float64{0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
		}, []string{"queue"}),
		commits: with.NewHistogram(prometheus.HistogramOpts{
			Name: "ostler_commit_duration_seconds", Help: "How long commits took, from their first command until they were on disk.",
			Buckets: []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10},
		}),
	}
	for _, action := range vm.RecoveryActions() {
		c.recoveries.WithLabelValues(action) // from 0, likewise
	}
	r.MustRegister(c.byQueue, c.byNode)
	return c
}

// CommitFailed implements control.Observer.
func (c *counters) CommitFailed() { c.failedCommits.Inc() }

// Committed implements control.Observer.
func (c *counters) Committed(t *control.Tally) {
	c.commits.Observe(t.Took.Seconds())
	for _, w := range t.Waits {
		c.waits.WithLabelValues(w.Queue).Observe(w.Took.Seconds())
	}
	for _, f := range t.Failures {
		c.failed(f)
	}
	for _, r := range t.Rules {
		c.rules.WithLabelValues(text(r.Category), text(r.Subcategory)).Observe(r.Took.Seconds())
	}
	for _, d := range t.Decisions {
		c.decisions.WithLabelValues(d.Queue, text(d.Class), d.Policy, d.Decision).Inc()
	}
	for _, action := range t.Recoveries {
		c.recoveries.WithLabelValues(action).Inc()
	}
	for _, node := range t.Removed { // last, since a removal can itself fail runs
		c.byNode.drop(node)
	}
}

func (c *counters) failed(f control.Failure) {
	if c.failures.Inc(); f.Unlabelled {
		c.unlabelled.Inc()
	}
	category, subcategory, pool := text(f.Category), text(f.Subcategory), ""
	if category != "" {
		c.byCategory.WithLabelValues(category, subcategory).Inc()
	}
	for _, n := range f.Nodes {
		pool = text(n.Class)
		c.byNode.inc(series{n.Node, pool, n.Cluster, category, subcategory})
	}
	c.byQueue.inc(series{f.Queue, pool, category, subcategory})
}

// text makes a free-form name safe as a label. The client panics on one that is not UTF-8, and would take the writer with it.
func text(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
