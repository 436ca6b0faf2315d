package web

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const jobsShown, runsShown, failuresShown, runsSummed = 50, 20, 10, 10_000

func jobsOf(user, search string) string {
	return withQuery(&url.URL{Path: "/jobs"}, "user", user, "search", search)
}

type jobsView struct {
	api.JobPage
	Filter   client.JobFilter
	Filtered bool
	Columns  []column
}

// A column is the heading of one by which the list can be sorted.
type column struct {
	Title, Address string
	Order          string // as aria-sort has it, if the list is sorted by this one
}

func jobsPage(v *visit) (_ renderer, err error) {
	f := client.JobFilter{
		State: api.State(v.param("state")), User: v.param("user"), Queue: v.param("queue"),
		Category: v.param("category"), Subcategory: v.param("subcategory"), Search: strings.TrimSpace(v.param("search")),
	}
	view := jobsView{Filtered: f != client.JobFilter{}}
	f.Sort, f.Limit = v.param("sort"), jobsShown
	for _, key := range []string{"name", "state", "category", "subcategory", "user", "submitted", "duration"} {
		c, next := column{Title: sentence(key)}, key
		switch {
		case f.Sort == key:
			c.Order, next = "ascending", "-"+key
		case f.Sort == "-"+key, f.Sort == "" && key == "submitted":
			c.Order = "descending"
		}
		c.Address = withQuery(v.URL, "sort", next)
		view.Columns = append(view.Columns, c)
	}
	view.Filter = f
	view.JobPage, err = v.api.JobPage(v.ctx(), f, v.param("after"))
	return show("jobs", "jobs", "Jobs", view), err
}

type jobView struct {
	api.Job
	Manages  bool
	Command  string
	Failures []failureCard
	Summed   int // how many failed runs, if that may not be all
	Filter   client.RunFilter
	Runs     []runCard
	Next     string
	Timeline []api.Event
}

type failureCard struct {
	api.Failure
	Log logPane
}

func jobPage(v *visit) (renderer, error) {
	j, err := v.api.Job(v.ctx(), v.PathValue("job"))
	if err != nil {
		return nil, err
	}
	view := jobView{Job: j, Manages: v.token.Manages(j.User), Command: fleet.ShellWords(j.Spec.Command...), Filter: client.RunFilter{State: api.State(v.param("state")), Limit: runsShown, Backward: true}}
	if text := v.param("task"); text != "" {
		task, err := strconv.Atoi(text)
		if err != nil || task < 0 {
			return nil, fleet.Refuse(fleet.Invalid, "%.80q is not a task's number", text).Try("tasks count from 0")
		}
		view.Filter.Task = &task
	}
	if j.Tasks.Total > 1 { // one task's runs speak for themselves
		failures, err := v.api.LatestFailures(v.ctx(), j.ID, runsSummed)
		if err != nil {
			return nil, err
		}
		total := 0
		for _, f := range failures {
			total += f.Runs
		}
		if total == runsSummed {
			view.Summed = total
		}
		for i, f := range failures[:min(len(failures), failuresShown)] {
			view.Failures = append(view.Failures, failureCard{f, logPane{Run: f.Run, Allowed: view.Manages, Open: i == 0}})
		}
	}
	page, err := v.api.RunPage(v.ctx(), j.ID, view.Filter, v.param("after"))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(page.Runs, func(a, b api.Run) int { return b.AssignedAt.Compare(a.AssignedAt) })
	view.Runs, view.Next = cards(page.Runs, view.Manages), page.Next
	if len(view.Runs) > 0 {
		view.Runs[0].Log.Open = j.Tasks.Total == 1 || view.Filter.Task != nil
	}
	view.Timeline, err = timeline(v, client.EventFilter{Job: j.ID, Limit: 10})
	return show("job", "jobs", j.Title, view), err
}

func cancelJob(v *visit) error {
	j, err := v.api.Cancel(v.ctx(), v.PathValue("job"))
	return v.seeOther(link("jobs", j.ID), err)
}

func retryJob(v *visit) error {
	j, err := v.api.Retry(v.ctx(), v.PathValue("job"))
	return v.seeOther(link("jobs", j.ID), err)
}
