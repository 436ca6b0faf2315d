package monitoring

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

// marker is in every text that the work writes or that its owner chooses.
const marker = "zzmarker"

const settings = `
blame: {coolDown: 1h}
errorCategories:
  categories:
    - {name: disk, blame: node, markDown: true, rules: [{onExitCodes: {operator: In, values: [7]}, subcategory: full}]}
    - {name: user_error, blame: job, rules: [{onTerminationMessage: {pattern: 'bad input (\w+)'}, subcategory: input}]}
lab: {reimageAttempts: 1, reimage: {trial: {command: [sh, -c, 'exit 3']}}}
`

const resources = `
{kind: Node, name: n1, resource_class: small}
---
{kind: Node, name: n2, resource_class: small}
---
{kind: Node, name: runner, runner: true}
---
{kind: Node, name: m1, resource_class: trial}
---
{kind: RetryPolicy, name: once, retryLimit: 1, defaultAction: Retry, backoff: {max: '0'}}
`

const service = `
kind: Service
name: ` + marker + `
onThreshold: stop-service
roles: [{name: ` + marker + `, count: 1, onFailure: stop-service, command: [sh, -c, 'echo bad input ` + marker + ` > $OSTLER_TERMINATION_LOG; exit 1']}]
`

// get returns the status and the body of a scrape.
func get(t *testing.T, s *rig.Site, token string) (int, string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.Profile().URL+"/metrics", nil)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(body)
}

func TestMetricsNeedAViewersToken(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	for token, want := range map[string]int{
		"": http.StatusUnauthorized, "ost_wrong": http.StatusUnauthorized, s.Token("agent", ""): http.StatusForbidden,
		s.Token("viewer", "v"): http.StatusOK, s.Token("user", "u"): http.StatusOK, s.Profile().Token: http.StatusOK,
	} {
		// The alerts rely on this one being there before the first failure.
		if got, body := get(t, s, token); got != want || strings.Contains(body, "\nostler_unlabelled_run_failures_total 0\n") != (want == http.StatusOK) {
			t.Errorf("status %d, want %d:\n%.300s", got, want, body)
		}
	}
}

// breakThings fails jobs, a step and an instance. It leaves n1 held by its verdict, n2 by a person, and two tasks waiting.
func breakThings(t *testing.T, s *rig.Site) {
	s.OK("apply", "-f", s.Write("resources.yaml", resources))
	s.Agent("n1", 2)
	s.Ended(s.Submit("echo "+marker+"; echo bad input "+marker+" > $OSTLER_TERMINATION_LOG; exit 1", "--name", marker, "--array", "3"))
	s.Ended(s.Submit("echo "+marker+" >&2; exit 2", "--retry-policy", "once"))
	s.OK("apply", "-f", s.Write("service.yaml", service))
	rig.Eventually(t, "the service has failed", func() bool { return len(s.Events("service.failed")) > 0 })

	s.Agent("runner", 1)
	s.Ended(s.Submit("true", "--nodes", "1", "--resource-class", "trial"))

	id := s.Submit("[ $OSTLER_NODE = n2 ] || { until [ -e go ]; do sleep 0.02; done; exit 7; }")
	s.Agent("n2", 2)
	s.Write("go", "")
	s.Ended(id)
	s.OK("node", "down", "n2", "--reason", marker)
	s.Submit("true", "--array", "2")
}

func TestABrokenFleet(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server(settings)
	breakThings(t, s)
	_, text := get(t, s, s.Profile().Token)

	t.Run("no label has the work's text", func(t *testing.T) {
		if strings.Contains(text, marker) || !strings.Contains(text, `{failure_category="user_error",failure_subcategory="input"} 4`) {
			t.Error(text)
		}
	})
	t.Run("promtool accepts the metrics", func(t *testing.T) { promtool(t, text, "check", "metrics") })
	t.Run("Prometheus", func(t *testing.T) {
		p := startPrometheus(t, s)
		checkValues(t, p)
		checkQueries(t, p)

		s.OK("node", "remove", "n1")
		p.await(t, `{node="n1", __name__=~"ostler_.*"}`)
		p.await(t, `sum(ostler_job_error_classification_by_queue)`, ": 8")
	})
}

func checkValues(t *testing.T, p prometheus) {
	const rules = "ostler_job_failure_rule_evaluation_duration_seconds"
	for expr, want := range map[string][]string{
		`ostler_job_failure_category_total`: {
			"failure_category=disk failure_subcategory=full: 1",
			"failure_category=unknown failure_subcategory=unknown: 3",
			"failure_category=user_error failure_subcategory=input: 4",
		},
		`ostler_job_error_classification_by_queue`: {
			"category=disk pool=small queue=default subcategory=full: 1",
			"category=unknown pool=small queue=default subcategory=unknown: 2",
			"category=unknown pool=trial queue=default subcategory=unknown: 1",
			"category=user_error pool=small queue=default subcategory=input: 3",
			"category=user_error pool=small subcategory=input: 1",
		},
		`ostler_job_error_classification_by_node`: {
			"category=disk node=n1 pool=small subcategory=full: 1",
			"category=unknown node=m1 pool=trial subcategory=unknown: 1",
			"category=unknown node=n1 pool=small subcategory=unknown: 2",
			"category=user_error node=n1 pool=small subcategory=input: 4",
		},
		rules + `_count`:              {"failure_category=disk failure_subcategory=full: 8", "failure_category=user_error failure_subcategory=input: 7"},
		`count(` + rules + `_bucket)`: {": 20"},
		`ostler_unlabelled_run_failures_total / ostler_run_failures_total`: {": 0.375"},
		`ostler_retry_decisions_total`: {
			"decision=fail_no_policy pool=small queue=default: 3",
			"decision=fail_policy_limit policy=once pool=small queue=default: 1",
			"decision=given_back pool=small queue=default: 1",
			"decision=retry policy=once pool=small queue=default: 1",
		},
		`ostler_nodes > 0`:                            {"pool=small state=down: 2", "pool=trial state=suspect: 1", "state=up: 1"},
		`ostler_holds > 0`:                            {"owner=ledger pool=small: 1", "owner=person pool=small: 1"},
		`ostler_brake_held_nodes > 0`:                 {"pool=small: 1"},
		`ostler_services > 0`:                         {"state=failed: 1"},
		`ostler_queue_waiting_tasks`:                  {"queue=default: 2"},
		`ostler_queue_wait_seconds_count`:             {"queue=default: 8"},
		`ostler_queue_oldest_wait_seconds > bool 0`:   {"queue=default: 1"},
		`ostler_commit_duration_seconds_sum > bool 0`: {": 1"},
		`ostler_restore_mode`:                         {": 0"},
		`ostler_database_writable`:                    {": 1"},
		`count by (alertname, node) (ALERTS{alertname!="OstlerServerDown"})`: {"alertname=OstlerNodeHeld node=n1: 1", "alertname=OstlerServiceFailed: 1"},
	} {
		p.await(t, expr, want...)
	}
}
