package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// shownLeftOut is how many runs are named, of those whose files were not all kept.
const shownLeftOut = 5

// oneForEachTask returns each task's run of an attempt, or for 0 its last. The runs are by task and then attempt.
func oneForEachTask(runs []api.Run, attempt int) (chosen []api.Run) {
	for i, run := range runs {
		if last := i == len(runs)-1 || runs[i+1].Task != run.Task; run.Attempt == attempt || attempt == 0 && last {
			chosen = append(chosen, run)
		}
	}
	return chosen
}

// fetchKept unpacks what runs have kept: each in a folder for its task if they are to be apart.
func fetchKept(ctx context.Context, c *client.Client, runs []api.Run, root *os.Root, apart bool) ([]string, error) {
	files := []string{}
	var missing []error // one lost archive is no reason to withhold the others
	for _, run := range runs {
		if run.Kept == nil || run.Kept.Files == 0 {
			continue
		}
		folder := "."
		if apart {
			folder = fmt.Sprintf("task-%d", run.Task)
		}
		names, err := fetchRun(ctx, c, run, root, folder)
		if isNotFound(err) {
			missing = append(missing, err)
		} else if err != nil {
			return nil, err
		}
		for _, name := range names {
			files = append(files, path.Join(folder, name))
		}
	}
	return files, errors.Join(missing...)
}

func fetchRun(ctx context.Context, c *client.Client, run api.Run, root *os.Root, folder string) (names []string, err error) {
	from, to := io.Pipe()
	var download errgroup.Group
	download.Go(func() error { err := c.Files(ctx, run.ID, to); to.CloseWithError(err); return err })
	if err = archive.MakeFolder(root, folder); err == nil {
		root, err = root.OpenRoot(folder)
	}
	if err == nil {
		defer root.Close()
		names, err = archive.UnpackTree(from, root)
	}
	from.Close()
	if failed := download.Wait(); failed != nil && !errors.Is(failed, io.ErrClosedPipe) {
		return nil, failed
	} else if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot unpack the files of run %s: %s", fleet.ShortID(run.ID), err).Try("give --to an empty folder, on a disk with room")
	}
	return names, nil
}

// noteLeftOut tells of the runs whose files were not all kept, and returns how many those are.
func (a *app) noteLeftOut(runs []api.Run) int {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r api.Run) bool { return r.Kept == nil || r.Kept.LeftOut == "" })
	for _, run := range runs[:min(len(runs), shownLeftOut)] {
		a.notef("task %d did not keep: %s", run.Task, line(run.Kept.LeftOut))
	}
	if more := len(runs) - shownLeftOut; more > 0 {
		a.notef("and %d more; job show --all -o json has them all", more)
	}
	return len(runs)
}

// describeKept returns what job show says of a run's files.
func describeKept(k *api.Kept) string {
	switch {
	case k == nil:
		return ""
	case k.LeftOut != "":
		return fmt.Sprintf("%s, %sB; left out: %s", count(k.Files, "file"), fleet.Bytes(k.Bytes), k.LeftOut)
	}
	return fmt.Sprintf("%s, %sB", count(k.Files, "file"), fleet.Bytes(k.Bytes))
}
