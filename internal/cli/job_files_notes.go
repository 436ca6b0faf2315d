package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// noteFiles tells whoever has waited for a job of the files that did not come back, unless the job named some and all of those did.
func (a *app) noteFiles(ctx context.Context, c *client.Client, j api.Job) error {
	asked := len(j.Spec.OutputPaths) > 0
	if !asked && j.Spec.Nodes != nil {
		return nil
	}
	var filter client.RunFilter
	if !asked { // To list a long array's runs would take longer than some take to run.
		filter.Limit = sampledRuns
	}
	runs, err := client.Collect(c.Runs(client.Patient(ctx), j.ID, filter))
	if err != nil {
		return err
	}
	if len(runs) == filter.Limit && sumLeftovers(runs).Files > 0 {
		a.notef("its tasks left files on their nodes; get them soon, with: ostler job fetch %s --all --to DIR", fleet.ShortID(j.ID))
		return nil
	}
	runs = oneForEachTask(runs, 0)
	// The message of a run that failed for its files says what was left out.
	unexplained := slices.DeleteFunc(slices.Clone(runs), func(r api.Run) bool {
		return r.Subcategory == string(fleet.OutputIncomplete) || r.Subcategory == string(fleet.OutputUndelivered)
	})
	a.noteLeftOut(unexplained)
	a.noteSkippedLinks(runs)
	if a.noteUnmatched(runs) > 0 || !asked {
		a.noteLeftovers(j, runs)
		a.noteWithheld(runs)
	}
	return nil
}

// sampledRuns is how many runs are looked at for leftovers, of a job that named no files.
const sampledRuns = 100

// noteLeftOut tells of the runs whose files were not all kept, and returns how many those are.
func (a *app) noteLeftOut(runs []api.Run) int {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r api.Run) bool { return !isIncomplete(r) })
	for _, run := range runs[:min(len(runs), shownLeftOut)] {
		a.notef("task %d did not keep: %s", run.Task, line(run.Kept.LeftOut))
	}
	if more := len(runs) - shownLeftOut; more > 0 {
		a.notef("and %d more; job show --all -o json has them all", more)
	}
	return len(runs)
}

// noteUnmatched tells of the patterns that matched no file in some run, and returns how many those are.
func (a *app) noteUnmatched(runs []api.Run) int {
	var patterns []string
	tasks := make(map[string][]int)
	for _, run := range runs {
		if run.Kept == nil {
			continue
		}
		for _, pattern := range run.Kept.Unmatched {
			if tasks[pattern] == nil {
				patterns = append(patterns, pattern)
			}
			tasks[pattern] = append(tasks[pattern], run.Task)
		}
	}
	for _, pattern := range patterns {
		var where string
		if len(runs) > 1 {
			where = fmt.Sprintf(" in %s; the first is task %d", count(len(tasks[pattern]), "task"), tasks[pattern][0])
		}
		a.notef("the output path %s matched no file%s", line(fleet.ShellWords(pattern)), where)
	}
	return len(patterns)
}

// leftoversOf returns the leftovers that a run's node keeps, and as excess those that it has removed.
func leftoversOf(run api.Run) api.Leftovers {
	if run.Kept == nil || run.Kept.Leftovers == nil {
		return api.Leftovers{}
	}
	left := *run.Kept.Leftovers
	if run.State == api.Failed || isIncomplete(run) { // The budget does not apply to a folder that is retained.
		left.ExcessFiles = 0
		left.ExcessBytes = 0
	}
	left.Files -= left.ExcessFiles
	left.Bytes -= left.ExcessBytes
	return left
}

// A leftoverSum adds up what some runs have left on their nodes.
type leftoverSum struct {
	api.Leftovers
	where string // a node's name, or "their nodes"
}

func sumLeftovers(runs []api.Run) leftoverSum {
	var sum leftoverSum
	for _, run := range runs {
		left := leftoversOf(run)
		sum.Withheld += left.Withheld
		sum.ExcessFiles += left.ExcessFiles
		if left.Files == 0 {
			continue
		}
		sum.Files += left.Files
		sum.Bytes += left.Bytes
		if sum.where == "" {
			sum.where = line(run.Node)
		} else if sum.where != line(run.Node) {
			sum.where = "their nodes"
		}
	}
	return sum
}

func (a *app) noteLeftovers(j api.Job, runs []api.Run) {
	left := sumLeftovers(runs)
	if left.Files > 0 {
		a.notef("left %s (%sB) on %s; get %s soon, with: ostler job fetch %s --all --to DIR",
			count(left.Files, "file"), fleet.Bytes(left.Bytes), left.where, pronounFor(left.Files), fleet.ShortID(j.ID))
	}
	if left.ExcessFiles > 0 {
		a.notef("removed %s that no --output-path named, as more than a node keeps (retention.maxLeftovers)", count(left.ExcessFiles, "file"))
	}
}

func pronounFor(files int) string {
	if files == 1 {
		return "it"
	}
	return "them"
}

func (a *app) noteWithheld(runs []api.Run) {
	if n := sumLeftovers(runs).Withheld; n > 0 {
		a.notef("withheld %s in which one of the job's secrets may appear", count(n, "file"))
	}
}

// noteSkippedLinks tells of the first run that left links out, and returns how many runs did.
func (a *app) noteSkippedLinks(runs []api.Run) int {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r api.Run) bool { return r.Kept == nil || r.Kept.SkippedLinks == "" })
	if len(runs) > 0 {
		a.notef("task %d did not keep: %s", runs[0].Task, line(runs[0].Kept.SkippedLinks))
	}
	if len(runs) > 1 {
		a.notef("and %s likewise", count(len(runs)-1, "other task"))
	}
	return len(runs)
}

// noteUnsuccessful warns of fetched files that may be half written.
func (a *app) noteUnsuccessful(f *fetcher) {
	if len(f.unsuccessful) == 0 {
		return
	}
	first := f.unsuccessful[0]
	if f.apart {
		a.notef("set apart the files of %s that did not succeed, as in %s/task-%d", count(len(f.unsuccessful), "task"), first.State, first.Task)
	} else {
		a.notef("these are the files of a run that did not succeed")
	}
}

// describeKept returns what job show says of a run's files.
func describeKept(k *api.Kept) string {
	if k == nil || k.Files == 0 && k.LeftOut == "" && len(k.Unmatched) == 0 {
		return ""
	}
	text := fmt.Sprintf("%s, %sB", count(k.Files, "file"), fleet.Bytes(k.Bytes))
	if k.LeftOut != "" {
		text += "; left out: " + k.LeftOut
	}
	if len(k.Unmatched) > 0 {
		text += "; nothing matched " + fleet.ShellWords(k.Unmatched...)
	}
	return text
}

// describeLeftovers returns what job show says of the files that a run left on its node.
func describeLeftovers(run api.Run) string {
	left := leftoversOf(run)
	var parts []string
	if left.Files > 0 {
		parts = append(parts, fmt.Sprintf("%s, %sB, for job fetch --all until retention removes them", count(left.Files, "file"), fleet.Bytes(left.Bytes)))
	}
	if left.ExcessFiles > 0 {
		parts = append(parts, fmt.Sprintf("%s, %sB, removed as more than retention.maxLeftovers", count(left.ExcessFiles, "file"), fleet.Bytes(left.ExcessBytes)))
	}
	return strings.Join(parts, "; ")
}
