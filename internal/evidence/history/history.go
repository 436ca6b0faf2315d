// Package history reads ostler's own record of jobs and their runs, as
// `ostler job show` and `ostler job list --runs` print it.
package history

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/audit"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

// Command prints a site's whole history.
const Command = "ostler job list --runs --limit 0 -o json"

var opening = lazy.Regexp(`^\s*(?:[\s\[]*\{\s*["}]|\[\s*\]|(?:---\s+)?(?:- )?id: )`)

// Begins reports whether text begins as JSON does, or as a job in YAML.
func Begins(text []byte) bool { return opening().Match(text) }

// A job is the part of api.Job that matters here, with its runs.
type job struct {
	ID   string `json:"id" yaml:"id"`
	User string `json:"user" yaml:"user"`
	Spec struct {
		Command []string `json:"command" yaml:"command"`
	} `json:"spec" yaml:"spec"`
	SubmittedAt string `json:"submitted_at" yaml:"submitted_at"`
	Runs        *[]run `json:"runs" yaml:"runs"`
}

// A run is the part of api.Run that matters here.
type run struct {
	Task       int         `json:"task" yaml:"task"`
	Attempt    int         `json:"attempt" yaml:"attempt"`
	Node       string      `json:"node" yaml:"node"`
	Step       string      `json:"step" yaml:"step"`
	State      api.State   `json:"state" yaml:"state"`
	Blame      fleet.Blame `json:"blame" yaml:"blame"`
	BlamedBy   string      `json:"blamed_by" yaml:"blamed_by"`
	AssignedAt string      `json:"assigned_at" yaml:"assigned_at"`
	EndedAt    string      `json:"ended_at" yaml:"ended_at"`
}

// Read passes each run in a file to add, and accounts for the others. The file
// holds jobs or lists of them. Its error is a textfile.Mistake.
func Read(name string, data []byte, add func(audit.Run)) (tally audit.Tally, err error) {
	refuse := func(format string, args ...any) error {
		return textfile.Mistake{File: name, Cause: fmt.Sprintf(format, args...), Remedy: "give it the output of: " + Command + ", or of sacct"}
	}
	documents, err := textfile.Parse(name, data)
	if err != nil {
		return tally, err
	}
	for _, document := range documents {
		jobs := make([]job, 1)
		if document.IsList() {
			err = document.Decode(&jobs)
		} else {
			err = document.Decode(&jobs[0])
		}
		if err != nil {
			return tally, refuse("this is not ostler's history: %s", err)
		}
		for _, j := range jobs {
			switch {
			case j.ID == "":
				return tally, refuse("this is not ostler's history: it holds something other than jobs")
			case j.Runs == nil:
				return tally, refuse("job %s has no list of runs", fleet.ShortID(j.ID))
			}
			j.read(&tally, add)
		}
	}
	switch {
	case tally.Runs+tally.Neutral+tally.Unfinished > 0:
		return tally, nil
	case len(tally.Skipped) > 0:
		return tally, refuse("no run can be read; the first, %s, has %s", tally.Skipped[0].Example, tally.Skipped[0].Reason)
	}
	return tally, refuse("it has no runs")
}

func (j job) read(tally *audit.Tally, add func(audit.Run)) {
	work := strings.Join(j.Spec.Command, "\x00")
	submitted := parseTime(j.SubmittedAt)
	for _, r := range *j.Runs {
		id := fmt.Sprintf("%s/%d.%d", fleet.ShortID(j.ID), r.Task, r.Attempt)
		ended := parseTime(r.EndedAt)
		switch {
		case !r.State.Ended():
			tally.Unfinished++
		case r.Step != "": // it ran on a runner, and tells nothing of that
			tally.Neutral++
		case r.State == api.Cancelled || r.State == "preempted" || r.State == api.Failed && r.excused():
			tally.Neutral++
		case r.State != api.Succeeded && r.State != api.Failed:
			tally.Skip("an unknown state", 0, id)
		case fleet.CheckName("node", r.Node) != nil:
			tally.Skip("no node, or one with an impossible name", 0, id)
		case ended.IsZero():
			tally.Skip("no readable end time", 0, id)
		default:
			tally.Runs++
			add(audit.Run{
				ID: id, Task: fmt.Sprintf("%s/%d", j.ID, r.Task), Owner: j.User, Work: work, Nodes: audit.NodeList(r.Node),
				Submitted: submitted, Started: cmp.Or(parseTime(r.AssignedAt), ended), Ended: ended, Failed: r.State == api.Failed,
			})
		}
	}
}

// excused reports whether a failure was known not to be its node's fault when
// it happened. Blame that later evidence gave is left for the replay to find again.
func (r run) excused() bool {
	return r.Blame == fleet.BlamePlatform || r.Blame == fleet.BlameJob && r.BlamedBy == "rule"
}

// parseTime reads RFC 3339, and what other tools make of it. No zone is UTC. It returns zero for anything else.
func parseTime(text string) time.Time {
	text = strings.Replace(text, " ", "T", 1)
	for _, zone := range []string{"Z07:00", "Z0700", ""} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil && audit.Plausible(t) {
			return t.UTC()
		}
	}
	return time.Time{}
}
