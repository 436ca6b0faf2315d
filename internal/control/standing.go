package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Standing returns what job outcomes have made of the node.
func (n *Node) Standing() blame.Standing { return n.standing }

// Evidence returns how much of what would convict a node there is, from 0 to 1.
func (s *State) Evidence(n *Node, now time.Time) float64 { return s.ledger.Evidence(n.Name, now) }

// Suspicion says why a node is suspect, or "" if it is not.
func (n *Node) Suspicion() string {
	switch s := n.standing; {
	case n.Braked():
		return "the brake keeps it in service, as if on probation, although it " + s.Verdict.Reason
	case n.probation:
		return "on probation, since it " + s.Verdict.Reason
	case n.slowed:
		return fmt.Sprintf("slowed after %d failures in a row", s.Pace.Streak)
	case n.doubted:
		return s.Doubt.Reason
	}
	return ""
}

// trials counts the open runs that the node has been given since it last failed one, but for those that will not end.
func (n *Node) trials() (count int) {
	for _, run := range n.runs {
		if run.Instance == nil && !run.Assigned.Before(n.standing.Pace.LastFailure) {
			count++
		}
	}
	return count
}

func (tx *Tx) setStanding(n *Node, standing blame.Standing) {
	n.standing = standing
	tx.SQL.Exec(`UPDATE nodes SET standing = $2 WHERE name = $1`, n.Name, store.JSON(&standing))
	tx.restand(n, tx.Now)
}

// restand works out what a node's standing means for placement now. In observe mode it means nothing.
func (s *State) restand(n *Node, now time.Time) {
	n.standing = n.standing.Rewound(now)
	pace, enforce := n.standing.Pace, !s.site.Blame.Observe
	n.paused, n.slowed, n.probation = enforce && pace.Paused(now), enforce && pace.Slowed(now), enforce && n.standing.OnProbation()
	n.doubted = enforce && n.standing.Doubt.Reason != ""
	if delete(s.paused, n); n.paused {
		s.paused[n] = struct{}{}
		s.remind(n, pace.Until)
	} else if n.slowed {
		s.remind(n, pace.SlowedUntil())
	}
	s.refresh(n)
}

// remind has a node reviewed at a time, unless it is to be sooner.
func (s *State) remind(n *Node, at time.Time) {
	if !n.reminder.IsZero() && !n.reminder.After(at) {
		return
	}
	n.reminder = at
	s.At(at, func(tx *Tx) {
		if tx.nodes[n.Name] == n && n.reminder.Equal(at) {
			n.reminder = time.Time{}
			tx.review(n)
		}
	})
}

// review brings a node's holds into line with its standing, the settings and the time.
func (tx *Tx) review(n *Node) {
	checked := len(tx.site.Agent.Health.Command) > 0 && n.agent != nil && !n.IsCluster()
	if !checked {
		tx.liftAll(n, fleet.HeldByHealth)
	}
	probed := tx.needsProbe(n) && !tx.site.Blame.Observe
	switch s := n.standing; {
	case s.CooledDown(tx.Now) && (!checked && !probed || !n.passed.Before(s.Until)):
		s.Phase = blame.OnProbation
		tx.ledger.note(note{Parole: n.Name})
		tx.setStanding(n, s)
		if !tx.site.Blame.Observe {
			message := "its cool-down is over, so it takes work that may be retried, one run at a time"
			if n.guarded() {
				message = "its cool-down is over, so it is back in service"
			}
			tx.nodeChanged(n, fleet.Event{Kind: "node.probation", Message: message})
		}
	case s.CooledDown(tx.Now) && probed:
		tx.probe(n)
	case s.CooledDown(tx.Now):
		tx.ordersFor(n.agent).Check = true // if this is lost, a new link checks anyway
	case s.Phase == blame.Held && !s.Until.IsZero():
		tx.remind(n, s.Until)
	}

	if s := n.standing; s.Phase != blame.Held || tx.site.Blame.Observe {
		tx.liftAll(n, fleet.HeldByLedger)
	} else if !n.HeldBy(fleet.HeldByLedger) {
		reason := s.Verdict.Reason
		if s.Until.IsZero() {
			reason += fmt.Sprintf("; after %d relapses it waits for a person", s.Relapses)
		}
		tx.hold(n, fleet.Hold{Owner: fleet.HeldByLedger, By: string(fleet.HeldByLedger), Reason: reason}, "")
	}
	tx.restand(n, tx.Now)
}

// HeldBy reports whether the node has a hold of the given owner's.
func (n *Node) HeldBy(owner fleet.HoldOwner) bool {
	return slices.ContainsFunc(n.Holds, func(h fleet.Hold) bool { return h.Owner == owner })
}

// liftAll lifts one owner's holds. It is all that automation has, so a person's are safe from it.
func (tx *Tx) liftAll(n *Node, owner fleet.HoldOwner) {
	for _, h := range slices.Clone(n.Holds) {
		if h.Owner == owner {
			tx.lift(n, h, "")
		}
	}
}

func (s *State) loadStandings(r store.Reader, now time.Time) (err error) {
	if s.ledger, err = loadLedger(r, s.site.Blame.Ledger); err != nil {
		return err
	}
	type row struct {
		node     string
		standing blame.Standing
	}
	rows, err := store.Select(r, func(r *row) []any { return []any{&r.node, store.JSON(&r.standing)} }, `SELECT name, standing FROM nodes`)
	for _, row := range rows {
		n := s.nodes[row.node]
		n.standing = row.standing
		// A journal that is replayed under other settings may reach other verdicts. Those acted on stand.
		if held := n.standing.Phase == blame.Held; held && !s.ledger.Convicted(n.Name) {
			s.ledger.Convict(n.Name)
		} else if !held && s.ledger.Convicted(n.Name) {
			s.ledger.Parole(n.Name)
		}
		s.restand(n, now)
		if n.standing.Phase == blame.Held {
			s.remind(n, now)
		}
	}
	return err
}
