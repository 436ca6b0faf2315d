package model

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/metrics"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

// measure returns a check that the samples which begin with a prefix are exactly those wanted, less that prefix.
func (s *site) measure() func(prefix string, want ...string) {
	var handler http.Handler
	s.do(func(*control.Tx) error { handler = metrics.New(s.writer); return nil }) // on the writer's goroutine, since it is running
	return func(prefix string, want ...string) {
		s.t.Helper()
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		var got []string
		for line := range strings.Lines(reply.Body.String()) {
			if rest, found := strings.CutPrefix(line, prefix); found {
				got = append(got, strings.TrimSpace(rest))
			}
		}
		if reply.Code != http.StatusOK || !slices.Equal(got, want) {
			s.t.Errorf("%s: status %d and %q, want %q", prefix, reply.Code, got, want)
		}
	}
}

func TestAFailureIsCountedOnceItIsOnDisk(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		expect, a := s.measure(), s.join("a", 1)
		s.submit(job.Spec{Array: 1})
		a.obey()
		fail := func(tx *control.Tx) error {
			return tx.Record(a.id, []fleet.Outcome{exited(a.current().Live[0].Run, 1)})
		}

		if err := s.writer.Do(t.Context(), func(tx *control.Tx) error { _ = fail(tx); return spoil(tx) }); err == nil {
			t.Fatal("the spoiled commit succeeded")
		}
		expect("ostler_commit_failures_total", "1")
		expect("ostler_run_failures_total", "0")
		expect("ostler_job_failure_")

		// The outcome shares a commit with a bad command, is retried alone, and is then reported again.
		entered, gate, applied := make(chan struct{}), make(chan struct{}), 0
		_ = s.writer.Post(t.Context(), func(*control.Tx) error { close(entered); <-gate; return nil }, func(error) {})
		<-entered
		_ = s.writer.Post(t.Context(), func(tx *control.Tx) error { applied++; return fail(tx) }, func(error) {})
		_ = s.writer.Post(t.Context(), spoil, func(error) {})
		close(gate)
		if s.do(fail); applied != 2 {
			t.Errorf("the outcome was applied %d times, want 2", applied)
		}
		expect("ostler_run_failures_total", "1")
		expect("ostler_job_failure_category_total", `{failure_category="nonzero_exit",failure_subcategory=""} 1`)
		expect(`ostler_job_failure_rule_evaluation_duration_seconds_count{failure_category="nonzero_exit"`, `,failure_subcategory=""} 1`)
		expect("ostler_retry_decisions_total", `{decision="fail_disabled",policy="",pool="",queue="default"} 1`)
	})
}

func TestARemovedNodeLeavesNoSeries(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	expect := s.measure()
	s.join("a", 1)
	s.submit(job.Spec{Array: 1})
	s.do(func(tx *control.Tx) error { return tx.RemoveNode("a", admin.Name, true) })
	expect("ostler_job_error_classification_by_", `queue{category="internal",pool="",queue="default",subcategory="externally-deleted"} 1`)
	expect("ostler_unlabelled_run_failures_total", "0")
	expect("ostler_nodes")
}

func TestAGuardedPodIsCountedForItsCluster(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	expect, c := s.measure(), s.joinCluster("prod", fleet.Guard, "n1")
	seen := fleet.Sighting{ID: fmt.Sprintf("%016x", 1), Pod: "shop/p", Workload: "shop/Job/w", Member: "n1", Outcome: exited("", 1)}
	s.do(func(tx *control.Tx) error { return workload.Record(tx, c.id, []fleet.Sighting{seen, seen}) })
	expect("ostler_job_error_classification_by_",
		`node{category="nonzero_exit",cluster="prod",node="n1",pool="prod",subcategory=""} 1`,
		`queue{category="nonzero_exit",pool="prod",queue="",subcategory=""} 1`)
}

func TestASecondOpinionIsADecision(t *testing.T) {
	s := newSite(t, storetest.Migrated(t))
	expect, a := s.measure(), s.join("a", 1)
	s.submitAsIs(job.Spec{Array: 1, Command: []string{"false"}, Retry: true})
	s.join("b", 1)
	a.obey()
	a.exit(1)
	expect("ostler_retry_decisions_total", `{decision="second_opinion",policy="",pool="",queue="default"} 1`)
	expect("ostler_queue_running_tasks", `{queue="default"} 1`)
	expect("ostler_queue_wait_seconds_count", `{queue="default"} 2`)
}
