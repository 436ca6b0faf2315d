package control

import (
	"fmt"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store"
)

// weigh counts an ended run for or against its node, and returns the verdict if it convicts it.
func (tx *Tx) weigh(run *fleet.Run) *blame.Verdict {
	n, failed := tx.Machine(run), run.State == fleet.Failed
	switch {
	case n == nil, !tellsOfNode(run):
		return nil
	case failed && (n.standing.Phase == blame.Held || n.hadFaultyDevice(run)):
		if run.BlameIsOpen() && !tx.site.Blame.Observe { // it was left to finish on what has since been convicted
			run.Label.Blame, run.BlamedBy = fleet.BlameNode, fleet.ByVerdict
		}
		return nil
	}

	work, submitted := tx.kinds[run.Kind].(Weighed).Workload(run)
	if n.Load().Witness(place.Demand{Work: work, Pod: n.cluster != nil}) {
		for m := range tx.paused {
			if m != n {
				m.standing.Pace = m.standing.Pace.Hear(work, run.Assigned, tx.Now, failed)
				tx.restand(m, tx.Now)
			}
		}
	}
	// The server's clock is the only one that all nodes share.
	verdicts := tx.ledger.note(note{Outcome: &blame.Outcome{
		Run: run.ID, Task: fmt.Sprint(run.Work, "/", run.Task), Owner: work.Owner, Work: work.Name, Nodes: []string{n.Name},
		Submitted: submitted, Started: run.Assigned, Ended: tx.Now, Failed: failed,
	}})
	if !failed {
		n.succeeded = tx.Now
		if run.Assigned.After(tx.fleetWorked) {
			tx.fleetWorked = run.Assigned
		}
		tx.credit(n)
		return nil
	}

	standing := n.standing
	standing.Passes = 0
	if !n.guarded() { // there, nobody could be slowed
		standing.Pace = standing.Pace.Fail(work, run.Assigned, tx.Now, tx.witnessed(n, work, run.Request), standing.OnProbation())
	}
	if standing.Pace.Slowed(tx.Now) && !n.slowed && standing.Phase == "" && !tx.site.Blame.Observe {
		tx.Emit(fleet.Event{Kind: "node.suspect", Node: n.Name, Message: fmt.Sprintf("slowed after %d failures in a row", standing.Pace.Streak)})
	}
	tx.setStanding(n, standing)
	switch {
	case len(verdicts) > 0:
		return &verdicts[0]
	case run.Label.MarkDown:
		return new(markDownVerdict(n, run))
	}
	return nil
}

// tellsOfNode reports whether a run succeeded, or failed in a way that may be a node's fault.
func tellsOfNode(run *fleet.Run) bool {
	return run.State == fleet.Succeeded || run.BlameIsOpen() || run.Label.Blame == fleet.BlameNode
}

func markDownVerdict(n *Node, run *fleet.Run) blame.Verdict {
	return blame.Verdict{Node: n.Name, Runs: []string{run.ID}, Reason: "failed a run under " + run.Label.Rule + ", which has markDown"}
}

func (tx *Tx) credit(n *Node) {
	before := n.standing
	if before.Pace.Streak == 0 && !before.OnProbation() {
		return
	}
	tx.setStanding(n, before.Succeeded())
	if before.OnProbation() && !n.standing.OnProbation() {
		tx.ledger.note(note{Reset: n.Name})
		tx.nodeChanged(n, fleet.Event{Kind: "node.cleared", Message: "passed its probation"})
	}
}

// witnessed reports whether another node could tell a fault of n's from one of the work's.
func (s *State) witnessed(n *Node, work fleet.Workload, request fleet.Resources) bool {
	return s.anyWitness(place.Demand{Work: work, Request: request, Pod: n.cluster != nil, Avoid: []string{n.Name}})
}

func (s *State) anyWitness(d place.Demand) bool {
	return s.anyNode(func(n *Node) bool { return n.Load().Witness(d) })
}

// convict acts on a verdict. The hold is in the commit of the run that
// brought it about, so no other run gets the node in between.
func (tx *Tx) convict(n *Node, v blame.Verdict) {
	settings, before := tx.site.Blame, n.standing
	v.At = tx.Now
	braked := tx.Brake(n)
	standing := before.Convicted(v, braked == "", settings.Probation, settings.Ledger.Window)
	if braked == "" {
		tx.ledger.note(note{Convict: n.Name})
	} else {
		tx.ledger.note(note{Parole: n.Name})
	}

	// A braked node is convicted over and over, and that is no news.
	if braked == "" || before.Phase != blame.Braked {
		message := v.Reason + ". Runs: " + shortIDs(v.Runs)
		if settings.Observe {
			message += ". Nothing is done, since blame.mode is observe"
		}
		tx.nodeChanged(n, fleet.Event{Kind: "node.convicted", Message: message})
		if braked != "" {
			tx.brakeEngaged(n, braked+". It is convicted, and treated as on probation")
		}
	}
	tx.setStanding(n, standing)
	tx.review(n)

	tx.BlameNode(v.Runs)
}

func (tx *Tx) brakeEngaged(n *Node, why string) {
	tx.nodeChanged(n, fleet.Event{Kind: "brake.engaged", Message: "not held: " + why})
	tx.alarms = append(tx.alarms, fmt.Sprintf("the brake keeps node %s in service: %s", n.Name, why))
}

// BlameNode lays failed runs on their node, unless a rule has settled their blame.
func (tx *Tx) BlameNode(runs []string) { tx.Revise(nil, runs, fleet.BlameNode) }

// Revise gives failed runs the blame of a verdict, unless a rule has settled it.
// One of them may be ending, and not yet recorded.
func (tx *Tx) Revise(ending *fleet.Run, runs []string, to fleet.Blame) {
	if tx.site.Blame.Observe {
		return // blame decides what is run again
	}
	for _, id := range runs {
		run, found, err := store.Run(tx.SQL, id)
		switch tx.SQL.Fail(err); {
		case ending != nil && ending.ID == id && ending.BlamedBy != fleet.ByRule:
			ending.Label.Blame, ending.BlamedBy = to, fleet.ByVerdict
		case found && run.State == fleet.Failed && run.BlamedBy != fleet.ByRule && run.Label.Blame != to:
			run.Label.Blame, run.BlamedBy = to, fleet.ByVerdict
			tx.SQL.UpdateRun(&run)
			if tasker, ok := tx.kinds[run.Kind].(Tasker); ok && run.Operation == "" {
				tasker.Blamed(tx, &run)
			}
		}
	}
}

// Reblame revises the blame of those of a task's runs that no rule or verdict has settled.
func (tx *Tx) Reblame(runs []fleet.Run, failsEverywhere bool) {
	blame, by := retry.OpenBlame(runs, failsEverywhere), fleet.BlamedBy("")
	if blame != fleet.BlameUnknown {
		by = fleet.ByOpinion
	}
	for i := range runs {
		if run := &runs[i]; run.BlameIsOpen() && run.Label.Blame != blame {
			run.Label.Blame, run.BlamedBy = blame, by
			tx.SQL.UpdateRun(run)
		}
	}
}

// Brake says why job outcomes may not hold n, or "" if they may.
func (s *State) Brake(n *Node) string {
	var size, held, working int
	for m := range s.Nodes() {
		if m.ResourceClass != n.ResourceClass || m.IsCluster() {
			continue
		}
		switch size++; {
		case m == n:
		case m.heldByOutcomes():
			held++
		case m.Inventory.Runner != n.Inventory.Runner, m.agent == nil && n.agent != nil, m.Facts.ControlPlane != n.Facts.ControlPlane: // it cannot do n's work
		case m.standing.Phase == "" && len(m.Holds) == 0 && m.Reachable():
			working++
		}
	}
	switch brake := s.site.Blame.Brake; {
	case brake.Allows(size, held, working):
		return ""
	case working == 0:
		return "it is the last working node of its class"
	default:
		return fmt.Sprintf("job outcomes already hold %d of the %d nodes in its class, and the limit is %d", held, size, brake.Limit(size))
	}
}

func shortIDs(ids []string) string {
	const most = 20
	short := make([]string, min(len(ids), most))
	for i := range short {
		short[i] = fleet.ShortID(ids[i])
	}
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(short, ", "), len(ids)-most)
	}
	return strings.Join(short, ", ")
}
