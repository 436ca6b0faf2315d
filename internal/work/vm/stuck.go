package vm

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
)

// Stranded returns the ids of the VMs that a drain cannot move, and that are not just pausing between two tries.
func Stranded(s *control.State, now time.Time) map[string]bool {
	stranded := make(map[string]bool)
	for _, v := range bookOf(s).vms {
		if v.Work == nil && v.waiting != "" && !now.Before(v.nextMove) {
			stranded[v.Guest.ID] = true
		}
	}
	return stranded
}
