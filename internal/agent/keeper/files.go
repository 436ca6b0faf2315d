package keeper

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/ostler-fleet/ostler/internal/agent/leftovers"
	"github.com/ostler-fleet/ostler/internal/agent/mask"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// workFolder is where an input goes, in the scratch folder. That is TMPDIR too, in which tools such as go ignore a project.
const workFolder = "work"

// unpackInput gives a run its own copy of its input, while its scratch folder is still the keeper's alone.
func (r *run) unpackInput(ctx context.Context) error {
	dir := filepath.Join(r.scratch, workFolder)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	input, err := os.Open(filepath.Join(r.host.Inputs, r.id))
	if err != nil {
		return err
	}
	defer input.Close()
	defer context.AfterFunc(ctx, func() { input.Close() })()
	_, err = archive.UnpackTree(input, root)
	return err
}

// holdWorkdir opens the working folder before the run starts, so that the run cannot put a link in its place.
func (r *run) holdWorkdir(dir string) (err error) {
	if r.workdir, err = os.OpenRoot(dir); err != nil {
		return fmt.Errorf("cannot keep files from the working folder: %w", err)
	}
	return nil
}

// keepOutputs packs what a run has left, for the agent to send.
func (r *run) keepOutputs(limits fleet.FileLimits, secrets *mask.Set) *fleet.Kept {
	if r.workdir == nil {
		return nil
	}
	from := archive.Source{Root: r.workdir, Skip: archive.Patterns{"**/" + secretsPrefix + strings.Repeat("[0-9a-f]", 16) + "-*"}} // its folder may be above the scratch folders
	from.Owner = r.owner()
	scratch, err := os.OpenRoot(r.scratch)
	if err == nil { // The run may have removed it.
		defer scratch.Close()
		from.Beside = scratch
	}
	kept, err := archive.KeepFolder(filepath.Join(r.host.Outputs, r.id), from, r.launch.Cargo.Outputs, archive.OutputLimit(limits))
	if err != nil {
		kept = fleet.NoneKept(fmt.Errorf("they could not be packed: %w", err))
	}
	kept.LeftOut = secrets.Text(kept.LeftOut)
	kept.SkippedLinks = secrets.Text(kept.SkippedLinks)
	return kept
}

// owner returns the only account whose files may be read for the run, or nil if it has the keeper's own.
func (r *run) owner() *uint32 {
	if a := r.account(); a != nil {
		return &a.UID
	}
	return nil
}

// listLeftovers lists the new or changed files in a run's scratch folder, and adds those that are not sent to what it kept.
func (r *run) listLeftovers(kept *fleet.Kept, budget fleet.Bytes, secrets *mask.Set) *fleet.Kept {
	if r.lodger != nil || r.launch.Trusted {
		return kept
	}
	search := leftovers.Search{Scratch: r.scratch, Given: r.given, Ignored: terminationLog, Owner: r.owner()}
	if len(r.launch.Secrets) > 0 {
		search.Secrets = secrets
		search.MaxScanned = max(budget, fleet.GiB) // A failed run's folder is kept even where there is no budget.
	}
	switch {
	case r.launch.MaxArchive > 0:
		search.Asked = archive.Patterns{fleet.ArchiveFolder}
	case r.launch.Cargo.HasInput():
		search.Workdir = workFolder
		search.Asked = r.launch.Cargo.Outputs
	case r.launch.Cargo.HasOutputs() && r.launch.Workdir == "":
		search.Asked = r.launch.Cargo.Outputs
	}
	list, withheld := search.Run()
	list.Fit(budget)
	if len(list.Files) > 0 {
		if err := leftovers.ListsBeside(r.host.Output).Write(r.id, list); err != nil {
			slog.Warn("cannot list the files that a run left", "run", r.id, "error", err)
			return kept
		}
	}
	summary := list.Summary()
	summary.Withheld = withheld
	if summary.Files+summary.Withheld == 0 {
		return kept
	}
	kept = cmp.Or(kept, &fleet.Kept{})
	kept.Leftovers = &summary
	// The files that a mistyped pattern was meant for may be among those that cannot stay. Failing the run retains its folder.
	if budget > 0 && summary.ExcessFiles > 0 && len(kept.Unmatched) > 0 && kept.LeftOut == "" {
		kept.LeftOut = fmt.Sprintf("%.200q matched no file, and the run left more than its node keeps (retention.maxLeftovers)", kept.Unmatched[0])
	}
	return kept
}

// ListLostRun lists all the files of a run whose keeper died, since which of them the run started with died with it.
func ListLostRun(scratch string, a *Account, hadInput bool) leftovers.List {
	search := leftovers.Search{Scratch: scratch, Ignored: terminationLog}
	if a != nil {
		search.Owner = &a.UID
	}
	if hadInput {
		search.Workdir = workFolder
	}
	list, _ := search.Run()
	return list
}
