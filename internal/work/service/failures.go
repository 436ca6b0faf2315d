package service

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	longestBackOff = time.Minute
	// longLife is how long an instance must have lived for its failure to begin a new streak.
	longLife = time.Minute
	// negligible is a count that is not worth remembering.
	negligible = 0.01
)

// A Tally is a role's failures on one node, as moving averages: each counts for one, and then for half as much every half-life.
type Tally struct {
	Start   float64 `json:"start,omitempty"`
	Running float64 `json:"running,omitempty"`
	// Excused is how much of those was the node's fault.
	Excused float64   `json:"excused,omitempty"`
	At      time.Time `json:"at"`
}

func (t Tally) sum() float64 { return t.Start + t.Running }

func (t Tally) exceeds(l Limits) bool {
	return l.NodeThreshold > 0 && t.sum() > float64(l.NodeThreshold)
}

// recent returns the role's tallies as they stand at a time.
func (h *History) recent(l Limits, now time.Time) map[string]Tally {
	recent := make(map[string]Tally)
	for node, t := range h.Failures {
		left := math.Exp2(-float64(max(now.Sub(t.At), 0)) / float64(l.HalfLife))
		if t.sum()*left >= negligible {
			recent[node] = Tally{t.Start * left, t.Running * left, t.Excused * left, now}
		}
	}
	return recent
}

// against returns the part of some tallies that counts against the role.
func against(tallies map[string]Tally) (total Tally) {
	for _, t := range tallies {
		share := 1 - t.Excused/t.sum()
		total.Start, total.Running = total.Start+share*t.Start, total.Running+share*t.Running
	}
	return total
}

// forgive starts a role's count afresh.
func (h *History) forgive() {
	h.Failures, h.Paused, h.Until = nil, "", time.Time{}
	for _, seat := range h.Seats {
		seat.Failed, seat.Streak, seat.NotBefore = nil, 0, time.Time{}
	}
}

// An ending is what an instance's end says of its role.
type ending int

const (
	released ending = iota // it was asked to stop
	taken                  // its node or ostler failed it, or it was preempted
	startFailure
	runningFailure
)

func endingOf(run *fleet.Run, i *Instance, role *Role) ending {
	switch label := run.Label; {
	case i.leaving(), run.Label == fleet.OutcomeLost.Label(): // for all that is known, it was
		return released
	case label == fleet.SecretUnavailable.Label(): // its successor would fail at once too, so it must back off
		return startFailure
	case run.State != fleet.Failed, label.Category == fleet.CategoryPreemption, label.Category == fleet.CategoryInternal && label.Blame == fleet.BlamePlatform:
		return taken
	case i.Started, killed(run):
		return runningFailure
	case run.Last == nil || !run.Last.Ready:
		return startFailure
	case role.Readiness == nil && run.Ended.Sub(run.Started) < role.Limits.StartWindow: // by the node's clock, which an outage does not bend
		return startFailure
	}
	return runningFailure
}

// killed reports whether someone ended a run from outside, which says nothing of whether it can start on that node.
func killed(run *fleet.Run) bool {
	return (run.Signal == "SIGKILL" || run.Signal == "SIGTERM") && run.Reason == fleet.ReasonError
}

// ended takes in the end of an instance's run.
func (s *Service) ended(run *fleet.Run, now time.Time) {
	i := s.instance(run.ID)
	s.Instances = slices.DeleteFunc(s.Instances, func(other *Instance) bool { return other == i })
	program, seat := s.program(i), s.seat(i.Role, i.Index)
	how, alone := endingOf(run, i, program), len(s.seated(i.Role)[i.Index]) == 0
	s.remember(i, run.Last)
	wasReady := !i.ReadyAt.IsZero() || run.Last != nil && run.Last.Ready
	if alone && !i.Started && how != startFailure && (wasReady || seat.Home == "") && !seat.Released {
		seat.Home = i.Node
	}
	seat.Vacated, seat.Lost = now, run.Unsettled || run.Label.Subcategory == string(fleet.LeaseExpired)

	role := s.spec().role(i.Role)
	if how == released || role == nil {
		s.tellOf(i, "instance.stopped", "has stopped")
		return
	}
	s.Stumbled = true
	defer s.labelSince(len(s.news), run.Label)
	failure := fmt.Sprintf("%s failed on %s: %s", i.name(), i.Node, strings.TrimRight(run.Message, ": \n"))
	blameless := how == taken || run.Label.Blame == fleet.BlamePlatform
	switch {
	case s.onTrial(program) && !blameless && run.Label.Blame != fleet.BlameNode:
		if s.rollBack(failure, now); how == startFailure {
			return // the update is what has failed, and the service has lost nothing that it was counting on
		}
	case how == taken:
	case s.outdated(i): // the program that failed is on its way out
	default:
		seat.backOff(how, run.Ended.Sub(run.Started), role.Limits, now)
		if !blameless {
			s.count(role, i, how, run.Label.Blame == fleet.BlameNode, now)
			s.weigh(role, failure, now)
		}
	}
	switch {
	case !alone || s.Goal != Run || i.Index >= role.Count:
	case role.OnFailure == StopService:
		s.fail(failure)
	// One that never served has changed nothing for the others, and a paused role leaves them up.
	case role.OnFailure == RestartService && wasReady && s.History[role.Name].Paused == "":
		s.restart("", i.name()+" failed")
	}
}

func (seat *Seat) backOff(how ending, lived time.Duration, l Limits, now time.Time) {
	if how == runningFailure && lived >= longLife {
		seat.Streak = 0
	}
	if seat.Streak++; seat.Streak > 1 || how == startFailure {
		pause := float64(l.BackOff) * math.Exp2(float64(seat.Streak-1))
		seat.NotBefore = now.Add(time.Duration(min(pause, float64(max(longestBackOff, l.BackOff)))))
	}
}

// count adds a failure to the role's tally on its node, and has the seat leave a node that it should not go back to.
func (s *Service) count(role *Role, i *Instance, how ending, nodesFault bool, now time.Time) {
	h, seat := s.History[role.Name], s.seat(i.Role, i.Index)
	h.Failures = h.recent(role.Limits, now)
	t := h.Failures[i.Node]
	if t.At = now; how == startFailure {
		t.Start++
	} else {
		t.Running++
	}
	if nodesFault {
		t.Excused++
	}
	if h.Failures[i.Node] = t; how == startFailure || nodesFault || t.exceeds(role.Limits) {
		const remembered = 32
		seat.Failed = append(slices.DeleteFunc(seat.Failed, func(node string) bool { return node == i.Node }), i.Node)
		seat.Failed = seat.Failed[max(len(seat.Failed)-remembered, 0):]
	}
}

// limit returns how many recent failures a role may have. It grows with the count, so that one bad node does not pause a large role.
func (r *Role) limit() float64 {
	if r.Limits.Threshold == 0 {
		return math.Inf(1)
	}
	return float64(r.Limits.Threshold * max(r.Count, 1))
}

// weigh pauses a role that is past its threshold, until its failures have faded to half of that.
func (s *Service) weigh(role *Role, failure string, now time.Time) {
	h := s.History[role.Name]
	total := against(h.Failures)
	if total.sum() <= role.limit() || h.Paused != "" {
		return
	}
	why := fmt.Sprintf("role %s has failed too often lately (%.0f at start, %.0f while running; the limit is %.0f). Last, %s", role.Name, total.Start, total.Running, role.limit(), failure)
	if s.spec().Fragile {
		s.fail(why)
		return
	}
	h.Paused, h.Until = why, now.Add(time.Duration(float64(role.Limits.HalfLife)*math.Log2(2*total.sum()/role.limit())))
	s.tell("role.paused", "", "%s", why)
}

// excuse lays a role's failures on a node that has been convicted, and ends a pause that they had caused.
func (s *Service) excuse(name, node string, now time.Time) {
	role, h := s.spec().role(name), s.History[name]
	if role == nil {
		return
	}
	h.Failures = h.recent(role.Limits, now)
	if t, counted := h.Failures[node]; counted {
		t.Excused = t.sum()
		h.Failures[node] = t
	}
	if h.Paused != "" && against(h.Failures).sum() <= role.limit()/2 {
		h.Until = now
	}
}

func (s *Service) fail(why string) {
	s.Goal, s.Failure = Stop, why
	s.doom("the service has failed")
	s.tell("service.failed", "", "%s", why)
}

func (s *Service) restart(actor, why string) {
	s.doom("the service is restarting")
	s.tell("service.restarting", actor, "every instance starts again, since %s", why)
}
