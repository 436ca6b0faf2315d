package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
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
DIR, and those of an array into DIR/task-0 and so on. An array's tasks that did not
succeed are set apart, as in DIR/failed/task-3. A file that is there already is
replaced. It fails if it finds nothing, and, having fetched the rest, if any file
was not kept.

With --all, also bring the other new or changed files that the runs left on their
nodes, where they stay for an hour unless the site says otherwise.

For a job that takes whole nodes, unpack what its steps left in their archives.
Where two left a file of one name, the earlier gets its step as a suffix.`,
		Example: `  ostler job fetch nightly --to results
  ostler job fetch train --all --to rescued`,
		Args: takes(1, 1),
	}
	cmd.Flags().StringVar(&dir, "to", "", "the folder to unpack into, which is made if need be")
	all := cmd.Flags().Bool("all", false, "also the files that no --output-path named, from the nodes")
	task := cmd.Flags().Int("task", 0, "only this task of an array, straight into the folder (default: all)")
	attempt := cmd.Flags().Int("attempt", 0, "this attempt at each task (default: the latest)")
	cmd.RunE = a.withJob(func(ctx context.Context, c *client.Client, j api.Job) error {
		var filter client.RunFilter
		steps := j.Spec.Nodes != nil
		short := fleet.ShortID(j.ID)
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
		f := &fetcher{client: c, root: root, leftovers: *all, apart: filter.Task == nil && j.Spec.Array != nil && *j.Spec.Array > 1}
		if err := f.fetch(ctx, runs); err != nil {
			return err
		}
		return a.concludeFetch(j, runs, f, dir)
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
func (a *app) concludeFetch(j api.Job, runs []api.Run, f *fetcher, dir string) error {
	short := fleet.ShortID(j.ID)
	if len(f.files) > 0 || a.format != formatTable {
		got := fetched{Folder: dir, Files: append([]string{}, f.files...)}
		err := a.print(got, func(w io.Writer) { fmt.Fprintf(w, "fetched %s to %s\n", count(len(got.Files), "file"), line(dir)) })
		if err != nil {
			return err
		}
	}
	if !j.State.Ended() && len(f.files) > 0 {
		a.notef("job %s has not ended, and a run's files come only when the run has", short)
	}
	a.noteUnsuccessful(f)
	skipped := a.noteSkippedLinks(runs)
	var leftOut int
	if f.leftovers {
		a.noteWithheld(runs)
		leftOut = a.noteLeftOut(f.unrescued)
	} else {
		leftOut = a.noteLeftOut(runs)
		unmatched := a.noteUnmatched(runs)
		if unmatched+leftOut > 0 && len(f.files) > 0 {
			a.noteLeftovers(j, runs)
		}
	}
	switch {
	case len(f.missing) > 0:
		return f.failure()
	case len(f.files) == 0:
		return nothingFetched(j, runs, f.leftovers)
	case leftOut+skipped > 0:
		return exitStatus(1)
	}
	return nil
}

// nothingFetched says why a fetch has found no file.
func nothingFetched(j api.Job, runs []api.Run, triedLeftovers bool) error {
	short := fleet.ShortID(j.ID)
	left := sumLeftovers(runs)
	switch {
	case !j.State.Ended():
		return fleet.Refuse(fleet.NotFound, "job %s has no files yet, since a run's come only when it has ended", short).Try("wait for it with: ostler job wait %s", short)
	case triedLeftovers:
		return fleet.Refuse(fleet.NotFound, "job %s has left no files that can be fetched", short).Try("see how its runs ended with: ostler job show %s", short)
	case slices.ContainsFunc(runs, isIncomplete):
		return fleet.Refuse(fleet.NotFound, "none of the files of job %s reached the server", short).Try("get them from the node soon, with: ostler job fetch %s --all --to DIR", short)
	case left.Files > 0:
		return fleet.Refuse(fleet.NotFound, "job %s has kept no files, and left %s on %s", short, count(left.Files, "file"), left.where).
			Try("get those soon, with: ostler job fetch %s --all --to DIR", short)
	case j.Spec.Nodes != nil:
		return fleet.Refuse(fleet.NotFound, "job %s has kept no files", short).Try("have its steps leave their files in $OSTLER_ARCHIVE")
	}
	return fleet.Refuse(fleet.NotFound, "job %s has kept no files", short).Try("name the files to keep with --output-path, relative to the working folder")
}
