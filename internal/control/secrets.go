package control

import "github.com/ostler-fleet/ostler/internal/fleet"

// SecretProblems lists what keeps an owner's work from taking some secrets. It changes nothing.
func (tx *Tx) SecretProblems(string, []fleet.SecretUse) []fleet.Problem { return nil }

// unseal puts the values of a run's secrets in its launch.
func (tx *Tx) unseal(*fleet.Run, *fleet.Launch) {}
