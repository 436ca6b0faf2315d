package retry

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// MaxFailedOpinions is how many of a job's second opinions may fail in a row before they stop.
const MaxFailedOpinions = 10

// An OpinionMode says which failures of unknown blame are tried on a second node.
type OpinionMode string

// The values of the setting retry.secondOpinions.
const (
	WhenSuspected OpinionMode = "auto"
	Always        OpinionMode = "true"
	Never         OpinionMode = "false"
)

// Categories are the failures that point at the machine, each written as "category" or "category/subcategory".
type Categories []string

// Match reports whether a label is one of the categories.
func (c Categories) Match(l fleet.Label) bool {
	return slices.Contains(c, l.Category) || slices.Contains(c, l.Category+"/"+l.Subcategory)
}

// OpinionTerms are what decides whether a failure of unknown blame is tried on a second node.
type OpinionTerms struct {
	Mode  OpinionMode
	Asked bool // Asked is set if the job wants an opinion on every such failure.
	// NodeCategory is set if the category of the last failure points at the machine.
	NodeCategory bool
	// Suspicion says what is known against the node of the last run, if anything is.
	Suspicion string
	// Backlog is set if other work is waiting for a node.
	Backlog bool
	// Available is set if another node could take the task, and the job is not known to fail everywhere.
	Available bool
}

// Opinion decides whether the task's last failure is tried on another node. If not, the plan has no cause.
func Opinion(runs []fleet.Run, t OpinionTerms) Plan {
	last := runs[len(runs)-1]
	if !t.Available || t.Mode == Never || !last.BlameIsOpen() {
		return Plan{}
	}
	plan := Plan{Cause: fleet.SecondOpinion, Request: last.Request}
	switch failedNodes := len(openNodes(runs)); {
	case failedNodes == 1 && t.NodeCategory:
		plan.Reason = "its category points at the machine"
		plan.Patient = true
	// An opinion can itself land on a broken node, which settles nothing.
	case failedNodes <= 2 && t.Suspicion != "":
		plan.Reason = "node " + last.Node + " " + t.Suspicion
		// With no backlog, the failures may be one person's tries on the only free node, and that person is waiting.
		plan.Patient = t.Backlog
	case failedNodes == 1 && (t.Asked || t.Mode == Always):
		plan.Reason = "its blame is unknown"
	default:
		return Plan{}
	}
	return plan
}
