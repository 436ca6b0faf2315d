package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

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
}

func (a *app) jobLogsCommand() *cobra.Command {
	opts := logOptions{strict: true}
	cmd := &cobra.Command{
		Use:   "logs JOB",
		Short: "Print what a job's runs printed",
		Long: `Print what a job's runs printed, on both streams. It is read from their nodes;
when a node no longer has it, the server still has a failed run's tail.`,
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
		_, err := a.printLogs(ctx, c, j, opts)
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
	for tell := a.teller(); ; {
		runs, err := client.Collect(c.Runs(ctx, j.ID, client.RunFilter{Task: opts.task}))
		if err != nil {
			return j, err
		}
		runs = chosenRuns(runs, opts.attempt)
		for _, run := range runs {
			if printed[run.ID] {
				continue
			}
			if run.Step != "" {
				a.notef("==> %s <==", stepName(run))
			} else if j.Tasks.Total > 1 && opts.task == nil || run.Attempt > 1 && len(printed) > 0 {
				a.notef("==> task %d, attempt %d, on %s <==", run.Task, run.Attempt, run.Node)
			}
			printed[run.ID] = true
			if err := a.printOutput(ctx, c, run, opts); outputIsGone(err) {
				if !takenBack(ctx, c, run) {
					gone = append(gone, err)
				}
			} else if err != nil {
				return j, err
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
	return j, nil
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

func (a *app) printOutput(ctx context.Context, c *client.Client, run api.Run, opts logOptions) error {
	for offset := int64(0); ; {
		output, err := c.Output(ctx, run.ID, offset, opts.follow)
		if err != nil {
			return err
		}
		if output.Note != "" {
			a.notef("[%s]", output.Note)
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
				return fmt.Errorf("write the output: %w", err)
			}
		}
		if output.Done || !opts.follow && output.Next == offset {
			return nil
		}
		offset = output.Next
	}
}
