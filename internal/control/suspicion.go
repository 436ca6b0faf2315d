package control

import (
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Rerunner is a Tasker that tries failed work again when its node comes under suspicion.
type Rerunner interface {
	// Suspected tells it that one of its failed runs is among several in a row on one node. The work may have ended.
	Suspected(tx *Tx, run *fleet.Run)
}

// A Suspicion is what is known against a node, short of proof that it caused a given failure.
type Suspicion struct {
	// Reason completes the sentence "the node ...". It is empty if the node is in good standing.
	Reason string
	// Since is the earliest assignment of a run to which the suspicion applies.
	Since time.Time
}

// beforeVerdict is how long a node that fails only some of its runs may have been doing so before it is convicted.
const beforeVerdict = time.Hour

// KnownFault returns the suspicion of a node that has been convicted, or that fails its health check.
func (s *State) KnownFault(name string) Suspicion {
	switch n := s.nodes[name]; {
	case n == nil:
	case n.standing.Phase != "":
		return Suspicion{Reason: "has been convicted", Since: n.standing.Verdict.At.Add(-beforeVerdict)}
	case n.HeldBy(fleet.HeldByHealth) && n.standing.Pace.Streak > 0:
		return Suspicion{Reason: "fails its health check", Since: n.standing.Pace.Since}
	}
	return Suspicion{}
}

// FailingStreak returns the suspicion of a node that fails run after run, while another that could meet the demand does not.
// alone is as for blame.Pace.Suspect.
func (s *State) FailingStreak(name string, d place.Demand, alone bool, now time.Time) Suspicion {
	n := s.nodes[name]
	if n == nil || !n.standing.Pace.Suspect(n.latestTrial(), now, alone) {
		return Suspicion{}
	}
	pace := n.standing.Pace
	isSound := func(other *Node) bool {
		// Someone who tries a broken command over and over on the only free node must not wait for the busy ones.
		working := other.succeeded.After(pace.Since) || other.standing.Pace.Streak == 0 && !d.Solitary
		return other != n && working && other.Load().InService() && other.Load().Suits(d)
	}
	if !s.anyNode(isSound) {
		return Suspicion{}
	}
	return Suspicion{Reason: fmt.Sprintf("has failed %d runs in a row", pace.Streak), Since: pace.Since}
}

// Failing reports whether the last run that told anything of the node failed.
func (s *State) Failing(name string) bool {
	n := s.nodes[name]
	return n != nil && n.standing.Pace.Streak > 0
}

// InQuestion returns until when work that has failed on a node should wait for the node's next runs.
// It returns the zero time if there is nothing to wait for. It fills in the outlook's Trial and Queued.
func (s *State) InQuestion(name string, d place.Demand, outlook blame.Outlook, now time.Time) time.Time {
	n := s.nodes[name]
	if n == nil || n.standing.Pace.Streak == 0 || n.standing.Phase == blame.Held {
		return time.Time{}
	}
	// Nothing can be told from a fleet whose agents are still finding a server that has just started.
	reconnected := s.loaded.Add(blame.LongestWait)
	if now.Before(reconnected) && s.anyNode(func(m *Node) bool { return m.agent != nil && !m.agent.heard }) {
		return reconnected
	}
	outlook.Trial = n.latestTrial()
	outlook.Queued = s.WorkWaits()
	until := n.standing.Pace.AwaitUntil(d.Work, outlook)
	d.Avoid = []string{name}
	if !until.After(now) || !s.anyWitness(d) {
		return time.Time{}
	}
	return until
}

// WorkWaits reports whether any work is waiting for a node.
func (s *State) WorkWaits() bool {
	for _, l := range s.queue {
		if l.head() != nil {
			return true
		}
	}
	return false
}

// latestTrial returns when the node was given the latest of its open runs, if that was during its streak of failures.
func (n *Node) latestTrial() (latest time.Time) {
	for _, run := range n.runs {
		if run.Instance == nil && !run.Assigned.Before(n.standing.Pace.Since) && run.Assigned.After(latest) {
			latest = run.Assigned
		}
	}
	return latest
}

// reportStreak tells the owners of the runs that a node has failed in a row, once the node is plainly failing.
func (tx *Tx) reportStreak(n *Node) {
	if n == nil || !n.standing.Pace.Proven(n.latestTrial(), tx.fleetWorked) {
		return
	}
	// Several runs can end in one commit, so those at the instant of the last report are told again.
	unreported := tx.ledger.Streak(n.Name, n.streakReported.Add(-time.Microsecond))
	n.streakReported = tx.Now
	for _, id := range unreported {
		run, found, err := store.Run(tx.SQL, id)
		tx.SQL.Fail(err)
		if rerunner, ok := tx.kinds[run.Kind].(Rerunner); found && ok && run.Operation == "" {
			rerunner.Suspected(tx, &run)
		}
	}
}

// pauseIsPointless reports whether no node is left that could take the work in a paused node's place.
func (s *State) pauseIsPointless(d place.Demand) bool {
	if len(s.paused) == 0 || d.Service != "" || d.VM {
		return false
	}
	if d.On != "" {
		return true
	}
	var pausedSince time.Time
	for n := range s.paused {
		if since := n.standing.Pace.Since; pausedSince.IsZero() || since.Before(pausedSince) {
			pausedSince = since
		}
	}
	return !s.anyNode(func(n *Node) bool {
		load := n.Load()
		if n.paused && n.standing.Pace.Failed.Covers(d.Work) || len(n.Holds) > 0 || n.tenant != nil || !load.Suits(d) || load.Filled() {
			return false
		}
		// A solitary job is no queue to protect, so it does not wait for nodes that are deep in other work.
		return !d.Solitary || load.HasRoom(d) || n.succeeded.After(pausedSince)
	})
}
