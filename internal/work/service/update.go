package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Rollout is how far a change of spec has come.
type Rollout struct {
	Latest int `json:"latest"` // the last revision to be numbered
	// Fallback is the revision to go back to, while an update is under way.
	Fallback int `json:"fallback,omitempty"`
	// Abandoned is the revision that is being rolled back.
	Abandoned  int       `json:"abandoned,omitempty"`
	RolledBack string    `json:"rolled_back,omitempty"` // why
	Progressed time.Time `json:"progressed,omitzero"`
}

// revise puts a spec in force. It reports whether that changed anything.
func (s *Service) revise(spec Spec, actor string, now time.Time) bool {
	old, rollout := s.spec(), &s.Rollout
	if old != nil && old.Fragile == spec.Fragile && digest(old.Roles) == digest(spec.Roles) {
		return false
	}
	for _, role := range spec.Roles {
		if h := s.history(role.Name, role.Count); !old.runs(&role) {
			h.forgive() // the failures were another program's
			if old != nil && rollout.Fallback == 0 && s.worthKeeping(old, role.Name) {
				rollout.Fallback = s.Revision
			}
		}
	}
	rollout.Latest++
	rollout.Abandoned, rollout.RolledBack, rollout.Progressed = 0, "", now
	spec.Applied = now
	s.Revision, s.Specs[rollout.Latest] = rollout.Latest, &spec
	if old == nil {
		s.tell("service.created", actor, "created with %d instances", spec.total())
	} else {
		s.tell("service.changed", actor, "revision %d was applied", s.Revision)
	}
	return true
}

// worthKeeping reports whether a spec is better than one in which a role fails: it has started that role or, if it lacks it, any other.
func (s *Service) worthKeeping(spec *Spec, name string) bool {
	return slices.ContainsFunc(spec.Roles, func(role Role) bool {
		return s.History[role.Name].Proven == role.Digest && (role.Name == name || spec.role(name) == nil)
	})
}

// onTrial reports whether a role's program has yet to show that it is fit to replace an older one.
func (s *Service) onTrial(role *Role) bool {
	old := s.Specs[s.Rollout.Fallback]
	return old != nil && s.spec().runs(role) && !old.runs(role) && s.worthKeeping(old, role.Name)
}

func (s *Service) rollBack(why string, now time.Time) {
	rollout := &s.Rollout
	s.Revision, rollout.Abandoned, rollout.Fallback = rollout.Fallback, s.Revision, 0
	rollout.RolledBack, rollout.Progressed = fmt.Sprintf("revision %d was rolled back, since %s", rollout.Abandoned, why), now
	s.tell("service.rolled-back", "", "%s", rollout.RolledBack)
}

// minReady returns how many of a role's instances an update must leave ready.
// A roll-back keeps the promise of the update that it undoes, too.
func (s *Service) minReady(role *Role) int {
	least := role.Count - role.Update.Batch
	if role.Update.MinReady != nil {
		least = *role.Update.MinReady
	}
	if undone := s.Specs[s.Rollout.Abandoned].role(role.Name); undone != nil && undone.Update.MinReady != nil {
		least = max(least, *undone.Update.MinReady)
	}
	if !role.mayOverlap() { // it can have no stand-in
		return min(least, role.Count-1)
	}
	return min(least, role.Count)
}

// changing reports whether some seat of the role's count has yet to be updated.
func (s *Service) changing(role *Role) bool {
	return s.filled(role, func(i *Instance) bool { return s.outdated(i) && !i.leaving() }) > 0 ||
		slices.ContainsFunc(s.History[role.Name].Seats[:role.Count], func(seat *Seat) bool { return seat.Replacing })
}

// wanted returns how many instances a role should have. One that may not fall below
// its count has a stand-in during an update, so that each can be replaced beside its own data.
func (s *Service) wanted(role *Role) int {
	if role.Count > 0 && s.minReady(role) == role.Count && s.changing(role) {
		return role.Count + 1
	}
	return role.Count
}

// watchedAt returns when an instance that is ready has been so for long enough for an update to go on.
func (s *Service) watchedAt(i *Instance) time.Time { return i.ReadyAt.Add(s.program(i).Update.Watch) }

func (s *Service) watched(i *Instance, f Fleet, now time.Time) bool {
	return i.ready() && i.Started && !f.Node(i.Node).Silent && !now.Before(s.watchedAt(i))
}

// update stops as many of a role's outdated instances as its pace allows. Their seats are then filled as any are.
func (r *reviewer) update(role *Role) {
	var outdated []*Instance
	available, replacing := 0, 0
	seated := r.seated(role.Name)
	for index := range r.wanted(role) {
		serves, before := false, len(outdated)
		for _, i := range seated[index] {
			if r.released[i] || i.leaving() || r.Node(i.Node).Silent {
				continue
			}
			serves = serves || i.ready() && r.outdated(i) || r.watched(i, r.Fleet, r.now)
			if r.outdated(i) && len(seated[index]) == 1 && !r.Node(i.Node).Draining || r.outdated(i) && !role.mayOverlap() {
				outdated = append(outdated, i)
			} else if i.ready() && r.changing(role) {
				r.until(r.watchedAt(i))
			}
		}
		if serves {
			available++
		}
		if r.seat(role.Name, index).Replacing && len(outdated) == before { // or else a later change has overtaken that one
			replacing++
		}
	}
	if slices.ContainsFunc(role.After, func(name string) bool { return r.changing(r.spec().role(name)) }) {
		return
	}
	for _, i := range slices.Backward(outdated) {
		switch least := r.minReady(role); {
		case !i.ready():
		case replacing >= role.Update.Batch:
			continue
		case available <= least:
			r.wait(role, i.Index, Wait{Why: fmt.Sprintf("it is not updated while that would leave fewer than %d ready", least)})
			return
		default:
			available--
		}
		replacing++
		r.plan.Release = append(r.plan.Release, Release{Instance: i, Why: fmt.Sprintf("revision %d replaces it", r.Revision), ToUpdate: true})
	}
}

// advanceRollout ends an update that is complete, or rolls back one that is stuck. It returns when to look again.
func (s *Service) advanceRollout(f Fleet, now time.Time) (wake time.Time) {
	rollout := &s.Rollout
	var pending *Role
	busy := false
	for n := range s.spec().Roles {
		role := &s.spec().Roles[n]
		sound, unwatched := 0, false
		for _, i := range s.of(role.Name) {
			seat := s.seat(i.Role, i.Index)
			switch {
			case i.leaving() || s.outdated(i):
			case !seat.Replacing && !s.onTrial(role):
				if i.Started {
					sound++
				}
			case s.watched(i, f, now):
				if sound++; seat.Replacing {
					seat.Replacing, rollout.Progressed = false, now
				}
			default:
				if unwatched = true; i.ready() && now.Before(s.watchedAt(i)) {
					wake = earliest(wake, s.watchedAt(i))
				}
			}
		}
		if busy = busy || unwatched; unwatched || s.changing(role) || s.onTrial(role) && sound == 0 && role.Count > 0 {
			pending = cmp.Or(pending, role)
		} else if sound > 0 && rollout.Fallback == 0 {
			s.History[role.Name].Proven = role.Digest
		}
	}

	switch {
	case pending == nil && rollout.Fallback != 0:
		rollout.Fallback = 0
		s.tell("service.updated", "", "revision %d has replaced all that came before", s.Revision)
		return s.advanceRollout(f, now) // which now finds its programs proven
	case pending == nil:
		rollout.Abandoned = 0
	case rollout.Fallback != 0 && !busy: // an instance that is on its way has deadlines of its own
		deadline := latest(rollout.Progressed, f.Since).Add(pending.Update.Deadline)
		if now.Before(deadline) {
			return earliest(wake, deadline)
		}
		s.rollBack(fmt.Sprintf("role %s made no progress for %s", pending.Name, fleet.FormatDuration(pending.Update.Deadline)), now)
		return now
	}
	return wake
}

// forgetSpecs drops the revisions that nothing needs, and reports whether there were any.
func (s *Service) forgetSpecs() bool {
	needed := map[int]bool{s.Revision: true, s.Rollout.Fallback: true, s.Rollout.Abandoned: true}
	for _, i := range s.Instances {
		needed[i.Revision] = true
	}
	before := len(s.Specs)
	maps.DeleteFunc(s.Specs, func(revision int, _ *Spec) bool { return !needed[revision] })
	return len(s.Specs) < before
}
