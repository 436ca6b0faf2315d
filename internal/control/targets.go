package control

import (
	"fmt"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// weighStep counts an ended step for or against its targets, rather than its
// runner, and returns those of which it is evidence, and the verdicts that follow.
func (tx *Tx) weighStep(run *fleet.Run, o fleet.Outcome) ([]string, []blame.Verdict) {
	if o.Internal == fleet.OutcomeLost {
		return nil, nil
	}
	op := tx.operations[run.Operation]
	work := op.stepOf(run).Workload
	targets := tx.kinds[op.Kind].(Operator).Judge(tx, run, o)
	if work == (fleet.Workload{}) || len(targets) == 0 || !tellsOfNode(run) {
		return targets, nil
	}
	failed := run.State == fleet.Failed
	verdicts := tx.ledger.note(note{Outcome: &blame.Outcome{
		Run: run.ID, Task: op.Work + "/" + run.Step, Owner: work.Owner, Work: work.Name, Nodes: targets,
		Submitted: op.Began, Started: run.Assigned, Ended: tx.Now, Failed: failed,
	}})
	for _, name := range targets {
		if n := tx.nodes[name]; !failed {
			tx.credit(n)
			if n.standing.Doubt.Step == run.Step {
				tx.Doubt(n, "", "")
			}
		}
	}
	return targets, verdicts
}

// accuse acts on a step's evidence. The ledger only makes a target suspect: the site's own rules hold it.
func (tx *Tx) accuse(run *fleet.Run, verdicts []blame.Verdict) {
	for _, v := range verdicts {
		tx.ledger.note(note{Reset: v.Node})
		tx.Doubt(tx.nodes[v.Node], run.Step, v.Reason)
		tx.BlameNode(v.Runs)
	}
	if run.Label.MarkDown && len(run.Targets) == 1 {
		if n := tx.nodes[run.Targets[0]]; n.standing.Phase != blame.Held {
			tx.convict(n, markDownVerdict(n, run))
		}
	}
}

// Doubt makes a node suspect until a step of the same name succeeds on it. An empty reason clears it.
func (tx *Tx) Doubt(n *Node, step, reason string) {
	standing := n.standing
	if standing.Doubt = (blame.Doubt{Step: step, Reason: reason}); standing.Doubt == n.standing.Doubt {
		return
	}
	if reason != "" {
		tx.Emit(fleet.Event{Kind: "node.suspect", Node: n.Name, Message: reason})
	}
	tx.setStanding(n, standing)
}

// SetReimages records a node's failed reimages.
func (tx *Tx) SetReimages(n *Node, r blame.Reimages) {
	standing := n.standing
	standing.Reimages = r
	tx.setStanding(n, standing)
}

// Condemn places a hold that only a person lifts. limited says why the site's
// limits forbid it, if they do; the node is then only suspect, until that step succeeds on it.
func (tx *Tx) Condemn(n *Node, step string, owner fleet.HoldOwner, reason, limited string) {
	switch {
	case n.HeldBy(owner):
	case tx.site.Blame.Observe:
		tx.nodeChanged(n, fleet.Event{Kind: "node.convicted", Message: reason + ". Nothing is done, since blame.mode is observe"})
	case limited != "":
		tx.brakeEngaged(n, fmt.Sprintf("%s, although: %s", limited, reason))
		tx.Doubt(n, step, reason+"; it is not held, since "+limited)
	default:
		tx.hold(n, fleet.Hold{Owner: owner, By: string(owner), Reason: reason}, "")
	}
}
