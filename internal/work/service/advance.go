package service

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// assign seats a new instance.
func (s *Service) assign(run string, role *Role, index int, node string, now time.Time) *Instance {
	seat := s.seat(role.Name, index)
	seat.Attempts++
	i := &Instance{Run: run, Role: role.Name, Index: index, Attempt: seat.Attempts, Revision: s.Revision, Node: node, Assigned: now}
	where := "starts on " + node
	switch {
	case seat.Home == node:
		where += ", which has its data"
	case seat.Home != "" && role.Placement != Anywhere:
		where += ", away from its data on " + seat.Home
	}
	if role.Placement == Strict { // from now on it may have written something
		i.HasData = !seat.Released && seat.Home == node && seat.Folders[node] != ""
		seat.Home = node
	}
	seat.Released, seat.Bound = false, ""
	s.Instances = append(s.Instances, i)
	s.tellOf(i, "instance.booting", where)
	return i
}

// observe takes in what a node says of an instance, and reports whether that was news.
func (s *Service) observe(i *Instance, status fleet.Status, now time.Time) bool {
	if i.Status != nil && (i.Status.Ready || !status.Ready) {
		return false
	}
	i.Status = &status
	if s.remember(i, i.Status); status.Ready {
		i.ReadyAt = now
		s.tellOf(i, "instance.running", fmt.Sprintf("is ready, as process %d", status.PID))
	}
	return true
}

// remember keeps an instance's folder and ports for those that follow it.
func (s *Service) remember(i *Instance, status *fleet.Status) {
	if status == nil {
		return
	}
	seat := s.seat(i.Role, i.Index)
	if seat.Folders == nil {
		seat.Folders = make(map[string]string)
	}
	if seat.Folders[i.Node] = status.Data; !i.Started {
		seat.Ports = status.Ports
	}
}

// advance makes the changes that time alone brings. It returns the instances
// that have now got past their start, and when to call it again.
func (s *Service) advance(f Fleet, now time.Time) (started []*Instance, wake time.Time) {
	for _, i := range s.Instances {
		at, role := i.ReadyAt, s.program(i)
		if role.Readiness == nil {
			at = at.Add(role.Limits.StartWindow)
		}
		seat := s.seat(i.Role, i.Index)
		if !i.leaving() && !f.Node(i.Node).Draining {
			seat.Released, seat.Bound = false, "" // any drain has been called off
		}
		switch {
		case i.Started || !i.ready() || f.Node(i.Node).Silent:
		case now.Before(at):
			wake = earliest(wake, at)
		default:
			i.Started, seat.Home, seat.Failed = true, i.Node, nil
			started = append(started, i)
		}
	}
	if s.Goal != Run {
		return started, wake
	}
	for n := range s.spec().Roles {
		role := &s.spec().Roles[n]
		if h := s.history(role.Name, role.Count); h.Paused != "" && now.Before(h.Until) {
			wake = earliest(wake, h.Until)
		} else if h.Paused != "" {
			h.Paused, h.Until = "", time.Time{}
			s.tell("role.resumed", "", "role %s is tried again", role.Name)
		}
	}
	wake = earliest(wake, s.advanceRollout(f, now))
	for n := range s.spec().Roles {
		s.openSeats(&s.spec().Roles[n], now)
	}
	if !s.Up && !slices.ContainsFunc(s.Instances, (*Instance).leaving) && s.whole((*Instance).ready) {
		s.Up = true
		s.tell("service.running", "", "all of its instances are ready")
	}
	return started, wake
}

// openSeats makes the seats that a role wants, and starts the wait of those that have just come to be wanted.
func (s *Service) openSeats(role *Role, now time.Time) {
	wanted, seated := s.wanted(role), s.seated(role.Name)
	for index, seat := range s.history(role.Name, wanted).Seats {
		switch instances := seated[index]; {
		case index >= wanted:
			seat.Vacated, seat.Replacing = time.Time{}, false
		case len(instances) == 0 && seat.Vacated.IsZero():
			seat.Vacated, seat.Lost = now, false
		case len(instances) == 1 && role.Placement == Strict: // it may have been made so since
			seat.Home = instances[0].Node
		}
	}
}

// thaw has a service run, and gives its roles a fresh start.
func (s *Service) thaw(now time.Time) {
	for _, h := range s.History {
		h.forgive()
		for _, seat := range h.Seats {
			if s.Goal != Run {
				seat.Vacated = time.Time{}
			}
		}
	}
	s.Goal, s.Failure, s.Rollout.Progressed = Run, "", now
}

// stop notes that an instance has been ordered to.
func (s *Service) stop(r Release, now time.Time) {
	if r.Stopping = true; r.ToUpdate {
		s.seat(r.Role, r.Index).Replacing, s.Rollout.Progressed = true, now
	}
	s.tellOf(r.Instance, "instance.stopping", "stops, since "+r.Why)
}

// unfenced returns a singleton's instance that may still be alive, if there is one.
func (s *Service) unfenced(f Fleet) *fleet.Run {
	for _, run := range f.Lost {
		if role := s.spec().role(run.Instance.Role); run.Instance.Singleton || role != nil && role.Singleton {
			return run
		}
	}
	return nil
}
