package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/machine"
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

// A fetcher unpacks runs' files into a folder.
type fetcher struct {
	client    *client.Client
	root      *os.Root
	apart     bool      // each task has a folder of its own
	leftovers bool      // the files that stayed on the nodes are wanted too
	earlier   []api.Run // the steps of a whole-node job from before it started again

	files        []string
	unsuccessful []api.Run // the runs that had files, and did not succeed
	unrescued    []api.Run // the runs whose files are not all on the server, and whose nodes had no more
	missing      []error   // one lost archive is no reason to withhold the others
}

func (f *fetcher) fetch(ctx context.Context, runs []api.Run) error {
	earlier, latest := splitAtLastStart(runs)
	if err := f.fetchArchives(ctx, latest, "."); err != nil {
		return err
	}
	if err := f.fetchArchives(ctx, earlier, failedFolder); err != nil {
		return err
	}
	f.earlier = earlier
	for _, run := range runs {
		before := len(f.files)
		if err := f.fetchRun(ctx, run); err != nil {
			return err
		}
		if len(f.files) > before && run.State != api.Succeeded && run.Step == "" {
			f.unsuccessful = append(f.unsuccessful, run)
		}
		// A file may have come both from the server and from the node.
		slices.Sort(f.files[before:])
		f.files = f.files[:before+len(slices.Compact(f.files[before:]))]
	}
	return nil
}

// failedFolder has the files of the attempts that a whole-node job made before its last.
const failedFolder = "failed"

// splitAtLastStart parts a whole-node job's steps into those from before it last started again, and the rest.
func splitAtLastStart(runs []api.Run) (earlier, latest []api.Run) {
	for i := len(runs) - 2; i >= 0; i-- {
		if isJobsOwnStep(runs[i]) && runs[i].State == api.Failed {
			return runs[:i+1], runs[i+1:]
		}
	}
	return nil, runs
}

// isJobsOwnStep reports whether a run is a whole-node job's playbook or command.
func isJobsOwnStep(run api.Run) bool {
	return run.Step == machine.StepPlaybook || run.Step == machine.StepCommand
}

// fetchArchives unpacks the archives of a whole-node job's steps into a folder. The latest comes first, so that its files keep their names.
func (f *fetcher) fetchArchives(ctx context.Context, runs []api.Run, dir string) error {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r api.Run) bool { return !r.Archived })
	if len(runs) == 0 {
		return nil
	}
	slices.SortStableFunc(runs, func(a, b api.Run) int { return a.AssignedAt.Compare(b.AssignedAt) })
	if err := archive.MakeFolder(f.root, dir); err != nil {
		return cannotUnpack(runs[0], err)
	}
	root, err := f.root.OpenRoot(dir)
	if err != nil {
		return cannotUnpack(runs[0], err)
	}
	defer root.Close()
	u := archive.NewUnpacker(root)
	for _, run := range slices.Backward(runs) {
		data, err := f.client.Archive(ctx, run.ID)
		if isNotFound(err) {
			f.missing = append(f.missing, err)
			continue
		} else if err != nil {
			return err
		}
		if err := u.Unpack(data, cmp.Or(run.Step, fleet.ShortID(run.ID))); err != nil {
			return cannotUnpack(run, err)
		}
	}
	for _, name := range u.Files() {
		f.files = append(f.files, path.Join(dir, name))
	}
	return nil
}

// isIncomplete reports whether some of the files that a run was to keep have not reached the server.
func isIncomplete(run api.Run) bool { return run.Kept != nil && run.Kept.LeftOut != "" }

func (f *fetcher) fetchLeftovers(ctx context.Context, run api.Run) error {
	listed := leftoversOf(run).Files
	expected := listed > 0 || isIncomplete(run)
	// A run that died with its keeper has told of no files, and may have left some.
	lost := run.Category == fleet.CategoryInternal && run.Subcategory == string(fleet.PodMissing)
	if !expected && !lost {
		return nil
	}
	n, err := f.fetchTree(ctx, run, f.client.Leftovers)
	if err != nil {
		return err
	}
	if 0 <= n && n < listed {
		f.missing = append(f.missing, fleet.Refuse(fleet.NotFound, "node %s could not read %s that task %d left", run.Node, count(listed-n, "file"), run.Task).
			Try("have the job leave its files readable, and its own"))
	}
	if isIncomplete(run) && n <= listed {
		f.unrescued = append(f.unrescued, run)
	}
	return nil
}

func (f *fetcher) fetchRun(ctx context.Context, run api.Run) error {
	if f.leftovers {
		if err := f.fetchLeftovers(ctx, run); err != nil {
			return err
		}
	}
	if run.Kept == nil || run.Kept.Files == 0 {
		return nil
	}
	_, err := f.fetchTree(ctx, run, f.client.Files)
	return err
}

// foldersOf returns the path to a run's files, name by name. Those of a task that did not succeed may be half written.
func (f *fetcher) foldersOf(run api.Run) []string {
	task := fmt.Sprintf("task-%d", run.Task)
	switch {
	case slices.ContainsFunc(f.earlier, func(r api.Run) bool { return r.ID == run.ID }):
		return []string{failedFolder, "left-by-" + run.Step}
	case run.Step != "":
		return []string{"left-by-" + run.Step}
	case !f.apart:
		return nil
	case run.State == api.Succeeded:
		return []string{task}
	}
	return []string{string(run.State), task}
}

// fetchTree unpacks one download, and returns how many files it had, or -1 if it is missing.
func (f *fetcher) fetchTree(ctx context.Context, run api.Run, download func(context.Context, string, io.Writer) error) (int, error) {
	from, to := io.Pipe()
	var downloader errgroup.Group
	downloader.Go(func() error {
		err := download(ctx, run.ID, to)
		to.CloseWithError(err)
		return err
	})
	folders := f.foldersOf(run)
	names, err := f.unpack(from, folders)
	from.Close()
	failed := downloader.Wait()
	refusal, refused := errors.AsType[*api.Error](failed)
	switch {
	case refused && (refusal.Status == http.StatusNotFound || refusal.Status == http.StatusConflict):
		f.missing = append(f.missing, failed)
		return -1, nil
	case failed != nil && !errors.Is(failed, io.ErrClosedPipe):
		return 0, failed
	case errors.Is(err, io.ErrUnexpectedEOF):
		return 0, fleet.Refuse(fleet.Unavailable, "the files of run %s were cut short on their way", fleet.ShortID(run.ID)).Try("fetch them again")
	case err != nil:
		return 0, cannotUnpack(run, err)
	}
	for _, name := range names {
		f.files = append(f.files, path.Join(path.Join(folders...), name))
	}
	return len(names), nil
}

// unpack makes the folders only once there is something to put in them.
func (f *fetcher) unpack(from io.Reader, folders []string) ([]string, error) {
	tree := bufio.NewReader(from)
	if _, err := tree.Peek(1); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	dir := "."
	for _, name := range folders {
		dir = path.Join(dir, name)
		if err := archive.MakeFolder(f.root, dir); err != nil {
			return nil, err
		}
	}
	root, err := f.root.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return archive.UnpackTree(tree, root)
}

func cannotUnpack(run api.Run, err error) error {
	return fleet.Refuse(fleet.Invalid, "cannot unpack the files of run %s: %s", fleet.ShortID(run.ID), err).Try("give --to an empty folder, on a disk with room")
}

// failure names the first few of the downloads that are missing.
func (f *fetcher) failure() error {
	if more := len(f.missing) - shownLeftOut; more > 0 {
		rest := fleet.Refuse(fleet.NotFound, "%d more are missing too", more).Try("ask for one task's files with --task")
		return errors.Join(errors.Join(f.missing[:shownLeftOut]...), rest)
	}
	return errors.Join(f.missing...)
}
