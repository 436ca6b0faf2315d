package control

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/store"
)

// ConcludeReported records, classifies and weighs a run that another scheduler had on its Targets, which must be nodes.
func (tx *Tx) ConcludeReported(run *fleet.Run, work fleet.Workload, submitted time.Time, o fleet.Outcome) {
	run.ID, run.Node, run.State, run.Reported = store.NewID(), run.Targets[0], fleet.Running, true
	tx.SQL.AddRun(run, tx.stamp())
	tx.conclude(run, o)
	tx.SQL.UpdateRun(run)
	failed := run.State == fleet.Failed
	if failed {
		tx.SQL.AddEvidence(run.ID, o.Evidence)
		tx.Emit(fleet.Event{Kind: "run.failed", Run: run.ID, Node: run.Node, Message: run.Work + ": " + run.Message}.Labelled(run.Label))
		tx.countFailure(run, o, run.Targets)
	}
	if !tellsOfNode(run) {
		return
	}
	verdicts := tx.ledger.note(note{Outcome: &blame.Outcome{
		Run: run.ID, Task: run.Work, Owner: work.Owner, Work: work.Name, Nodes: run.Targets,
		Submitted: submitted, Started: run.Assigned, Ended: tx.Now, Failed: failed,
	}})
	if run.Label.MarkDown && len(run.Targets) == 1 && len(verdicts) == 0 {
		verdicts = append(verdicts, markDownVerdict(tx.nodes[run.Node], run))
	}
	for _, v := range verdicts {
		if n := tx.nodes[v.Node]; n != nil && n.standing.Phase != blame.Held {
			tx.convict(n, v)
		}
	}
	for _, name := range run.Targets {
		if n := tx.nodes[name]; !failed {
			if tx.credit(n); n.standing.Doubt.Step == fleet.ReportedKind {
				tx.Doubt(n, "", "")
			}
		}
	}
}
