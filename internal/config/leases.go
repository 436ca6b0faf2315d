package config

import "time"

// Leases are the settings for leases of every kind.
type Leases struct {
	Notice time.Duration `json:"notice"` // how long before a lease expires its owner is told
}

func (l Leases) check(w *walker) { within(w, "leases.notice", l.Notice, 0, 30*day) }
