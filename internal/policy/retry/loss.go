package retry

import "github.com/ostler-fleet/ostler/internal/fleet"

// MaxLost is how many times a task goes again after its run was lost with a
// machine. A task that crashes its node would otherwise go round the fleet.
const MaxLost = 3

// A Loss says whether a run ended because its node or its keeper did.
type Loss int

// The ways in which a run can be lost.
const (
	NotLost Loss = iota
	// Dead means that the run's processes are known to be gone.
	Dead
	// Silent means that the run was given up without an answer, so it may still be going.
	Silent
)

// LossOf tells whether a failed run was lost with its machine.
func LossOf(run fleet.Run, nodeCategories Categories) Loss {
	if run.Label.Category != fleet.CategoryInternal {
		// Kubernetes reports a node's shutdown or restart as the failure of its pods.
		if run.Label.Blame == fleet.BlamePlatform && nodeCategories.Match(run.Label) {
			return Dead
		}
		return NotLost
	}
	switch why := fleet.Internal(run.Label.Subcategory); {
	case why == fleet.LeaseExpired:
		return Silent
	case why != fleet.PodMissing && why != fleet.ExternallyDeleted:
		return NotLost
	case run.Pod != "" && !run.Reported:
		return Silent // A pod outlives an executor that has lost its records or has been removed.
	case run.Pod != "" && why == fleet.ExternallyDeleted && !run.Disrupted:
		return NotLost // Somebody deleted this one pod, and its node had no part in that.
	}
	return Dead
}

// Repeatable reports whether a lost run's task may go again. mayOverlap says
// that no harm is done if the lost run turns out to be going still.
func (l Loss) Repeatable(mayOverlap bool) bool {
	return l == Dead || l == Silent && mayOverlap
}
