package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// shownRuns is how many runs fit on a screen with the rest of a job.
const shownRuns = 20

func (a *app) jobShowCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "show JOB",
		Short:   "Show a job, its runs, and why it waits or failed",
		Example: "  ostler job show checksum\n  ostler job show checksum -o json | jq '.runs[].node'",
		Args:    takes(1, 1),
		RunE: a.withJob(func(ctx context.Context, c *client.Client, j api.Job) error {
			brief := a.format == formatTable && !all && j.Tasks.Total > shownRuns
			limit := 0
			if brief {
				limit = 1
			}
			detail, err := jobDetailOf(ctx, c, j, limit)
			if err == nil && brief {
				detail.Runs, err = notableRuns(ctx, c, j)
			}
			if err != nil {
				return err
			}
			return a.print(detail, func(w io.Writer) { writeJob(w, detail, brief) })
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "show every run of a large array, as JSON and YAML always do")
	return cmd
}

// notableRuns returns some of a large array's runs: the failed ones, and then those still going.
func notableRuns(ctx context.Context, c *client.Client, j api.Job) (runs []api.Run, err error) {
	for _, state := range []api.State{api.Failed, api.Running} {
		if len(runs) == shownRuns {
			break
		}
		more, err := client.Collect(c.Runs(ctx, j.ID, client.RunFilter{State: state, Limit: shownRuns - len(runs)}))
		if err != nil {
			return nil, err
		}
		runs = append(runs, more...)
	}
	return runs, nil
}

func writeJob(w io.Writer, d jobDetail, brief bool) {
	state := string(d.State)
	if d.Cancelling {
		state += " (being cancelled)"
	}
	t := newTable(w)
	t.field("Job", d.ID)
	t.field("Name", d.Name)
	t.field("State", state)
	t.field("Waiting", d.Waiting)
	if d.State == api.Cancelled && d.Category == "" || d.State == api.Preempted {
		t.field("Why", strings.Join(strings.Fields(d.Message), " "))
	}
	t.field("Tasks", tally(d.Tasks))
	t.field("Flavor", d.Spec.Flavor)
	t.field("Lease", d.Lease)
	t.field("Targets", strings.Join(d.Targets, " "))
	t.field("Playbook", d.Spec.Playbook)
	t.field("Image", d.Spec.Image)
	t.field("Cluster", d.Spec.Cluster)
	t.field("Command", fleet.ShellWords(d.Spec.Command...))
	t.field("Variables", strings.Join(slices.Sorted(maps.Keys(d.Spec.Env)), " "))
	t.field("Workdir", d.Spec.Workdir)
	t.field("Input", d.Spec.Input)
	t.field("Output paths", fleet.ShellWords(d.Spec.OutputPaths...))
	t.field("CPU", d.Spec.CPU)
	t.field("Memory", d.Spec.Memory)
	t.field("Devices", string(fleet.CountsOf(d.Spec.Resources)))
	if d.Spec.GPUs > 0 {
		t.field("GPUs", strconv.Itoa(d.Spec.GPUs))
	}
	t.field("On", d.Spec.On)
	t.field("Selector", d.Spec.Selector)
	t.field("After", strings.Join(d.Spec.After, " "))
	t.field("Priority class", d.Spec.PriorityClass)
	t.field("Timeout", d.Spec.Timeout)
	if d.Spec.Priority != 0 {
		t.field("Priority", strconv.Itoa(d.Spec.Priority))
	}
	t.field("Retry policy", d.Spec.RetryPolicy)
	t.field("Retry of", d.RetryOf)
	t.field("Submitted", fmt.Sprintf("%s by %s, to queue %s", moment(d.SubmittedAt), d.User, d.Queue))
	t.field("Ended", moment(d.EndedAt))
	if d.Tasks.Total == 1 && len(d.Runs) > 0 {
		t.field("Rule", d.Runs[len(d.Runs)-1].Rule)
		t.field("Has", strings.Join(d.Runs[len(d.Runs)-1].Devices, " "))
		t.field("Pod", d.Runs[len(d.Runs)-1].Pod)
		t.field("Scratch", d.Runs[len(d.Runs)-1].Scratch)
		t.field("Kept", describeKept(d.Runs[len(d.Runs)-1].Kept))
		t.field("Left on node", describeLeftovers(d.Runs[len(d.Runs)-1]))
	}
	t.end()

	if len(d.Runs) > 0 {
		fmt.Fprintln(w)
		writeRuns(w, d.Runs)
		if brief {
			fmt.Fprintf(w, "(up to %d failed and running runs; --all shows every one)\n", shownRuns)
		}
	}
	writeFailures(w, d)
	writeRetried(w, d)
}

func writeRuns(w io.Writer, runs []api.Run) {
	t := newTable(w, "TASK", "ATTEMPT", "NODE", "STATE", "EXIT", "TOOK", "CATEGORY", "BLAME", "CAUSE")
	for _, r := range runs {
		exit := r.Signal
		if exit == "" && r.ExitCode != nil {
			exit = strconv.Itoa(*r.ExitCode)
		}
		cause := r.Cause
		if r.Step != "" {
			cause = stepName(r)
		}
		t.row(strconv.Itoa(r.Task), strconv.Itoa(r.Attempt), r.Node, string(r.State), exit, took(r.StartedAt, r.EndedAt),
			categoryName(r.Category, r.Subcategory), r.Blame, cause)
	}
	t.end()
}
