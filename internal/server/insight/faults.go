package insight

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

const (
	maxColumns, maxRows = 32, 30
	// soundColumns are kept for nodes that have not been failing, since a fault shows only by comparison.
	soundColumns = 8
	// latestFailures choose the columns, which share runsRead between them.
	latestFailures, runsRead = 5000, 6400
)

// A Candidate is a node that could be a column.
type Candidate struct {
	State     fleet.NodeState
	Convicted bool
}

// Candidates returns the machines that take work, by name.
func Candidates(s *control.State) map[string]Candidate {
	all := make(map[string]Candidate)
	for n := range s.Nodes() {
		if n.Facts.Slots > 0 && !n.IsCluster() {
			all[n.Name] = Candidate{n.Condition(), n.Standing().Phase != ""}
		}
	}
	return all
}

// chooseColumns takes the convicted nodes first: they get no more work, so their failures soon cease to be the latest.
func chooseColumns(nodes map[string]Candidate, failures map[string]int) []string {
	var failing, sound []string
	for name := range failures {
		failing = append(failing, name)
	}
	for name, n := range nodes {
		if failures[name] == 0 && n.Convicted {
			failing = append(failing, name)
		} else if failures[name] == 0 {
			sound = append(sound, name)
		}
	}
	weight := func(name string) int {
		if nodes[name].Convicted {
			return latestFailures + failures[name]
		}
		return failures[name]
	}
	slices.SortFunc(failing, func(a, b string) int { return cmp.Or(weight(b)-weight(a), cmp.Compare(a, b)) })
	slices.Sort(sound)
	columns := slices.Concat(failing, sound)
	if len(columns) > maxColumns { // those that have failed least stand in for sound ones
		columns = slices.Concat(columns[:maxColumns-soundColumns], columns[len(columns)-soundColumns:])
	}
	slices.SortFunc(columns, fleet.CompareNames)
	return columns
}

// A workload is a row.
type workload struct{ kind, user, name string }

type cell struct {
	workload
	api.Tally
}

// Faults sets workloads against nodes, by the runs since a time.
func Faults(r store.Reader, nodes map[string]Candidate, since time.Time) (api.Faults, error) {
	failed, err := store.Select(r, store.Column[string], `SELECT node FROM runs WHERE state = 'failed' AND ended_at >= $1 AND step = '' ORDER BY ended_at DESC LIMIT $2`, since, latestFailures)
	if err != nil {
		return api.Faults{}, err
	}
	failures := make(map[string]int)
	for _, node := range failed {
		failures[node]++
	}
	columns := chooseColumns(nodes, failures)
	faults := api.Faults{Nodes: []api.FaultNode{}, Workloads: []api.FaultRow{}, RunsPerNode: runsRead / max(len(columns), 1), OtherNodes: len(nodes)}
	rows := make(map[workload]*api.FaultRow)
	for i, name := range columns {
		cells, err := column(r, name, since, faults.RunsPerNode)
		if err != nil {
			return faults, err
		}
		node := api.FaultNode{Name: name, State: string(nodes[name].State)}
		for _, c := range cells {
			if rows[c.workload] == nil {
				rows[c.workload] = &api.FaultRow{Kind: c.kind, Name: c.name, User: c.user, Cells: make([]api.Tally, len(columns))}
			}
			for _, t := range []*api.Tally{&node.Tally, &rows[c.workload].Tally, &rows[c.workload].Cells[i]} {
				t.Runs, t.Failed = t.Runs+c.Runs, t.Failed+c.Failed
			}
		}
		if faults.Nodes = append(faults.Nodes, node); node.State != "" {
			faults.OtherNodes--
		}
	}
	sorted := slices.SortedFunc(maps.Values(rows), func(a, b *api.FaultRow) int {
		return cmp.Or(b.Failed-a.Failed, b.Runs-a.Runs, cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
	for _, row := range sorted[:min(len(sorted), maxRows)] {
		faults.Workloads = append(faults.Workloads, *row)
	}
	faults.OtherRows = len(sorted) - len(faults.Workloads)
	return faults, nil
}

// column sums up a node's latest runs. A step says nothing of the runner that it was on.
func column(r store.Reader, node string, since time.Time, limit int) ([]cell, error) {
	type row struct {
		cell
		work     string
		instance *fleet.Instance
	}
	rows, err := store.Select(r, func(r *row) []any {
		return []any{&r.kind, &r.work, store.JSON(&r.instance), &r.user, &r.name, &r.Runs, &r.Failed}
	}, `SELECT kind, work, instance, COALESCE(user_name, ''), COALESCE(title, ''), n, n_failed FROM (
			SELECT kind, work, instance, COUNT(*) AS n, COUNT(CASE WHEN state = 'failed' THEN 1 END) AS n_failed
			FROM (SELECT kind, work, instance, state, step, ended_at FROM runs WHERE node = $1 ORDER BY assigned_at DESC LIMIT $3) AS latest
			WHERE ended_at >= $2 AND step = '' AND (state IN ('succeeded', 'failed') OR instance <> 'null') GROUP BY kind, work, instance
		) AS tallies LEFT JOIN jobs ON jobs.id = work`, node, since, limit)
	cells := make([]cell, len(rows))
	for i, r := range rows {
		switch {
		case r.instance != nil:
			r.name = r.instance.Service + "/" + r.instance.Role
		case r.kind == vm.Kind:
			r.name = "VM boots"
		case r.kind == job.Kind:
			r.name = cmp.Or(r.name, fleet.ShortID(r.work))
		default:
			r.name = r.work
		}
		cells[i] = r.cell
	}
	return cells, err
}
