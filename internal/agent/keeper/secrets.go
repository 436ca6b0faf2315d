package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ostler-fleet/ostler/internal/agent/retention"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A run's secrets are beside its scratch folder, where its account can reach them, under a name that has the keeper's id.
const secretsPrefix = ".secrets-"

// HoldsSecrets reports whether a name among the scratch folders is that of a run's secrets.
func HoldsSecrets(name string) bool { return strings.HasPrefix(name, secretsPrefix) }

// confide gives a run its secrets, and returns the variables that hold or lead to them.
func (k *keeper) confide(r *run) (env []string, err error) {
	for _, s := range r.launch.Secrets {
		if err := s.Deliverable(); err != nil {
			return nil, err
		}
		if s.Env != "" {
			env = append(env, s.Env+"="+string(s.Value))
		}
		if s.File == "" {
			continue
		}
		if r.secrets == "" {
			r.secrets = filepath.Join(r.host.Scratch, secretsPrefix+k.folder.ID()+"-"+r.id)
			env, err = append(env, fleet.SecretsVariable+"="+r.secrets), os.Mkdir(r.secrets, 0o700)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(r.secrets, s.File), s.Value, 0o400)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot write the secret %s: %w", s.Name, err)
		}
	}
	if r.secrets != "" {
		err = r.account().giveTree(r.secrets)
	}
	return env, err
}

// RemoveSecrets removes what a keeper that has died left of its runs' secrets.
func (f Folder) RemoveSecrets(scratchRoots []string) (err error) {
	for _, root := range scratchRoots {
		entries, _ := os.ReadDir(root)
		for _, e := range entries {
			if strings.HasPrefix(e.Name(), secretsPrefix+f.ID()+"-") {
				err = errors.Join(err, retention.Remove(filepath.Join(root, e.Name())))
			}
		}
	}
	return err
}
