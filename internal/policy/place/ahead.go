package place

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// horizon is how much work a slot is given ahead: enough to outlast two slow commits, and too little for other work to miss.
	horizon = 50 * time.Millisecond
	// maxAhead bounds the runs that are in doubt, for each slot, when a node is lost.
	maxAhead = 32
)

// A Streak is the runs of one work that a node has lately finished well, one after another.
type Streak struct {
	Work string
	Runs int
	Took time.Duration // each, weighted towards the latest
}

// Add returns the streak after one more success.
func (s Streak) Add(work string, took time.Duration) Streak {
	if work != s.Work {
		return Streak{work, 1, took}
	}
	return Streak{work, s.Runs + 1, s.Took + (took-s.Took)/4}
}

// Depth returns how many runs of the streak's work may wait behind each that is going.
// A node earns them one by one, so one that fails everything is never given any.
func (s Streak) Depth() int {
	depth := min(s.Runs, maxAhead, int(horizon/max(s.Took, time.Microsecond)))
	if depth < 2 {
		return 0
	}
	return depth
}

// TakesAhead reports whether the node may be promised to more runs of a demand, in the slots that such runs have now.
func (n Node) TakesAhead(d Demand) bool {
	return d.Ahead && n.Of.Facts.Ahead && n.State == fleet.NodeUp && !n.Taken && len(n.Claims) == 0 && n.Suits(d) &&
		n.Running <= n.Slots && n.Used.Within(n.Capacity)
}
