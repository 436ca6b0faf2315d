package control

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// VaultKind is the name of the Kind that is a Vault.
const VaultKind = "secret"

// A Vault keeps the site's secrets.
type Vault interface {
	// Open returns the value that an owner's work is given. The refusal is a Conflict if the site, and not the work, is at fault.
	Open(owner string, use fleet.SecretUse) ([]byte, *fleet.Refusal)
}

// A SecretTaker is a Kind whose work takes secrets.
type SecretTaker interface {
	// Takings lists what its unfinished work takes.
	Takings() []Taking
}

// A Taking is the secrets of some unfinished work.
type Taking struct {
	Work  string // as "job 3f2a9c1e"
	Owner string
	Uses  []fleet.SecretUse
}

// Takings lists what all unfinished work takes, in no order.
func (s *State) Takings() (all []Taking) {
	for _, kind := range s.kinds {
		if taker, ok := kind.(SecretTaker); ok {
			all = append(all, taker.Takings()...)
		}
	}
	return all
}

func (s *State) openSecret(owner string, use fleet.SecretUse) ([]byte, *fleet.Refusal) {
	vault, ok := s.kinds[VaultKind].(Vault)
	if !ok {
		return nil, fleet.Refuse(fleet.Conflict, "this site keeps no secrets").Try("leave them out")
	}
	return vault.Open(owner, use)
}

// SecretProblems lists what keeps an owner's work from taking some secrets. It changes nothing.
func (tx *Tx) SecretProblems(owner string, uses []fleet.SecretUse) (problems []fleet.Problem) {
	for i, use := range uses {
		if _, refusal := tx.openSecret(owner, use); refusal != nil {
			problems = append(problems, fleet.Problem{Field: fmt.Sprintf("secrets[%d]", i), Cause: refusal.Cause, Remedy: refusal.Remedy})
		}
	}
	return problems
}

// unseal puts the values of a run's secrets in its launch. If it cannot, the run must not be ordered.
func (tx *Tx) unseal(run *fleet.Run, launch *fleet.Launch) bool {
	if len(launch.Secrets) == 0 {
		return true
	}
	owner := tx.originOf(run, *launch).Owner
	uses := slices.Clone(launch.Secrets) // the work's own are stored and shown
	for i := range uses {
		var refusal *fleet.Refusal
		if uses[i].Value, refusal = tx.openSecret(owner, uses[i]); refusal != nil {
			tx.withhold(run, refusal)
			return false
		}
	}
	launch.Secrets = uses
	delete(tx.withheld, run) // an earlier attempt may have been made without the key
	return true
}

// withhold fails a run that cannot have its secrets, unless spare follows.
func (tx *Tx) withhold(run *fleet.Run, why *fleet.Refusal) {
	o := fleet.Outcome{Internal: fleet.SecretRefused, Evidence: fleet.Evidence{Message: fmt.Sprintf("The run was not started: %s; %s", why.Cause, why.Remedy)}}
	if why.Code == fleet.Conflict {
		o.Internal = fleet.SecretUnavailable
	}
	tx.withheld[run] = struct{}{}
	// The placer may be in the middle of its work, which an ending would change under it.
	tx.At(tx.Now, func(tx *Tx) {
		if _, still := tx.withheld[run]; still && tx.runs[run.ID] == run {
			o.Ended = tx.Now
			tx.end(run, o)
		}
		delete(tx.withheld, run)
	})
}

// spare leaves a run alone that could not be ordered again, if its agent has it. It was given its secrets when it started.
func (tx *Tx) spare(run *fleet.Run, report link.Report) {
	if _, withheld := tx.withheld[run]; !withheld || !lists(report, run.ID) {
		return
	}
	delete(tx.withheld, run)
	if run.Instance != nil { // it would have had its bulletin from the order
		tx.Post(run, tx.tasker(run).Launch(tx.State, run).Lodging.Bulletin)
	}
}
