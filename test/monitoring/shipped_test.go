package monitoring

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheAlertRules(t *testing.T) {
	t.Parallel()
	tests := readShipped(t, "alerts_test.yml")
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(readShipped(t, "alerts.yml"), -1) {
		if !strings.Contains(tests, "- alertname: "+alert[1]+"\n") {
			t.Errorf("no test has %s fire", alert[1])
		}
	}
	promtool(t, "", "check", "rules", "--lint-fatal", "alerts.yml")
	promtool(t, "", "test", "rules", "alerts_test.yml")
}

// checkQueries holds the alerts and the dashboard to what a server with some failures behind it exposes.
func checkQueries(t *testing.T, p prometheus) {
	for _, expr := range slices.Concat(alertQueries(t, p), dashboardQueries(t)) {
		if _, err := p.query(expr); err != nil {
			t.Errorf("%s: %v", expr, err)
		}
		selectors, labels := named(expr)
		if len(selectors) == 0 {
			t.Errorf("%s names no metric", expr)
		}
		for _, selector := range selectors {
			has, err := ask[[]string](p, "labels", url.Values{"match[]": {selector}})
			if err != nil || len(has) == 0 {
				t.Errorf("the server has no %s: %v", selector, err)
			}
			labels = slices.DeleteFunc(labels, func(label string) bool { return slices.Contains(has, label) })
		}
		if len(labels) > 0 {
			t.Errorf("%s groups by %q, which its metrics lack", expr, labels)
		}
	}
}

func alertQueries(t *testing.T, p prometheus) (queries []string) {
	loaded, err := ask[struct {
		Groups []struct{ Rules []struct{ Query string } }
	}](p, "rules", nil)
	if err != nil || len(loaded.Groups) != 1 {
		t.Fatalf("Prometheus has the rules %+v: %v", loaded, err)
	}
	for _, rule := range loaded.Groups[0].Rules {
		queries = append(queries, rule.Query)
	}
	return queries
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title      string
			Datasource struct{ UID string }
			Targets    []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(readShipped(t, "grafana.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)"))
		}
	}
	variables := strings.NewReplacer("$instance", ".+", "$__rate_interval", "1m", "$__range", "3600s")
	for _, panel := range dashboard.Panels {
		if panel.Datasource.UID != "${datasource}" || len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query, or a data source of its own", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

var (
	labelValues = regexp.MustCompile(`label_values\((.*), (\w+)\)`)
	grouping    = regexp.MustCompile(`\s*\bby \(([^)]*)\)\s*`)
	// A term is a name, with its matchers if it has any, and a bracket if it is a function's.
	term     = regexp.MustCompile(`\b([a-zA-Z_]\w*(?:\{[^}]*\})?)(\(?)`)
	keywords = []string{"and", "or", "unless", "offset", "bool"}
)

// named returns a query's selectors, and the labels that it groups by.
func named(expr string) (selectors, labels []string) {
	for _, m := range grouping.FindAllStringSubmatch(expr, -1) {
		labels = append(labels, strings.Split(m[1], ", ")...)
	}
	for _, m := range term.FindAllStringSubmatch(grouping.ReplaceAllString(expr, ""), -1) {
		if m[2] == "" && !slices.Contains(keywords, m[1]) {
			selectors = append(selectors, m[1])
		}
	}
	return selectors, labels
}

func TestQueriesAreTakenApart(t *testing.T) {
	selectors, labels := named(`topk(10, sum by (a, b) ((x{c="d e"} unless y offset 1h) or increase(z[5m])) > 0.5)`)
	if !slices.Equal(selectors, []string{`x{c="d e"}`, "y", "z"}) || !slices.Equal(labels, []string{"a", "b"}) {
		t.Errorf("selectors %q, labels %q", selectors, labels)
	}
}
