package check

import (
	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Secrets checks the key secrets. env is the work's own variables.
func (c *Checker) Secrets(in []api.SecretUse, _ map[string]string) (uses []fleet.SecretUse) {
	for _, use := range in {
		uses = append(uses, fleet.SecretUse{Name: use.Name, Env: use.Env, File: use.File})
	}
	return uses
}
