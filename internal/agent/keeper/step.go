package keeper

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const maxFailureLog = 1 << 20

// account returns the account that the run has, which is nil for the keeper's own.
func (r *run) account() *Account {
	if r.launch.Trusted {
		return nil
	}
	return r.host.Account
}

// env returns the environment that the run starts from.
func (r *run) env() []string {
	if r.launch.Trusted {
		return r.host.OwnEnv
	}
	return r.host.Env
}

// furnish puts what a launch asks for in a scratch folder that is still the keeper's alone.
func furnish(scratch string, l fleet.Launch) error {
	if l.MaxArchive > 0 {
		if err := os.Mkdir(filepath.Join(scratch, fleet.ArchiveFolder), 0o700); err != nil {
			return err
		}
	}
	for name, text := range l.Files {
		path, err := inScratch(scratch, name)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// pathEnv returns a launch's Paths as variables.
func pathEnv(scratch string, paths map[string]string) (env []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		path, err := inScratch(scratch, paths[name])
		if err != nil {
			return nil, fmt.Errorf("cannot set %s: %w", name, err)
		}
		env = append(env, name+"="+path)
	}
	return env, nil
}

func inScratch(scratch, name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%q is not a path within the scratch folder", name)
	}
	return filepath.Join(scratch, name), nil
}

// addArchive adds to an outcome what a step left in its archive folder.
func (r *run) addArchive(o *fleet.Outcome) {
	if r.launch.MaxArchive <= 0 || r.scratch == "" {
		return
	}
	dir, owner := filepath.Join(r.scratch, fleet.ArchiveFolder), uint32(os.Geteuid())
	if a := r.account(); a != nil {
		owner = a.UID
	}
	if file, err := archive.Open(dir, filepath.Base(fleet.FailureLogFile), owner); err == nil {
		defer file.Close()
		o.FailureLog, _ = io.ReadAll(io.LimitReader(file, maxFailureLog))
	}
	// A reimage is there to prepare a node, and does so whatever becomes of its logs.
	o.NeedsArchive = !r.launch.Trusted
	packed, leftOut, err := archive.Pack(dir, owner, r.launch.MaxArchive)
	o.Archive = packed
	if err != nil {
		slog.Warn("cannot pack an archive", "run", r.id, "error", err)
	}
	switch {
	case !o.NeedsArchive:
	case err != nil:
		o.Kept = o.Kept.Lost(fmt.Errorf("they could not be packed: %w", err))
	case leftOut != "":
		o.Kept = cmp.Or(o.Kept, &fleet.Kept{})
		o.Kept.LeftOut = leftOut
	}
}
