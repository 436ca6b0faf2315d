package lease

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const whyDistrusted = "it may have been granted and released since the backup"

// Distrust implements control.Restorer. An active lease needs no mark: it keeps its nodes, which harms nothing.
func (b *book) Distrust(tx *control.Tx) {
	for _, l := range b.waiting {
		tx.Distrust(Kind, l.ID)
	}
}

// Doubts implements control.Restorer. A lease that some work has asked for is decided with that work.
func (b *book) Doubts(s *control.State) (doubts []fleet.Doubt) {
	for _, l := range b.waiting {
		if l.For == nil && s.Distrusted(Kind, l.ID) {
			doubts = append(doubts, fleet.Doubt{Kind: Kind, ID: l.ID, Name: fleet.ShortID(l.ID), Choices: []string{fleet.ChooseConfirm, fleet.ChooseAbandon},
				Why: fmt.Sprintf("%s waits for nodes (%d), and %s", l.Owner, l.Request.Count, whyDistrusted)})
		}
	}
	return doubts
}

// Decide implements control.Restorer.
func (b *book) Decide(tx *control.Tx, by fleet.User, d fleet.Doubt, choice string) error {
	if tx.Trust(Kind, d.ID); choice == fleet.ChooseAbandon {
		b.end(tx, b.leases[d.ID], Released, by.Name)
	}
	return nil
}

// expire ends a lease whose time is up, unless it may have been renewed unknown to the records.
func (b *book) expire(tx *control.Tx, l *Lease) {
	switch {
	case b.leases[l.ID] != l || l.Expires.IsZero() || l.Expires.After(tx.Now):
		delete(b.overdue, l)
	case slices.ContainsFunc(l.Nodes, tx.Unconfirmed):
		b.overdue[l] = struct{}{}
	default:
		delete(b.overdue, l)
		b.end(tx, l, Expired, "")
	}
}
