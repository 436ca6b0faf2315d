package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// MaxSecrets keeps a run's secrets, each of up to fleet.MaxSecret, within what one Secret of Kubernetes holds.
const MaxSecrets = 15

var (
	variableSyntax = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]{0,199}$`)
	// Kubernetes keeps the names that begin with two dots for itself.
	fileSyntax = lazy.Regexp(`^\.?[A-Za-z0-9_-][A-Za-z0-9_.-]{0,199}$`)
	// clientVariables are read by the command line, and never set for a run.
	clientVariables = []string{"OSTLER_URL", "OSTLER_TOKEN", "OSTLER_CA", "OSTLER_JOIN"}
)

// Secrets checks the key secrets. env is the work's own variables.
func (c *Checker) Secrets(in []api.SecretUse, env map[string]string) (uses []fleet.SecretUse) {
	if len(in) > MaxSecrets {
		c.Fault("secrets", fmt.Sprintf("secrets lists %d, and the limit is %d", len(in), MaxSecrets), "put several values in one secret, and take it as a file")
		return nil
	}
	for i, given := range in {
		field, name := fmt.Sprintf("secrets[%d]", i), fleet.SecretNamed(given.Name, "owner")
		if refusal := name.Check(); refusal != nil {
			c.Fault(field, field+": "+refusal.Cause, refusal.Remedy)
			continue
		}
		use := fleet.SecretUse{Name: given.Name, Env: given.Env, File: given.File}
		if use.Env == "" && use.File == "" {
			use.Env = name.Variable()
		}
		if use.Env != "" {
			c.secretVariable(field+".env", use, uses, env)
		}
		if use.File != "" {
			c.secretFile(field+".file", use, uses, env)
		}
		uses = append(uses, use)
	}
	return uses
}

// secretVariable does not quote what is no variable's name, since NAME=VALUE is an easy slip.
func (c *Checker) secretVariable(field string, use fleet.SecretUse, earlier []fleet.SecretUse, env map[string]string) {
	const remedy = "name another variable, as in --secret NAME=VARIABLE or {name: NAME, env: VARIABLE}"
	switch _, set := env[use.Env]; {
	case !variableSyntax().MatchString(use.Env):
		c.Fault(field, fmt.Sprintf("what is given as the variable for secret %s cannot name one", use.Name), "use letters, digits and _; a value is given only to: ostler secret set")
	case strings.HasPrefix(use.Env, "OSTLER_") && !slices.Contains(clientVariables, use.Env), use.Env == "CUDA_VISIBLE_DEVICES":
		c.Fault(field, fmt.Sprintf("secret %s would be in %s, which is kept for ostler to set", use.Name, use.Env), remedy)
	case set:
		c.Fault(field, fmt.Sprintf("secret %s would be in %s, which env sets too", use.Name, use.Env), remedy)
	case slices.ContainsFunc(earlier, func(o fleet.SecretUse) bool { return o.Env == use.Env }):
		c.Fault(field, "two secrets would be in "+use.Env, remedy)
	}
}

func (c *Checker) secretFile(field string, use fleet.SecretUse, earlier []fleet.SecretUse, env map[string]string) {
	switch _, set := env[fleet.SecretsVariable]; {
	case !fileSyntax().MatchString(use.File):
		c.Fault(field, fmt.Sprintf("what is given as the file for secret %s cannot name one", use.Name),
			"use letters, digits and the marks _ . -, with no folder; the run finds it in $"+fleet.SecretsVariable)
	case set:
		c.Fault(field, "env sets "+fleet.SecretsVariable+", which names the folder of the run's secrets", "use another name in env")
	case slices.ContainsFunc(earlier, func(o fleet.SecretUse) bool { return o.File == use.File }):
		c.Fault(field, "two secrets would be in the file "+use.File, "name another file, as in --secret-file NAME=FILE or {name: NAME, file: FILE}")
	}
}
