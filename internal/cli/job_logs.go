package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const everyAttempt = -1

type logOptions struct {
	task           *int // nil for all
	attempt        int  // 0 for the latest, or everyAttempt
	follow         bool
	stdout, stderr io.Writer // where the run's two streams go
	// strict makes output that is gone an error, rather than a note.
	strict bool
	// exact makes a gap in the output an error, since a program is reading it.
	exact bool
	// stdoutOf, if it is set, takes the place of stdout for each run.
	stdoutOf func(api.Run) io.Writer
	// earlier are the runs that succeeded in the jobs that this one retries.
	earlier []api.Run
}

var errUnwritable = errors.New("write the output")

// nodeReturn is how long a follower waits for the node of a run that has ended, to read the rest of its output.
const nodeReturn = 30 * time.Second

func (a *app) jobLogsCommand() *cobra.Command {
	opts := logOptions{strict: true}
	cmd := &cobra.Command{
		Use:   "logs JOB",
		Short: "Print what a job's runs printed",
		Long: `Print what a job's runs printed, on both streams. It is read from their nodes;
when a node no longer has it, the server still has a failed run's tail.
For a job that job retry made, that includes the tasks that had already succeeded.`,
		Example: "  ostler job logs -f checksum --task 7",
		Args:    takes(1, 1),
	}
	task := cmd.Flags().Int("task", 0, "only this task of an array (default: each in turn)")
	cmd.Flags().IntVar(&opts.attempt, "attempt", 0, "this attempt at the task (default: the latest)")
	cmd.Flags().BoolVarP(&opts.follow, "follow", "f", false, "go on printing until the job ends")
	cmd.RunE = a.withJob(func(ctx context.Context, c *client.Client, j api.Job) error {
		if cmd.Flags().Changed("task") {
			if opts.task = task; *task < 0 || *task >= *j.Spec.Array {
				return fleet.Refuse(fleet.NotFound, "job %s has no task %d", fleet.ShortID(j.ID), *task).Try("its tasks are numbered from 0 to %d", *j.Spec.Array-1)
			}
		}
		opts.stdout, opts.stderr = a.stdout, a.stdout
		opts.exact = !isTerminal(a.stdout)
		var err error
		if j.Spec.Nodes == nil {
			opts.earlier, err = withEarlierTries(ctx, c, j, client.RunFilter{Task: opts.task}, nil)
		}
		if err != nil {
			return err
		}
		_, err = a.printLogs(ctx, c, j, opts)
		return err
	})
	return cmd
}

// printLogs prints the output of a job's runs, and returns the job as it was last seen.
func (a *app) printLogs(ctx context.Context, c *client.Client, j api.Job, opts logOptions) (api.Job, error) {
	if opts.follow {
		ctx = client.Patient(ctx)
	}
	printed := make(map[string]bool)
	var gone []error
	// incomplete is about the latest attempt at a task, since nobody needs the output of those that it replaced.
	incomplete := make(map[int]error)
	joined := false
	wrote := make(map[int]bool) // by task
	for tell := a.teller(); ; {
		runs, err := client.Collect(c.Runs(ctx, j.ID, client.RunFilter{Task: opts.task}))
		if err != nil {
			return j, err
		}
		if opts.attempt == 0 {
			_, runs = splitAtLastStart(runs)
		}
		runs = slices.Concat(opts.earlier, runs)
		slices.SortStableFunc(runs, func(a, b api.Run) int { return cmp.Compare(a.Task, b.Task) })
		runs = chosenRuns(runs, opts.attempt)
		for _, run := range runs {
			if printed[run.ID] {
				continue
			}
			if run.Step != "" {
				a.notef("==> %s <==", stepName(run))
			} else if j.Tasks.Total+len(opts.earlier) > 1 && opts.task == nil || run.Attempt > 1 && len(printed) > 0 {
				a.notef("==> task %d, attempt %d, on %s <==", run.Task, run.Attempt, run.Node)
			}
			printed[run.ID] = true
			if run.Step == "" {
				delete(incomplete, run.Task)
			}
			runOpts := opts
			if opts.stdoutOf != nil {
				runOpts.stdout = opts.stdoutOf(run)
			}
			if opts.strict && opts.exact && a.format == formatTable && run.Step == "" {
				earlier := wrote[run.Task]
				runOpts.stdout = writerFunc(func(p []byte) (int, error) {
					wrote[run.Task] = true
					joined = joined || earlier
					return opts.stdout.Write(p)
				})
				runOpts.stderr = runOpts.stdout
			}
			err := a.printWholeOutput(ctx, c, run, runOpts)
			gap, hasGap := errors.AsType[incompleteOutput](err)
			switch {
			case err == nil:
			case !hasGap:
				return j, err
			case takenBack(ctx, c, run):
			case gap.Code == fleet.NotFound && (opts.strict || !opts.exact):
				gone = append(gone, gap.Refusal)
			case opts.exact:
				incomplete[run.Task] = gap
			}
		}
		if !opts.follow || j.State.Ended() || opts.task != nil && len(runs) == 1 && runs[0].State.Ended() {
			break
		}
		if j, err = c.WatchJob(ctx, j, refresh); err != nil {
			return j, err
		}
		if j.Waiting != "" && (j.Tasks.Running == 0 || j.Lease != "") {
			tell("job %s is waiting: %s", fleet.ShortID(j.ID), j.Waiting)
		}
	}
	switch {
	case opts.strict && len(printed) == 0:
		a.notef("job %s %s, and has no such run to print%s", fleet.ShortID(j.ID), outcomeOf(j.State), because(j.Waiting))
	case opts.strict && len(gone) > 0:
		return j, gone[0]
	case len(gone) > 0:
		a.notef("%s", gone[0])
	}
	if joined {
		return j, joinedOutput(j, "get the last attempt's alone with: ostler job logs "+fleet.ShortID(j.ID))
	}
	if len(incomplete) > 0 {
		return j, incomplete[slices.Min(slices.Collect(maps.Keys(incomplete)))]
	}
	return j, nil
}

// printWholeOutput prints a run's output, and returns an incompleteOutput if some of it is no longer to be had.
func (a *app) printWholeOutput(ctx context.Context, c *client.Client, run api.Run, opts logOptions) error {
	dropped, err := a.printOutput(ctx, c, run, opts)
	if refusal, _ := errors.AsType[*api.Error](err); outputIsGone(err) {
		return incompleteOutput{&fleet.Refusal{Code: fleet.NotFound, Cause: refusal.Message, Remedy: refusal.Remedy}}
	}
	if err != nil || dropped == 0 {
		return err
	}
	return incompleteOutput{fleet.Refuse(fleet.Conflict, "the output of task %d is incomplete: node %s did not keep %d bytes of it", run.Task, run.Node, dropped).
		Try("have the job write it to a file, and name that with --output-path; or raise runs.maxOutput, or for ostler run, runs.maxAttachedOutput")}
}

func outputIsGone(err error) bool {
	var refusal *api.Error
	return errors.As(err, &refusal) && (refusal.Status == http.StatusNotFound || refusal.Status == http.StatusServiceUnavailable)
}

// takenBack reports whether a run that was assigned ahead has turned out never to have started. Its task gets another.
func takenBack(ctx context.Context, c *client.Client, run api.Run) bool {
	if run.State.Ended() {
		return false
	}
	_, err := c.Run(ctx, run.ID)
	var refusal *api.Error
	return errors.As(err, &refusal) && refusal.Status == http.StatusNotFound
}

func stepName(run api.Run) string { return run.Step + " of " + strings.Join(run.Targets, ",") }

// chosenRuns keeps the given attempt at each task, or for 0 the latest, and every step.
func chosenRuns(runs []api.Run, attempt int) (chosen []api.Run) {
	for i, run := range runs {
		if latest := i+1 == len(runs) || runs[i+1].Task != run.Task; run.Attempt == attempt || attempt == 0 && (latest || run.Step != "") || attempt == everyAttempt {
			chosen = append(chosen, run)
		}
	}
	return chosen
}

// An outputRecord is a piece of output, for -o json and yaml.
type outputRecord struct {
	Instance string `json:"instance,omitempty"`
	Task     int    `json:"task"`
	Attempt  int    `json:"attempt"`
	Stderr   bool   `json:"stderr"`
	Text     string `json:"text"`
}

// printOutput prints what there is of a run's output, and returns how many bytes its node had dropped.
func (a *app) printOutput(ctx context.Context, c *client.Client, run api.Run, opts logOptions) (dropped int64, err error) {
	for offset := int64(0); ; {
		output, err := readOutput(ctx, c, run, offset, opts.follow)
		if err != nil {
			return dropped, err
		}
		if output.Note != "" {
			a.notef("[%s]", output.Note)
		} else {
			dropped += output.Skipped
		}
		if output.Skipped > 0 {
			a.notef("\n[%d bytes of output were not kept]", output.Skipped)
		}
		for _, piece := range output.Pieces {
			switch {
			case opts.strict && a.format != formatTable:
				err = a.printRecord(outputRecord{run.Instance, run.Task, run.Attempt, piece.Stderr, string(piece.Data)})
			case piece.Stderr:
				_, err = opts.stderr.Write(piece.Data)
			default:
				_, err = opts.stdout.Write(piece.Data)
			}
			if err != nil {
				return dropped, fmt.Errorf("%w: %w", errUnwritable, err)
			}
		}
		if output.Done || !opts.follow && output.Next == offset {
			return dropped, nil
		}
		offset = output.Next
	}
}

// readOutput reads a stretch of output. A follower waits for the node of a run that has
// succeeded, since a restart of its agent or of the server must not cost the rest of the output.
func readOutput(ctx context.Context, c *client.Client, run api.Run, offset int64, follow bool) (api.Output, error) {
	deadline := time.Now().Add(nodeReturn)
	for wasAway := true; ; {
		output, err := c.Output(ctx, run.ID, offset, follow)
		if !follow || !wasAway || !outputIsGone(err) || time.Now().After(deadline) {
			return output, err
		}
		if ended, _ := c.Run(ctx, run.ID); ended.State != api.Succeeded {
			return output, err
		}
		// The node may have come back since the read, so one more follows in any case.
		node, _ := c.Node(ctx, run.Node)
		wasAway = node.Name != "" && !node.Reachable
		if err := sleep(ctx, refresh); err != nil {
			return output, err
		}
	}
}
