package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/textfile"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

// isFolder reports whether a job's input has yet to be sent. Until then it is a path, and afterwards a checksum.
func isFolder(input string) bool { return input != "" && !fleet.IsChecksum(input) }

// checkJob lists the mistakes in a job whose input may have yet to be sent.
func checkJob(spec api.JobSpec) (problems []fleet.Problem) {
	if isFolder(spec.Input) {
		if _, err := os.Stat(spec.Input + "/."); err != nil {
			problems = append(problems, fleet.Problem{Field: "input", Cause: "cannot use the input " + spec.Input + ": " + errors.Unwrap(err).Error(), Remedy: "name a folder on this machine"})
		}
		spec.Input = strings.Repeat("0", 64)
	}
	_, more := job.Check(spec)
	return append(problems, more...)
}

// sendInputs sends the jobs' folders, and puts checksums in their place. A dry run only packs them, and leaves the jobs without.
func sendInputs(ctx context.Context, c *client.Client, dryRun bool, specs ...*api.JobSpec) error {
	sums := make(map[string]string)
	for _, spec := range specs {
		if spec == nil || !isFolder(spec.Input) {
			continue
		}
		if _, sent := sums[spec.Input]; !sent {
			sum, err := sendInput(ctx, c, spec.Input, dryRun)
			if err != nil {
				return err
			}
			sums[spec.Input] = sum
		}
		spec.Input = sums[spec.Input]
	}
	return nil
}

func sendInput(ctx context.Context, c *client.Client, dir string, dryRun bool) (string, error) {
	limits, err := c.FileLimits(ctx)
	if err != nil {
		return "", err
	}
	limit := archive.InputLimit(fleet.FileLimits{MaxInput: fleet.Bytes(limits.MaxInputBytes), MaxEntries: limits.MaxEntries})
	if dryRun {
		return "", packInput(ctx, io.Discard, dir, limit)
	}
	packed, err := os.CreateTemp("", "ostler-input-")
	if err != nil {
		return "", fleet.Refuse(fleet.Invalid, "cannot pack the input: %s", err).Try("set TMPDIR to a folder that you may write")
	}
	defer packed.Close()
	_ = os.Remove(packed.Name()) // at once, since it may be within the input
	if err := packInput(ctx, packed, dir, limit); err != nil {
		return "", err
	}
	if _, err := packed.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	return c.SendInput(ctx, packed)
}

func packInput(ctx context.Context, to io.Writer, dir string, limit archive.Limit) error {
	ignored, err := readIgnored(filepath.Join(dir, archive.IgnoreFile))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer root.Close()
		err = archive.PackInput(ctx, to, root, limit, ignored...)
	}
	if entry := (*archive.EntryError)(nil); errors.As(err, &entry) {
		return fleet.Refuse(fleet.Invalid, "cannot send %s: %s", dir, err).Try("list what the job does not need in the folder's %s; an admin can raise a limit in the site's settings", archive.IgnoreFile)
	} else if failed := (*fs.PathError)(nil); errors.As(err, &failed) {
		return fleet.Refuse(fleet.Invalid, "cannot pack %s: %s", dir, err).Try("check that you may read it, and that TMPDIR has room")
	}
	return err
}

func readIgnored(path string) (archive.Patterns, error) {
	if _, err := os.Lstat(path); err != nil {
		return nil, nil //nolint:nilerr // there is none, or packing will say what is wrong with the folder
	}
	data, err := disk.ReadFile(path, fleet.MiB)
	if err == nil {
		data, err = textfile.Text(path, data)
	}
	if err != nil {
		return nil, err
	}
	ignored, err := archive.ParseIgnored(string(data))
	if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "%s: %s", path, err).Try("write one pattern on each line, as in .gitignore but without !")
	}
	return ignored, nil
}
