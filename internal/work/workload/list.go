package workload

import (
	"fmt"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// List sums up the sightings by workload, those with the most failures first.
func List(r store.Reader, limit int) ([]api.Workload, error) {
	type row struct {
		api.Workload
		agent string
	}
	rows, err := store.Select(r, func(w *row) []any {
		return []any{&w.Name, &w.agent, &w.Cluster, &w.Succeeded, &w.Failed, &w.FailedNodes}
	},
		fmt.Sprintf(`SELECT work, agent, COALESCE(MAX(agents.name), ''), COUNT(CASE WHEN state = 'succeeded' THEN 1 END), COUNT(CASE WHEN state = 'failed' THEN 1 END) AS failed,
			COUNT(DISTINCT CASE WHEN state = 'failed' THEN node END)
		FROM runs LEFT JOIN agents ON agents.id = runs.agent WHERE kind = 'pod' GROUP BY work, agent ORDER BY failed DESC, work LIMIT %d`, limit))
	all := make([]api.Workload, len(rows))
	for i, w := range rows {
		if w.Failed > 0 && err == nil {
			w.Workload, _, err = store.First(r, func(into *api.Workload) []any {
				*into = w.Workload
				return []any{&into.Category, &into.Subcategory}
			}, `SELECT category, subcategory FROM runs WHERE work = $1 AND agent = $2 AND state = 'failed' GROUP BY category, subcategory ORDER BY COUNT(*) DESC, category LIMIT 1`, w.Name, w.agent)
		}
		all[i] = w.Workload
	}
	return all, err
}

// Failures returns a workload's latest failures.
func Failures(r store.Reader, name string, limit int) ([]fleet.Run, error) {
	if _, found, err := store.First(r, store.Column[string], `SELECT id FROM runs WHERE work = $1 AND kind = 'pod' LIMIT 1`, name); err != nil {
		return nil, err
	} else if !found {
		return nil, fleet.Refuse(fleet.NotFound, "no guard has seen a workload named %.200q", name).Try("see them with: ostler workload list")
	}
	return store.Runs(r, store.RunFilter{Work: name, State: fleet.Failed, Newest: true, Limit: limit})
}
