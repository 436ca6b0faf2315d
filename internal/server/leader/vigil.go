// Package leader decides which of a site's servers leads.
//
// The leader counts up a beat in the site's row. A standby that has seen no new beat for
// a whole lease, by its own clock, takes the lease and a new term. The lease only says who
// should be answering: what keeps a deposed leader from writing is the term.
package leader

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	// Life is how long a lease lasts without a renewal.
	Life = 5 * time.Second
	// trusted is how long its holder acts on it, counted from before it asked.
	trusted    = Life - time.Second
	renewEvery = time.Second
	lookEvery  = 250 * time.Millisecond
	// overdue is when a standby stops sending people to a leader that may be dead.
	overdue = 5 * renewEvery / 2
)

// A vigil is what one server has seen of the lease.
type vigil struct {
	server, holder string // its own

	lease   store.Lease
	since   time.Time // when it first saw the lease so; zero before its first look, and after a failed one
	beating bool      // it has seen another server renew or take it
	hasLed  bool
}

// see takes the lease as it was read by the given time.
func (v *vigil) see(lease store.Lease, now time.Time) {
	if v.since.IsZero() || lease != v.lease {
		v.beating = !v.since.IsZero() && lease.Holder != ""
		v.lease, v.since = lease, now
	}
}

// blind follows a look that failed. The leader may not have reached the database either, so it gets a whole lease from when that is back.
func (v *vigil) blind() { v.since, v.beating = time.Time{}, false }

// mayClaim reports whether the lease is free.
func (v *vigil) mayClaim(now time.Time) bool {
	// The lock on its home shows that this server's last start has ended.
	restarted := v.lease.Leader == v.server && !v.hasLed
	return !v.since.IsZero() && (v.lease.Holder == "" || v.lease.Holder == v.holder || restarted || now.Sub(v.since) >= Life)
}

// leader returns the id of the other server that is known to lead, or "".
func (v *vigil) leader(now time.Time) string {
	if !v.beating || v.lease.Holder == v.holder || now.Sub(v.since) >= overdue {
		return ""
	}
	return v.lease.Leader
}
