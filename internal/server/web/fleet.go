package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
)

const (
	defaultSpan = "24h"
	// othersShown keeps what needs nobody from pushing the nodes out of sight.
	othersShown = 5
)

type fleetView struct {
	api.Status
	Urgent, Other []api.Concern
	Nodes, Up     int
	Span          string
	Charts        []chart
	Failures      int
}

func fleetPage(v *visit) (renderer, error) {
	status, err := v.api.Status(v.ctx(), true)
	if err != nil {
		return nil, err
	}
	view := fleetView{Status: status, Span: cmp.Or(v.param("span"), defaultSpan)}
	for _, c := range status.Concerns {
		switch {
		case c.NeedsPerson:
			view.Urgent = append(view.Urgent, c)
		case len(view.Other) < othersShown:
			view.Other = append(view.Other, c)
		default:
			view.MoreConcerns++
		}
	}
	for _, c := range status.Classes {
		view.Nodes, view.Up = view.Nodes+c.Size(), view.Up+c.Up
	}
	trend, err := v.api.Trend(v.ctx(), view.Span)
	for _, c := range trend.Counts {
		view.Failures += c.Runs
	}
	view.Charts = []chart{
		chartOf("category", trend, func(c api.TrendCount) string { return cmp.Or(c.Category, "none") }),
		chartOf("blame", trend, func(c api.TrendCount) string { return c.Blame }),
	}
	return show("fleet", "fleet", "Fleet", view), err
}

// A chart has a strip of bars for each series, all to one scale, so that nothing depends on colour.
type chart struct {
	By     string
	Steps  int
	Series []*series
	Others int // the runs of the series that are left out
}

type series struct {
	Name string
	Runs int
	Bars []bar
}

// A bar's Top and Height are out of 100.
type bar struct{ Step, Runs, Top, Height int }

func chartOf(by string, trend api.Trend, nameOf func(api.TrendCount) string) chart {
	const most, least = 8, 8 // series, and the height at which one failure still shows
	all, peak := make(map[string]*series), 1
	for _, c := range trend.Counts { // in the order of their steps
		name := nameOf(c)
		if all[name] == nil {
			all[name] = &series{Name: name}
		}
		s := all[name]
		if len(s.Bars) == 0 || s.Bars[len(s.Bars)-1].Step != c.Step {
			s.Bars = append(s.Bars, bar{Step: c.Step})
		}
		b := &s.Bars[len(s.Bars)-1]
		s.Runs, b.Runs = s.Runs+c.Runs, b.Runs+c.Runs
		peak = max(peak, b.Runs)
	}
	c := chart{By: by, Steps: trend.Steps}
	for i, s := range slices.SortedFunc(maps.Values(all), func(a, b *series) int { return cmp.Or(b.Runs-a.Runs, strings.Compare(a.Name, b.Name)) }) {
		if i >= most {
			c.Others += s.Runs
			continue
		}
		for j := range s.Bars {
			s.Bars[j].Height = max(100*s.Bars[j].Runs/peak, least)
			s.Bars[j].Top = 100 - s.Bars[j].Height
		}
		c.Series = append(c.Series, s)
	}
	return c
}

// changes answers once the site has left a version, or after a while.
func changes(v *visit) error {
	version, err := v.api.Version(v.ctx(), v.param("after"))
	return sendJSON(v, api.Version{Version: version}, err)
}

func sendJSON[T any](v *visit, value T, err error) error {
	if err == nil {
		v.w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(v.w).Encode(value) // the browser has gone
	}
	return err
}

// find goes to whatever has a name or an id, or else searches the jobs for it.
func find(v *visit) error {
	name, ctx := strings.TrimSpace(v.param("q")), v.ctx()
	if name == "" {
		return v.seeOther("/", nil)
	} else if _, err := v.api.Node(ctx, name); err == nil {
		return v.seeOther(link("nodes", name), nil)
	} else if _, err := v.api.Service(ctx, name); err == nil {
		return v.seeOther(link("services", name), nil)
	} else if vm, err := v.api.VM(ctx, name); err == nil && (vm.Name == name || vm.ID == name) {
		return v.seeOther(link("vms", vm.Name), nil)
	} else if run, err := v.api.Run(ctx, name); err == nil {
		return v.seeOther(link("runs", run.ID), nil)
	} else if j, err := v.api.Job(ctx, name); err == nil && len(name) >= 4 && strings.HasPrefix(j.ID, name) {
		return v.seeOther(link("jobs", j.ID), nil)
	}
	return v.seeOther(jobsOf("", name), nil)
}
