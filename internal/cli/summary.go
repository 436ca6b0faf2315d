package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A jobDetail is a job with its runs, as `job show` prints it.
type jobDetail struct {
	api.Job
	Failures []api.Failure `json:"failures"`
	// PassedOnRetry lists the tasks that succeeded, and not at their first attempt.
	PassedOnRetry []int     `json:"passed_on_retry"`
	Runs          []api.Run `json:"runs"`
}

// jobDetailOf fetches a job's failures and up to limit of its runs, or all for 0.
func jobDetailOf(ctx context.Context, c *client.Client, j api.Job, limit int) (d jobDetail, err error) {
	d.Job, d.PassedOnRetry = j, []int{}
	if j.Tasks.Retried > 0 && j.Spec.Nodes != nil { // The runs of a whole-node job are its steps, and have no cause.
		d.PassedOnRetry = []int{0}
	} else if j.Tasks.Retried > 0 {
		for run, err := range c.Runs(ctx, j.ID, client.RunFilter{State: api.Succeeded, Again: true}) {
			if err != nil {
				return d, err
			}
			d.PassedOnRetry = append(d.PassedOnRetry, run.Task)
		}
	}
	if d.Failures, err = c.Failures(ctx, j.ID); err != nil {
		return d, err
	}
	d.Runs, err = client.Collect(c.Runs(ctx, j.ID, client.RunFilter{Limit: limit}))
	return d, err
}

// A shape says whether a program that reads a summary expects one job or a list of them.
type shape bool

const (
	asOne  shape = true
	asList shape = false
)

// summarise prints how jobs ended, and fails unless they all succeeded.
func (a *app) summarise(ctx context.Context, c *client.Client, jobs []api.Job, s shape) (err error) {
	limit := 0
	if a.format == formatTable {
		limit = 1 // a summary shows no runs
	}
	details := make([]jobDetail, len(jobs))
	for i, j := range jobs {
		if details[i], err = jobDetailOf(client.Patient(ctx), c, j, limit); err != nil {
			return err
		}
	}
	var value any = details
	if s == asOne {
		value = details[0]
	}
	var nodes []api.Node
	if slices.ContainsFunc(details, func(d jobDetail) bool { return len(d.Failures) > 0 }) {
		if nodes, err = c.Nodes(client.Patient(ctx)); err != nil {
			return err
		}
	}
	if err := a.print(value, func(w io.Writer) { writeSummary(w, details); writeConvicted(w, nodes, jobs[0].SubmittedAt) }); err != nil {
		return err
	}
	if slices.ContainsFunc(jobs, func(j api.Job) bool { return j.State != api.Succeeded }) {
		return exitStatus(1)
	}
	return nil
}

func writeSummary(w io.Writer, jobs []jobDetail) {
	t := newTable(w, "JOB", "NAME", "STATE", "TOOK", "TASKS")
	for _, j := range jobs {
		t.row(fleet.ShortID(j.ID), j.Name, string(j.State), took(j.SubmittedAt, j.EndedAt), tally(j.Tasks))
	}
	t.end()
	writeFailures(w, jobs...)
	writeRetried(w, jobs...)
}

// writeRetried names the tasks that passed only on a retry, which a green job would otherwise hide.
func writeRetried(w io.Writer, jobs ...jobDetail) {
	heading := "\nPassed only on a retry:\n"
	for _, j := range jobs {
		if tasks := j.PassedOnRetry; len(tasks) > 0 {
			fmt.Fprintf(w, "%s  %s of %s: %s\n", heading, count(len(tasks), "task"), fleet.ShortID(j.ID), ranges(tasks))
			heading = ""
		}
	}
}

// writeConvicted names the nodes that have been convicted, or held by automation, since a time.
func writeConvicted(w io.Writer, nodes []api.Node, since time.Time) {
	heading := "\nNodes at fault:\n"
	for _, n := range nodes {
		reason := ""
		if n.Verdict != nil && !n.Verdict.At.Before(since) {
			reason = cmp.Or(trouble(n), n.Verdict.Reason)
		} else if slices.ContainsFunc(n.Holds, func(h api.Hold) bool { return h.Owner != string(fleet.HeldByPerson) && !h.At.Before(since) }) {
			reason = trouble(n)
		}
		if reason != "" {
			fmt.Fprintf(w, "%s  %s is %s: %s\n", heading, n.Name, screenOf(w).state(n.State), line(reason))
			heading = ""
		}
	}
}

// A failureGroup is the failures of several jobs that have one label.
type failureGroup struct {
	api.Failure
	job api.Job // of the example
}

// writeFailures writes the jobs' failures by category, the most frequent first.
func writeFailures(w io.Writer, jobs ...jobDetail) {
	var groups []failureGroup
	for _, j := range jobs {
		failures := j.Failures
		if len(failures) == 0 && j.Message != "" { // it was rejected, and has no runs
			failures = []api.Failure{{Category: j.Category, Subcategory: j.Subcategory, Message: j.Message}}
		}
		for _, f := range failures {
			i := slices.IndexFunc(groups, func(g failureGroup) bool {
				return g.Category == f.Category && g.Subcategory == f.Subcategory && g.Hint == f.Hint && g.Blame == f.Blame
			})
			if i < 0 {
				groups = append(groups, failureGroup{f, j.Job})
			} else {
				groups[i].Runs, groups[i].Tasks = groups[i].Runs+f.Runs, groups[i].Tasks+f.Tasks
				if f.Node != groups[i].Node || f.Nodes > 1 {
					groups[i].Nodes = 2 // or more
				}
			}
		}
	}
	if len(groups) == 0 {
		return
	}
	slices.SortStableFunc(groups, func(a, b failureGroup) int { return b.Tasks - a.Tasks })
	fmt.Fprintln(w, "\nFailures by category:")
	for _, g := range groups {
		name := line(categoryName(g.Category, g.Subcategory))
		if name == "" {
			name = "(no category)"
		}
		if g.Runs == 0 {
			fmt.Fprintf(w, "\n  %s\n", name)
		} else {
			runs := count(g.Runs, "run")
			if g.Tasks < g.Runs {
				runs += " of " + count(g.Tasks, "task")
			}
			if g.Nodes == 1 {
				runs += " on " + g.Node
			}
			fmt.Fprintf(w, "\n  %s: %s (blame: %s), such as task %d of %s\n", name, runs, g.Blame, g.Task, fleet.ShortID(g.job.ID))
		}
		writeMessage(w, "    ", g.Message, g.Hint)
	}
}

// writeMessage writes a failure's message and its hint, indented.
func writeMessage(w io.Writer, prefix, message, hint string) {
	indent(w, prefix, strings.TrimRight(message, ": \n"))
	if hint != "" {
		var text strings.Builder
		indent(&text, prefix, "hint: "+hint)
		fmt.Fprint(w, prefix, screenOf(w).labelled(strings.TrimPrefix(text.String(), prefix)))
	}
}
