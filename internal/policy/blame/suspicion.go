package blame

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// One failure says nothing of a node, and the node's next runs do. This file
// decides how long failed work waits for those runs, and what they have shown.

const (
	// A task that can wait no longer is tried elsewhere if its node has failed suspectStreak runs in a row.
	// While more runs are coming it takes provenStreak, since flaky work often fails three or four times in a row.
	suspectStreak, provenStreak = slowStreak, slowStreak + 2
	// A run that has lasted half as long again as the node's last failure, and at least shortestTrial, is not failing in that way.
	shortestTrial = time.Second
	// LongestWait bounds the wait for a run that the node has yet to be given.
	LongestWait = 5 * time.Second
	// NextArrival is how long a stream of submissions may pause and still be a stream.
	NextArrival = time.Second
	// firstArrival is how long a script takes to submit its second job.
	firstArrival = 500 * time.Millisecond
	// firstCompanion is how long after the first of several commands that were started together the others submit their jobs.
	firstCompanion = 150 * time.Millisecond
)

// An Outlook is the work that may yet test a node that has been failing.
type Outlook struct {
	// Trial is when the node was given the latest of its open runs, if that was during its streak of failures.
	Trial time.Time
	// Arrival is when work was last submitted, if the failed work was part of a stream of submissions.
	Arrival time.Time
	// Queued is set if other work is waiting for a node.
	Queued bool
	// Attended is set if the submitter waits for the result, and so is not about to submit more.
	Attended bool
	// Since is when the failed work began to wait. Patience bounds that wait, from then or from the latest failure that may prove the node broken.
	Since    time.Time
	Patience time.Duration
}

// trialEnd returns when a run that began at the given time has outlasted the node's failures.
func (p Pace) trialEnd(began time.Time) time.Time {
	return began.Add(max(p.Took+p.Took/2, shortestTrial))
}

// AwaitUntil returns until when work that failed on the node should wait to see how the node's next runs end.
func (p Pace) AwaitUntil(work fleet.Workload, o Outlook) (until time.Time) {
	if !p.Failed.Covers(work) {
		return time.Time{}
	}
	until = p.LastFailure.Add(firstArrival)
	if o.Attended {
		until = p.LastFailure.Add(firstCompanion)
	}
	if !o.Trial.IsZero() {
		until = later(until, p.trialEnd(o.Trial))
	}
	if !o.Arrival.IsZero() {
		until = later(until, earlier(o.Arrival.Add(NextArrival), p.LastFailure.Add(LongestWait)))
	}
	if o.Queued && p.Pauses > 0 && p.Streak < provenStreak {
		until = later(until, p.Until.Add(shortestTrial))
	}
	from := o.Since
	if p.Streak <= provenStreak {
		from = later(from, p.LastFailure)
	}
	return earlier(until, from.Add(o.Patience))
}

// Suspect reports whether the node is failing run after run, as far as can be told now.
// trial is as in an Outlook. alone says that the same job has succeeded on other nodes and failed on none, so that two failures are enough.
func (p Pace) Suspect(trial, now time.Time, alone bool) bool {
	enough := p.Streak >= suspectStreak || alone && p.Streak > 1
	goingWell := !trial.IsZero() && !now.Before(p.trialEnd(trial))
	return enough && now.Before(p.SlowedUntil()) && !goingWell
}

// Proven reports whether the node is so plainly failing that its tasks need wait for no more evidence.
// fleetWorked is when the latest run began that has succeeded anywhere.
func (p Pace) Proven(trial, fleetWorked time.Time) bool {
	// Quick failures end before the successes that began beside them, so an open run may yet break the streak.
	return p.Streak >= provenStreak && trial.IsZero() && !fleetWorked.Before(p.Since)
}

// Streak returns the runs that the node has failed in a row, of those that ended after the given time.
func (l *Ledger) Streak(name string, after time.Time) (runs []string) {
	r := l.nodes[name]
	if r == nil {
		return nil
	}
	for _, e := range keepLast(r.runs, r.Streak) {
		if e.Ended > at(after) {
			runs = append(runs, e.Run)
		}
	}
	return runs
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
