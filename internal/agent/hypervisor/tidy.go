package hypervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (w *work) tidy(ctx context.Context) error {
	if !w.call.KeepDomain {
		// A node that was cut off has missed its fence, and may still be waiting for the guest in a paused domain.
		// With force it is a source, whose guest a fence could let run again.
		if !w.call.Force {
			if err := w.fence(ctx); err != nil {
				return err
			}
		}
		if err := w.removeDomain(ctx, w.call.Force); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(w.m.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	needed, err := w.needed(ctx)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !needed[e.Name()] {
			if err := os.RemoveAll(w.m.Path(e.Name())); err != nil {
				return err
			}
		}
	}
	if len(needed) > 0 {
		return syncPath(w.m.Dir)
	}
	return errors.Join(os.Remove(w.m.Dir), syncPath(filepath.Dir(w.m.Dir)))
}

// needed returns the names of the files that the call keeps, or that a domain uses.
func (w *work) needed(ctx context.Context) (map[string]bool, error) {
	needed := make(map[string]bool)
	keep := func(disks []fleet.Disk) {
		for _, disk := range disks {
			needed[disk.File], needed[SeedFile], needed[ConsoleFile] = true, true, true
			for _, sum := range disk.Image.Sums() {
				needed[ImageFile(sum)] = true
			}
		}
	}
	keep(w.call.Keep)
	domains, err := w.conn.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range domains {
		ours := d.Guest != nil && d.Guest.ID == w.m.ID
		if ours {
			keep(d.Guest.Disks()) // a persistent definition does not name its disks' images
		} else if d.UUID != w.m.UUID {
			continue
		}
		inspection, err := w.conn.Inspect(ctx, d.UUID)
		if err != nil {
			return nil, err
		}
		for _, path := range inspection.Files {
			if filepath.Dir(path) == w.m.Dir {
				needed[filepath.Base(path)] = true
			}
		}
	}
	return needed, nil
}
