package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) jobCommand() *cobra.Command {
	cmd := group("job", "See, wait for, cancel and retry jobs",
		a.jobListCommand(), a.jobShowCommand(), a.jobLogsCommand(), a.jobFetchCommand(), a.jobWaitCommand(), a.jobCancelCommand(), a.jobRetryCommand())
	cmd.Long = "See, wait for, cancel and retry jobs.\n\nJOB is an id, a unique prefix of one, the name of one of your own jobs, or\nUSER/NAME for another user's. A name means the newest job that has it."
	cmd.Example = "  ostler job list --state failed\n  ostler job show checksum\n  ostler job logs -f checksum"
	return cmd
}

// noteGuessedJobs has a command say, once for each, when it has taken a bare name for another user's job.
func (a *app) noteGuessedJobs(cmd *cobra.Command) {
	var told sync.Map
	cmd.SetContext(client.OnGuessedJob(cmd.Context(), func(fullName string) {
		_, before := told.LoadOrStore(fullName, true)
		if !before {
			a.notef("warning: you have no job of that name, so this is %s", line(fullName))
		}
	}))
}

// withJob makes a command's body of one that acts on the job that its argument names.
func (a *app) withJob(run func(context.Context, *client.Client, api.Job) error) func(*cobra.Command, []string) error {
	return a.online(func(ctx context.Context, c *client.Client, args []string) error {
		j, err := c.Job(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, j)
	})
}

func (a *app) jobWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait JOB",
		Short:   "Wait for a job to end, and exit 0 only if it succeeded",
		Long:    "Wait for a job to end, and exit 0 only if it succeeded. It waits out a restart\nof the server. Interrupting it leaves the job running.",
		Example: "  ostler job wait checksum --timeout 10m",
		Args:    takes(1, 1),
	}
	timeout := timeoutFlag(cmd, "give up after this long, and leave the job running")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		waiting, stop := timeout.bound(ctx)
		defer stop()
		j, err := c.ExactJob(client.Patient(waiting), args[0])
		jobs := []api.Job{j}
		if err == nil {
			err = a.showProgress(waiting, c, jobs)
		}
		if err != nil && ranOut(waiting) {
			return fleet.Refuse(fleet.Unavailable, "job %s has not ended after %s", args[0], timeout).Try("wait again, or see why with: ostler job show %s", args[0])
		} else if err != nil {
			return err
		}
		return a.summarise(ctx, c, jobs, asOne)
	})
	return cmd
}

func (a *app) jobCancelCommand() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:     "cancel JOB",
		Short:   "Cancel a job",
		Long:    "Cancel a job. Its runs get SIGTERM and then SIGKILL, and the command waits a\nlittle for them to stop.",
		Example: "  ostler job cancel checksum",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			j, err := c.Cancel(ctx, args[0])
			if err == nil && !detach {
				j, err = awaitStop(ctx, c, j, stopWait)
			}
			if err != nil {
				return err
			}
			return a.print(j, func(w io.Writer) {
				switch short := fleet.ShortID(j.ID); {
				case !j.State.Ended():
					fmt.Fprintf(w, "job %s is being cancelled: %s yet to stop\n", short, count(j.Tasks.Running, "run"))
				case j.State == api.Cancelled:
					fmt.Fprintf(w, "job %s was cancelled\n", short)
				default:
					fmt.Fprintf(w, "job %s had already %s\n", short, strings.Replace(outcomeOf(j.State), "was", "been", 1))
				}
			})
		}),
	}
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "do not wait for its runs to stop")
	return cmd
}

func (a *app) jobRetryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry JOB",
		Short: "Run a finished job's unsuccessful tasks again",
		Long: `Run a finished job's failed and cancelled tasks again, under their old numbers.
They make a new job, whose id is printed. The old job stays as it ended.`,
		Example: "  ostler job wait $(ostler job retry checksum)",
		Args:    takes(1, 1),
	}
	keyed := keyFlag(cmd)
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		j, err := c.Retry(keyed(ctx), args[0])
		if err != nil {
			return err
		}
		a.notef("retrying %s of job %s as a new job", count(j.Tasks.Total, "task"), fleet.ShortID(j.RetryOf))
		return a.printSubmitted(j)
	})
	return cmd
}
