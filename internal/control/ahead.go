package control

import (
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// Runs that take less time than a commit are assigned ahead, each behind another of
// the same work. Such a run is on disk like any other, and has no slot until the one
// before it ends. Its keeper then starts it if that one succeeded, and otherwise gives it up.

// A Recaller is a Tasker whose demands may allow runs ahead.
type Recaller interface {
	// Recalled tells it that one of its runs never started and never will. There is no record of that run.
	Recalled(tx *Tx, run *fleet.Run)
}

// lookahead is a node's part in that.
type lookahead struct {
	next   map[string]*fleet.Run // the runs that are ahead, by the one that each is behind
	streak place.Streak
}

// Ahead counts a work's runs that wait on a node for a slot.
func (s *State) Ahead(work string) int { return s.ahead[work] }

// assigned returns all of the node's open runs. Those that are ahead come first, so that none is given a slot as the others are given up.
func (n *Node) assigned() []*fleet.Run { return append(oldestFirst(n.next), n.Runs()...) }

// openOn returns the open run that a node's agent has been given, or nil.
func (s *State) openOn(n *Node, id string) *fleet.Run {
	if run := s.runs[id]; run != nil && run.Agent == n.agent.ID {
		return run
	}
	return nil
}

func (s *State) trackAhead(n *Node, run *fleet.Run) {
	if n.next == nil {
		n.next = make(map[string]*fleet.Run)
	}
	s.runs[run.ID], n.next[run.Behind] = run, run
	s.ahead[run.Work]++
}

func (s *State) untrackAhead(n *Node, run *fleet.Run) {
	delete(s.runs, run.ID)
	delete(n.next, run.Behind)
	if s.ahead[run.Work]--; s.ahead[run.Work] == 0 {
		delete(s.ahead, run.Work)
	}
}

// vacate takes a run off its node, and moves the one behind it into its place.
func (tx *Tx) vacate(run *fleet.Run) {
	n := tx.host(run)
	tx.untrack(run)
	if next := n.next[run.ID]; next != nil {
		tx.untrack(next)
		if next.Behind = run.Behind; next.Behind == "" {
			next.Assigned = tx.Now // the ledger goes by when it started
		}
		tx.track(next)
		tx.movedUp = append(tx.movedUp, next)
	}
	run.Behind = ""
}

// writeMoves records where runs have moved up to. Most have ended in the same commit.
func (tx *Tx) writeMoves() {
	for _, run := range tx.movedUp {
		if tx.runs[run.ID] == run {
			tx.SQL.MoveRun(run)
		}
	}
}

// noteStreak follows a node's word on how a run ended.
func (tx *Tx) noteStreak(n *Node, run *fleet.Run, o fleet.Outcome) {
	if o.State() != fleet.Succeeded {
		n.streak = place.Streak{}
	} else if n.streak = n.streak.Add(run.Work, o.Ended.Sub(o.Started)); n.streak.Depth() > 0 && n.Facts.Ahead {
		if tx.brisk == nil {
			tx.brisk = make(map[*Node]struct{})
		}
		tx.brisk[n] = struct{}{}
	}
}

// assignAhead gives more of the same to the nodes that have just finished short runs.
func (tx *Tx) assignAhead() {
	if len(tx.brisk) == 0 || tx.Restoring() {
		return
	}
	demands := make(map[*line]place.Demand)
	for _, l := range tx.queue {
		if w := l.head(); w != nil {
			demands[l] = w.Demand(tx.State)
		}
	}
	rivals := make(map[*line][]place.Demand) // filled in as they are needed
	for _, n := range slices.SortedFunc(maps.Keys(tx.brisk), func(a, b *Node) int { return fleet.CompareNames(a.Name, b.Name) }) {
		if l := tx.uncontested(n, demands, rivals); l != nil {
			tx.lineUp(n, l.head(), demands[l])
		}
	}
}

// uncontested returns the line whose first work the node's streak is of, if the placer would give that work each slot that it frees there.
func (tx *Tx) uncontested(n *Node, demands map[*line]place.Demand, rivals map[*line][]place.Demand) (only *line) {
	load := n.Load()
	for l, d := range demands {
		if d.Claim == n.streak.Work && load.TakesAhead(d) {
			only = l
			continue
		} else if load.Suits(d) {
			return nil
		}
		if rivals[l] == nil {
			rivals[l] = l.demands(tx.State)
		}
		if slices.ContainsFunc(rivals[l], load.Suits) {
			return nil
		}
	}
	if only == nil || only.head() == nil || only.head().Demand(tx.State).Claim != n.streak.Work { // other nodes have had the last of it
		return nil
	} else if a := tx.accounts[only.shape.Queue]; a != nil && !a.withinLimits(only.shape.Request) {
		return nil
	}
	return only
}

func (tx *Tx) lineUp(n *Node, w Waiter, d place.Demand) {
	for _, last := range n.Runs() {
		if last.Work != n.streak.Work || last.Stopping || last.Request != d.Request || last.Keeper != n.agent.keeper {
			continue
		}
		for range n.streak.Depth() {
			if n.next[last.ID] == nil && w.Waiting() > 0 {
				run := w.Next(tx, n)
				run.Behind, run.Whole = last.ID, last.Whole
				tx.start(run, n)
			}
			if last = n.next[last.ID]; last == nil {
				return
			}
		}
	}
}

// recall asks for the runs that wait on a node. Each stays open until its keeper says whether it had started.
func (tx *Tx) recall(n *Node) {
	for _, run := range oldestFirst(n.next) {
		orders := tx.ordersFor(n.agent)
		orders.Recall = append(orders.Recall, link.Stop{Run: run.ID, Keeper: run.Keeper})
	}
}

// takeBack forgets a run that its keeper has given up without starting it.
func (tx *Tx) takeBack(n *Node, id string) {
	if run := tx.openOn(n, id); run != nil {
		recaller, recallable := tx.kinds[run.Kind].(Recaller)
		if !recallable || run.Operation != "" || run.Cause != "" { // it was never ahead
			tx.end(run, fleet.Outcome{Ended: tx.Now, Stopped: true})
			return
		}
		n.streak = place.Streak{}
		tx.vacate(run)
		tx.Trust(doubtRun, id)
		tx.SQL.DeleteRun(id)
		recaller.Recalled(tx, run)
	} else if n.strays[id] != nil {
		n.dropStray(id)
		tx.refresh(n)
		tx.fleetChanged(n)
	}
}
