package blame

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// slowStreak is how many failures in a row slow a node.
	slowStreak = 3
	// A pause doubles each time that the node fails the same work again as soon as it may.
	firstPause, longestPause = 10 * time.Second, 5 * time.Minute
	// A pause ends early when witnesses have had this many successes, which doubles likewise.
	firstAnswers, mostAnswers = 3, 24
	// probationPause follows a failure on probation, doubles, and does not end early.
	probationPause = time.Second
	// wideEnough is how many kinds of work, or owners, make a node's trouble more than theirs.
	wideEnough = 3
	// forgetPace is how long after its last failure a node is no longer slowed.
	forgetPace = time.Hour
)

// A Pace slows a node that keeps failing, while the evidence catches up.
//
// A black hole fails dozens of runs before a sound node finishes its first. So
// after a few failures in a row a node pauses until witnesses have answered, and
// then takes one run at a time. A witness is another node in service whose latest
// run did not fail. With none, the work is the likelier cause, and nothing is slowed.
type Pace struct {
	Streak      int       `json:"streak,omitempty"`
	LastFailure time.Time `json:"last_failure,omitzero"`
	// Since is when the earliest run of the streak was assigned, and Took is how long the latest one lasted.
	Since  time.Time     `json:"since,omitzero"`
	Took   time.Duration `json:"took,omitempty"`
	Failed Scope         `json:"failed,omitzero"`

	Pauses  int       `json:"pauses,omitempty"`  // while it is above 0, the node is slowed
	Until   time.Time `json:"until,omitzero"`    // the end of the latest pause
	Answers int       `json:"answers,omitempty"` // how many more end it early; 0 if none can
}

// Slowed reports whether the node takes the work that it has been failing one run at a time.
func (p Pace) Slowed(now time.Time) bool { return p.Pauses > 0 && now.Before(p.SlowedUntil()) }

// SlowedUntil returns when a slowed node is no longer so, if nothing else happens.
func (p Pace) SlowedUntil() time.Time { return p.LastFailure.Add(forgetPace) }

// Paused reports whether it takes none of that work at all.
func (p Pace) Paused(now time.Time) bool { return p.Pauses > 0 && now.Before(p.Until) }

// Fail returns the pace after a failure that may have been the node's fault.
func (p Pace) Fail(work fleet.Workload, started, now time.Time, witnessed, probation bool) Pace {
	if now.Sub(p.LastFailure) >= forgetPace {
		p = Pace{}
	}
	if p.Streak == 0 || started.Before(p.Since) {
		p.Since = started
	}
	p.Took = now.Sub(started)
	before, again := p.LastFailure, slices.Contains(p.Failed.Work, work)
	p.Streak, p.LastFailure, p.Failed = p.Streak+1, now, p.Failed.with(work)
	switch {
	case !witnessed || p.Streak < slowStreak && !probation:
		p.Pauses = 0
		return p
	case p.Pauses > 0 && started.Before(before):
		return p // it was running already when this pause began
	case started.Sub(p.Until) > longestPause:
		p.Pauses = 0 // nothing was waiting for the node, so it has not been eating a queue
	}
	doubled := 1 << min(p.Pauses, 10)
	pause, answers := firstPause, min(firstAnswers*doubled, mostAnswers)
	if probation {
		pause, answers = probationPause, 0
	}
	if again || probation { // a string of different broken jobs must not keep the next sound one waiting long
		pause = min(pause*time.Duration(doubled), longestPause)
	}
	p.Pauses, p.Until, p.Answers = p.Pauses+1, now.Add(pause), answers
	return p
}

// Hear returns the pace after a witness has ended a run.
func (p Pace) Hear(work fleet.Workload, started, now time.Time, failed bool) Pace {
	switch {
	case !p.Paused(now) || p.Answers == 0:
	case failed && p.Failed.Covers(work):
		p.Until = now // the work fails there too, so there is nothing to wait for
	case !failed && !started.Before(p.LastFailure):
		// Only a run that began after the failure shows that the fleet was sound when the node was not.
		if p.Answers--; p.Answers == 0 {
			p.Until = now
		}
	}
	return p
}

// A Scope is the work that a node has been failing. It is never changed in place.
type Scope struct {
	Work   []fleet.Workload `json:"work,omitempty"`
	Owners []string         `json:"owners,omitempty"`
}

func (s Scope) with(work fleet.Workload) Scope {
	return Scope{including(s.Work, work), including(s.Owners, work.Owner)}
}

func including[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return keepLast(append(slices.Clip(set), item), wideEnough)
}

// Covers reports whether work is among what the node has been failing. One
// broken job thus keeps no other from the node, while a run of different jobs does.
func (s Scope) Covers(work fleet.Workload) bool {
	return slices.Contains(s.Work, work) || len(s.Work) == wideEnough && slices.Contains(s.Owners, work.Owner) || len(s.Owners) == wideEnough
}
