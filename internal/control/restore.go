package control

import "github.com/ostler-fleet/ostler/internal/fleet"

// A Restorer is a Kind that must check its records against the fleet when the database turns out to be an older copy.
type Restorer interface {
	// Distrust is called when restore mode begins, before any further report is taken.
	Distrust(tx *Tx)
	// Doubts lists what of its work is still in doubt.
	Doubts(s *State) []fleet.Doubt
	// Decide carries out an admin's decision, which is among the doubt's choices.
	Decide(tx *Tx, by fleet.User, d fleet.Doubt, choice string) error
}

// Restoring reports whether the site is in restore mode.
func (s *State) Restoring() bool { return s.restoring }
