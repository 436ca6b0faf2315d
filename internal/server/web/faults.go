package web

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/ostler-fleet/ostler/api"
)

type faultsView struct {
	api.Faults
	Span string
	Rows []faultRow
	Foot []rate
}

type faultRow struct {
	Name, User, Address string
	Cells               []rate
	Total               rate
}

// A rate is a tally as a cell shows it.
type rate struct{ api.Tally }

// Percent is 0 only if nothing failed, and 100 only if everything did.
func (r rate) Percent() int {
	switch r.Failed {
	case 0:
		return 0
	case r.Runs:
		return 100
	}
	return min(max((200*r.Failed/r.Runs+1)/2, 1), 99)
}

// Heat is from 0 to 4.
func (r rate) Heat() (heat int) {
	for _, from := range []int{1, 10, 35, 70} {
		if r.Percent() >= from {
			heat++
		}
	}
	return heat
}

func faultsPage(v *visit) (renderer, error) {
	view := faultsView{Span: cmp.Or(v.param("span"), defaultSpan)}
	faults, err := v.api.Faults(v.ctx(), view.Span)
	view.Faults = faults
	for _, w := range faults.Workloads {
		row := faultRow{Name: w.Name, User: w.User, Address: workloadAddress(w), Total: rate{w.Tally}}
		for _, cell := range w.Cells {
			row.Cells = append(row.Cells, rate{cell})
		}
		view.Rows = append(view.Rows, row)
	}
	for _, n := range faults.Nodes {
		view.Foot = append(view.Foot, rate{n.Tally})
	}
	return show("faults", "faults", "Who is at fault", view), err
}

func workloadAddress(w api.FaultRow) string {
	switch w.Kind {
	case "job":
		return jobsOf(w.User, w.Name)
	case "service":
		service, _, _ := strings.Cut(w.Name, "/")
		return link("services", service)
	case "vm":
		return "/vms"
	}
	return withQuery(&url.URL{Path: "/workload"}, "name", w.Name)
}
