package model

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/insight"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

// TestInsight asks the dashboard's questions of both databases.
func TestInsight(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		c := s.joinCluster("prod", fleet.Executor, "n1", "n2")
		for name, code := range map[string]int{"Sound": 0, "b_ad": 1, "missing": 127} {
			spec := podJob(2)
			spec.Name, spec.Command = name, []string{name}
			spec.Retry = true
			c.finish(s.submitAsIs(spec), func(_, run string) fleet.Outcome {
				o := exited(run, code)
				o.Ended, o.Evidence.Output = time.Now(), []byte(strings.Repeat("\x00\xff", 2000)+"\nseat 7 has no licence\n")
				return o
			})
		}
		expect := func(what string, got any, want string) {
			t.Helper()
			if fmt.Sprint(got) != want {
				t.Errorf("%s: %v, want %s", what, got, want)
			}
		}

		// Each failure was first counted with its blame unknown.
		totals := make(map[string]int)
		for _, n := range read(s, func(r store.Reader) (api.Trend, error) { return insight.Trend(r, time.Hour, time.Now()) }).Counts {
			totals[n.Category+"/"+n.Blame] += n.Runs
		}
		expect("the trend", totals, "map[command_not_found/job:4 nonzero_exit/job:4]")

		var nodes map[string]insight.Candidate
		var site *config.Site
		s.do(func(tx *control.Tx) error { nodes, site = insight.Candidates(tx.State), tx.Site(); return nil })
		faults := read(s, func(r store.Reader) (api.Faults, error) { return insight.Faults(r, nodes, time.Now().Add(-time.Hour)) })
		expect("the faults", faults.Workloads[:2], "[{job b_ad admin {4 4} [{2 2} {2 2}]} {job missing admin {4 4} [{2 2} {2 2}]}]")

		groups := read(s, func(r store.Reader) (api.Suggestions, error) { return insight.Suggest(r, admin, site.Classifier, 10) }).Groups
		if len(groups) != 1 || groups[0].Runs != 4 || groups[0].Example != "seat 7 has no licence" {
			t.Fatalf("the suggestions are %+v", groups)
		}
		draft, _ := config.ParseDraft("draft", []byte(groups[0].Rule))
		trial, err := insight.Try(t.Context(), s.db, admin, site.Classifier, draft, 100)
		if err != nil || trial.Failures != 8 || trial.Changed() != 4 || len(trial.Shadowed) != 1 || trial.Shadowed[0].From.Category != "command_not_found" {
			t.Errorf("the trial is %+v, %v", trial, err)
		}
		mended := read(s, func(r store.Reader) (api.Suggestions, error) {
			return insight.Suggest(r, admin, site.Classifier.With(draft.Rules), 10)
		})
		expect("once the rule is in force", mended.Groups, "[]")

		for want, f := range map[string]job.Filter{
			"b_ad missing Sound": {Sort: "name"}, "missing b_ad Sound": {Sort: "category"}, "b_ad missing": {Sort: "-category", State: fleet.Failed},
			"Sound": {Search: "sOU"}, "b_ad": {Search: "_"}, "": {Search: "%"}, "missing": {Category: "command_not_found", User: "admin"}, "missing Sound": {Sort: "name", Cursor: 1},
		} {
			f.Limit = 10
			var names []string
			for _, j := range read(s, func(r store.Reader) ([]job.Job, error) { jobs, _, err := job.List(r, f); return jobs, err }) {
				names = append(names, j.Spec.Name)
			}
			expect(fmt.Sprintf("%+v", f), strings.Join(names, " "), want)
		}
	})
}
