package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

var (
	jobStates = []string{string(api.Queued), string(api.Running), string(api.Succeeded), string(api.Failed), string(api.Cancelled), string(api.Preempted)}
	jobOrders = []string{"name", "user", "state", "category", "subcategory", "submitted", "duration"}
)

func (a *app) jobListCommand() *cobra.Command {
	var filter client.JobFilter
	var withRuns bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List jobs, newest first",
		Example: "  ostler job list --state failed --category oom\n  ostler job list --search nightly --sort -duration\n  ostler job list --watch",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			if filter.State != "" && !slices.Contains(jobStates, string(filter.State)) {
				return fleet.Refuse(fleet.Invalid, "unknown state %q", filter.State).Try("use one of: %s", strings.Join(jobStates, ", "))
			}
			jobs, err := client.Collect(c.Jobs(ctx, filter))
			if err != nil {
				return err
			}
			if withRuns {
				return a.printDetails(ctx, c, jobs)
			}
			return a.print(jobs, func(w io.Writer) { writeJobs(w, jobs) })
		}),
	}
	limitFlag(cmd, &filter.Limit, usualLimit, "jobs")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "only jobs in this `state`: "+strings.Join(jobStates, ", "))
	ownerFlag(cmd, &filter.User, "jobs")
	cmd.Flags().StringVar(&filter.Queue, "queue", "", "only this queue's jobs")
	cmd.Flags().StringVar(&filter.Category, "category", "", "only jobs whose last failed task has this category")
	cmd.Flags().StringVar(&filter.Subcategory, "subcategory", "", "only jobs whose last failed task has this subcategory")
	cmd.Flags().StringVar(&filter.Search, "search", "", "only jobs with this `text` in their title, or at the start of their id")
	cmd.Flags().StringVar(&filter.Sort, "sort", "", "the `order`: "+strings.Join(jobOrders, ", ")+"; a - before it reverses it")
	cmd.Flags().BoolVar(&withRuns, "runs", false, "show each job with all its runs, which as JSON is what ostler audit reads")
	return cmd
}

func (a *app) printDetails(ctx context.Context, c *client.Client, jobs []api.Job) (err error) {
	details := make([]jobDetail, len(jobs))
	for i, j := range jobs {
		if details[i], err = jobDetailOf(ctx, c, j, 0); err != nil {
			return err
		}
	}
	return a.print(details, func(w io.Writer) {
		for _, d := range details {
			writeJob(w, d, false)
			fmt.Fprintln(w)
		}
	})
}

func writeJobs(w io.Writer, jobs []api.Job) {
	t := newTable(w, "JOB", "NAME", "USER", "STATE", "SUCCEEDED", "CATEGORY", "SUBMITTED", "WAITING")
	for _, j := range jobs {
		t.row(fleet.ShortID(j.ID), clip(j.Title, 40), j.User, string(j.State), fmt.Sprintf("%d/%d", j.Tasks.Succeeded, j.Tasks.Total),
			categoryName(j.Category, j.Subcategory), moment(j.SubmittedAt), j.Waiting)
	}
	t.end()
}
