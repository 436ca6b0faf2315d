package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// fetched is what job fetch has unpacked.
type fetched struct {
	Folder string   `json:"folder"`
	Files  []string `json:"files"`
}

func (a *app) jobFetchCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "fetch JOB --to DIR",
		Short: "Bring back the files that a job has kept",
		Long: `Bring back the files that a job's --output-path has kept: those of one task into
DIR, and those of an array into DIR/task-0 and so on. A file that is there already
is replaced. It fails, having fetched the rest, if any were not kept.

For a job that takes whole nodes, unpack what its steps left in their archives.
Where two left a file of one name, the earlier gets its step as a suffix.`,
		Example: "  ostler job fetch nightly --to results",
		Args:    takes(1, 1),
	}
	cmd.Flags().StringVar(&dir, "to", "", "the folder to unpack into, which is made if need be")
	task := cmd.Flags().Int("task", 0, "only this task of an array, straight into the folder (default: all)")
	attempt := cmd.Flags().Int("attempt", 0, "this attempt at each task (default: the latest)")
	cmd.RunE = a.withJob(func(ctx context.Context, c *client.Client, j api.Job) error {
		var filter client.RunFilter
		steps, short := len(j.Spec.OutputPaths) == 0, fleet.ShortID(j.ID)
		if cmd.Flags().Changed("task") {
			filter.Task = task
		}
		if dir == "" {
			return usagef(cmd, "fetch needs --to, a folder to unpack into")
		}
		runs, err := client.Collect(c.Runs(ctx, j.ID, filter))
		if err != nil {
			return err
		}
		if !steps {
			if runs, err = withEarlierTries(ctx, c, j, filter, runs); err != nil {
				return err
			}
			if runs = oneForEachTask(runs, *attempt); len(runs) == 0 && (filter.Task != nil || *attempt != 0) {
				return fleet.Refuse(fleet.NotFound, "job %s has no such run", short).Try("see its runs with: ostler job show %s --all", short)
			}
		}
		made := os.MkdirAll(dir, 0o777)
		root, err := os.OpenRoot(dir)
		if err != nil {
			return fleet.Refuse(fleet.Invalid, "cannot use the folder %s: %s", dir, cmp.Or(made, err)).Try("give --to a folder that you may write")
		}
		defer root.Close()
		var files []string
		if steps {
			files, err = unpackRuns(ctx, c, archivedLatestFirst(runs), root)
		} else {
			files, err = fetchKept(ctx, c, runs, root, filter.Task == nil && j.Spec.Array != nil && *j.Spec.Array > 1)
		}
		if err != nil {
			return err
		}
		return a.concludeFetch(j, runs, fetched{dir, files})
	})
	return cmd
}

// withEarlierTries adds the runs of the tasks that a retry left out, as they had succeeded, for as long as those are on record.
func withEarlierTries(ctx context.Context, c *client.Client, j api.Job, filter client.RunFilter, runs []api.Run) ([]api.Run, error) {
	for j.RetryOf != "" {
		var err error
		j, err = c.Job(ctx, j.RetryOf)
		if isNotFound(err) {
			break
		} else if err != nil {
			return nil, err
		}
		earlier, err := client.Collect(c.Runs(ctx, j.ID, filter))
		if err != nil {
			return nil, err
		}
		runs = append(slices.DeleteFunc(earlier, func(r api.Run) bool { return r.State != api.Succeeded }), runs...)
	}
	slices.SortStableFunc(runs, func(a, b api.Run) int { return cmp.Compare(a.Task, b.Task) })
	return runs, nil
}

// concludeFetch says what has come, and what has not.
func (a *app) concludeFetch(j api.Job, runs []api.Run, got fetched) error {
	bare := slices.DeleteFunc(slices.Clone(runs), func(r api.Run) bool { return r.Kept != nil && (r.Kept.Files > 0 || r.Kept.LeftOut != "") })
	switch short := fleet.ShortID(j.ID); {
	case !j.State.Ended() && j.Spec.Nodes != nil:
		a.notef("job %s has not ended, and a step's archive comes only when the step has", short)
	case j.Spec.Nodes != nil:
	case len(j.Spec.OutputPaths) == 0:
		a.notef("job %s keeps no files, since it has no --output-path", short)
	case !j.State.Ended():
		a.notef("job %s has not ended, and a run's files come only when the run has", short)
	case len(bare) > 0:
		a.notef("%s left nothing that matches %s; the first is task %d", count(len(bare), "task"), line(fleet.ShellWords(j.Spec.OutputPaths...)), bare[0].Task)
	}
	if err := a.print(got, func(w io.Writer) {
		fmt.Fprintf(w, "fetched %s to %s\n", count(len(got.Files), "file"), line(got.Folder))
	}); err != nil {
		return err
	}
	if a.noteLeftOut(runs) > 0 {
		return exitStatus(1)
	}
	return nil
}

func archivedLatestFirst(runs []api.Run) []api.Run {
	runs = slices.DeleteFunc(runs, func(r api.Run) bool { return !r.Archived })
	slices.SortStableFunc(runs, func(a, b api.Run) int { return a.AssignedAt.Compare(b.AssignedAt) })
	slices.Reverse(runs)
	return runs
}

func unpackRuns(ctx context.Context, c *client.Client, runs []api.Run, root *os.Root) ([]string, error) {
	u := archive.NewUnpacker(root)
	var failed []error // one lost archive is no reason to withhold the others
	for _, run := range runs {
		data, err := c.Archive(ctx, run.ID)
		if isNotFound(err) {
			failed = append(failed, err)
		} else if err != nil {
			return nil, err
		} else if err := u.Unpack(data, cmp.Or(run.Step, fleet.ShortID(run.ID))); err != nil {
			return nil, fleet.Refuse(fleet.Invalid, "cannot unpack the archive of run %s: %s", fleet.ShortID(run.ID), err).Try("give --to an empty folder, on a disk with room")
		}
	}
	return u.Files(), errors.Join(failed...)
}
