package service

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
)

// States counts the services in each state. Unlike List, it does not go through the nodes to say why each seat waits.
func States(s *control.State, now time.Time) map[string]int {
	counts := make(map[string]int)
	for _, l := range bookOf(s).services {
		counts[l.present(s, now, nil).State]++
	}
	return counts
}
