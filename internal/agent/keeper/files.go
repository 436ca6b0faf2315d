package keeper

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
	if a := r.account(); a != nil {
		from.Owner = &a.UID
	}
	kept, err := archive.KeepFolder(filepath.Join(r.host.Outputs, r.id), from, r.launch.Cargo.Outputs, archive.OutputLimit(limits))
	if err != nil {
		kept = fleet.NoneKept(fmt.Errorf("they could not be packed: %w", err))
	}
	kept.LeftOut = secrets.Text(kept.LeftOut)
	return kept
}
