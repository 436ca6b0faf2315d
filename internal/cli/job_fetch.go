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
		Short: "Unpack what a job's steps left in their archives",
		Long: `Unpack what a job's steps left in their archives. Where two left a file of one
name, the later keeps the name, and the earlier gets its step as a suffix.
A file that is in DIR already is replaced.`,
		Example: "  ostler job fetch nightly --to results",
		Args:    takes(1, 1),
	}
	cmd.Flags().StringVar(&dir, "to", "", "the folder to unpack into, which is made if need be")
	cmd.RunE = a.withJob(func(ctx context.Context, c *client.Client, j api.Job) error {
		if dir == "" {
			return usagef(cmd, "fetch needs --to, a folder to unpack into")
		}
		runs, err := client.Collect(c.Runs(ctx, j.ID, client.RunFilter{}))
		if err != nil {
			return err
		}
		files, err := unpackRuns(ctx, c, archivedLatestFirst(runs), dir)
		if err != nil {
			return err
		}
		if !j.State.Ended() {
			a.notef("job %s has not ended, and a step's archive comes only when the step has", fleet.ShortID(j.ID))
		}
		return a.print(fetched{dir, files}, func(w io.Writer) { fmt.Fprintf(w, "fetched %s to %s\n", count(len(files), "file"), line(dir)) })
	})
	return cmd
}

func archivedLatestFirst(runs []api.Run) []api.Run {
	runs = slices.DeleteFunc(runs, func(r api.Run) bool { return !r.Archived })
	slices.SortStableFunc(runs, func(a, b api.Run) int { return a.AssignedAt.Compare(b.AssignedAt) })
	slices.Reverse(runs)
	return runs
}

func unpackRuns(ctx context.Context, c *client.Client, runs []api.Run, dir string) ([]string, error) {
	made := os.MkdirAll(dir, 0o777)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot use the folder %s: %s", dir, cmp.Or(made, err)).Try("give --to a folder that you may write")
	}
	defer root.Close()
	u := archive.NewUnpacker(root)
	var failed []error // one lost archive is no reason to withhold the others
	for _, run := range runs {
		data, err := c.Archive(ctx, run.ID)
		if refusal := (*api.Error)(nil); errors.As(err, &refusal) && refusal.Code == string(fleet.NotFound) {
			failed = append(failed, err)
		} else if err != nil {
			return nil, err
		} else if err := u.Unpack(data, cmp.Or(run.Step, fleet.ShortID(run.ID))); err != nil {
			return nil, fleet.Refuse(fleet.Invalid, "cannot unpack the archive of run %s: %s", fleet.ShortID(run.ID), err).Try("give --to an empty folder, on a disk with room")
		}
	}
	return u.Files(), errors.Join(failed...)
}
