package service

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

func (b *book) named(name string) *live {
	for _, l := range b.services {
		if l.Name == name {
			return l
		}
	}
	return nil
}

func find(s *control.State, name string) (*live, error) {
	if l := bookOf(s).named(name); l != nil {
		return l, nil
	}
	return nil, fleet.Refuse(fleet.NotFound, "there is no service named %.80q", name).Try("see the services with: ostler service list")
}

func (s *Service) findRole(name string) (*Role, error) {
	if role := s.spec().role(name); role != nil {
		return role, nil
	}
	var names []string
	for _, role := range s.spec().Roles {
		names = append(names, role.Name)
	}
	return nil, fleet.Refuse(fleet.NotFound, "service %s has no role named %.80q", s.Name, name).Try("its roles are: %s", strings.Join(names, ", "))
}

func (s *Service) findSeat(role string, index int) (*Seat, error) {
	if h := s.History[role]; h != nil && 0 <= index && index < len(h.Seats) {
		return h.Seats[index], nil
	}
	if _, err := s.findRole(role); err != nil {
		return nil, err
	}
	return nil, fleet.Refuse(fleet.NotFound, "service %s has no instance %s", s.Name, seatName(role, index)).Try("see its instances with: ostler service show %s", s.Name)
}

// Admit lists what stands between a checked service and this site.
func Admit(s *control.State, user fleet.User, spec Spec) []fleet.Problem {
	var c check.Checker
	if l := bookOf(s).named(spec.Name); l != nil && !user.Manages(l.Owner) {
		c.Fault("name", fmt.Sprintf("service %s belongs to %s", l.Name, l.Owner), "choose another name, or ask them or an admin")
	} else if l != nil && l.Goal == Delete {
		c.Fault("name", fmt.Sprintf("service %s is still being deleted", l.Name), "see what that waits for with: ostler service show "+l.Name)
	}
	nodes := s.Loads()
	for i, role := range spec.Roles {
		c.In = fmt.Sprintf("roles[%d].", i)
		c.Fits(place.Demand{Request: role.Request}, nodes)
	}
	return c.Problems
}

// Apply creates or updates a service that has been admitted. It returns its id, and "created", "updated" or "unchanged".
// A stopped service stays so, and one that has failed is tried again if it is changed.
func Apply(tx *control.Tx, user string, spec Spec) (id, result string, err error) {
	spec.Roles = slices.Clone(spec.Roles)
	for i := range spec.Roles {
		role := &spec.Roles[i]
		if role.FlavorName != "" {
			if role.Flavor, err = store.Flavor(tx.SQL, role.FlavorName); err != nil {
				return "", "", err
			}
			role.Request = role.Flavor.Fill(role.Request)
		}
		role.Digest = digest(role.Program)
	}
	b, result := bookOf(tx.State), "updated"
	l := b.named(spec.Name)
	if l == nil {
		s := &Service{ID: store.NewID(), Name: spec.Name, Owner: user, Created: tx.Now, Goal: Run, Specs: make(map[int]*Spec), History: make(map[string]*History)}
		insert(tx.SQL, s)
		l, result = b.open(s), "created"
	}
	if !l.revise(spec, user, tx.Now) {
		return l.ID, "unchanged", nil
	}
	if l.newSpecs = true; l.Failure != "" {
		l.thaw(tx.Now)
	}
	l.emit(tx)
	l.touch(tx.State)
	return l.ID, result, nil
}

// change makes a change to a service that the user manages, and reviews it at once, so that the reply shows its effect.
func change(tx *control.Tx, user fleet.User, name, verb string, do func(*live) error) (api.Service, error) {
	l, err := find(tx.State, name)
	if err != nil {
		return api.Service{}, err
	}
	if err := user.Authorise(verb, "service "+l.Name, l.Owner); err != nil {
		return api.Service{}, err
	}
	if l.Goal == Delete && verb != "delete" && verb != "release" {
		return api.Service{}, fleet.Refuse(fleet.Conflict, "service %s is being deleted", name).Try("wait for that, and apply it again")
	}
	if err := do(l); err != nil {
		return api.Service{}, err
	}
	l.touch(tx.State)
	l.review(tx)
	return l.present(tx.State, tx.Now, tx.Loads()), nil
}

// Freeze stops a service's instances, and keeps all else.
func Freeze(tx *control.Tx, user fleet.User, name string) (api.Service, error) {
	return change(tx, user, name, "stop", func(l *live) error {
		if l.Goal == Run || l.Failure != "" {
			l.Goal, l.Failure = Stop, ""
			l.doom("the service is stopping")
			l.tell("service.stopping", user.Name, "asked to stop it")
		}
		return nil
	})
}

// Thaw starts a service that is stopped or has failed, and resumes its paused roles.
func Thaw(tx *control.Tx, user fleet.User, name string) (api.Service, error) {
	return change(tx, user, name, "start", func(l *live) error {
		if l.Goal != Run || !l.whole((*Instance).ready) {
			l.thaw(tx.Now)
			l.tell("service.starting", user.Name, "asked to start it")
		}
		return nil
	})
}

// Restart stops every instance, and starts it again on the node that it has.
func Restart(tx *control.Tx, user fleet.User, name string) (api.Service, error) {
	return change(tx, user, name, "restart", func(l *live) error {
		l.thaw(tx.Now)
		l.restart(user.Name, user.Name+" asked for that")
		return nil
	})
}

// Remove stops a service, and forgets it once it has stopped.
func Remove(tx *control.Tx, user fleet.User, name string) (api.Service, error) {
	return change(tx, user, name, "delete", func(l *live) error {
		if l.Goal != Delete {
			l.Goal, l.Failure = Delete, ""
			l.doom("the service is being deleted")
			l.tell("service.deleting", user.Name, "asked to delete it")
		}
		return nil
	})
}

// Scale sets a role's count.
func Scale(tx *control.Tx, user fleet.User, name, roleName string, to api.Scale) (api.Service, error) {
	return change(tx, user, name, "scale", func(l *live) error {
		role, err := l.findRole(roleName)
		if err != nil {
			return err
		}
		most := MaxInstances - l.spec().total() + role.Count
		count := to.Count
		if to.Relative {
			count = min(count, MaxInstances+1) + role.Count
		}
		switch {
		case count > 1 && role.Singleton:
			return fleet.Refuse(fleet.Invalid, "role %s is a singleton, so it cannot have %d instances", role.Name, count).Try("scale it to 0 or 1")
		case count < 0 || count > most:
			return fleet.Refuse(fleet.Invalid, "role %s cannot have %d instances", role.Name, count).Try("ask for 0 to %d; a service has at most %d", most, MaxInstances)
		case count == role.Count:
			return nil
		}
		l.tell("service.scaled", user.Name, "role %s goes from %d to %d", role.Name, role.Count, count)
		// A roll-back undoes the update, and not this.
		if before := l.Specs[l.Rollout.Fallback].role(role.Name); before != nil && (count <= 1 || !before.Singleton) {
			before.Count = count
		}
		role.Count, l.newSpecs = count, true
		l.history(role.Name, count)
		return nil
	})
}

// LetGo is a person's word that an instance may be replaced: a strict one on an empty folder, and a singleton although its node is silent.
func LetGo(tx *control.Tx, user fleet.User, name, roleName string, index int) (api.Service, error) {
	return change(tx, user, name, "release", func(l *live) error {
		role, err := l.findRole(roleName)
		if err != nil {
			return err
		}
		seat, err := l.findSeat(role.Name, index)
		if err != nil {
			return err
		}
		which := seatName(role.Name, index)
		var unheard []string
		for _, run := range l.fleet(tx.State).Lost {
			if lost := run.Instance; lost.Role == role.Name && lost.Index == index || l.rivals(role, lost.Role, lost.Singleton) {
				if c := conditionOf(tx.State, run.Node); !c.Silent && !c.Gone {
					return fleet.Refuse(fleet.Conflict, "node %s is back, and is stopping the old %s", run.Node, which).Try("wait a moment")
				}
				unheard = append(unheard, run.ID)
			}
		}
		for _, i := range l.seated(role.Name)[index] {
			if c := conditionOf(tx.State, i.Node); c.Silent {
				unheard = append(unheard, i.Run)
			} else if !c.Draining {
				return fleet.Refuse(fleet.Conflict, "%s is alive on %s, which answers", which, i.Node).Try("to move it, drain the node first")
			}
		}
		switch {
		case unheard == nil && role.Placement != Strict:
			return fleet.Refuse(fleet.Conflict, "%s is not strict, and waits for no lost instance", which).Try("see what it waits for with: ostler service show %s", name)
		case unheard != nil && role.Singleton && user.Role != fleet.RoleAdmin:
			return fleet.Refuse(fleet.Forbidden, "%s is a singleton that may still be alive, and only an admin may say that it is not", which).Try("ask an admin to make sure that its node is off")
		}
		l.tell("instance.released", user.Name, "%s may start elsewhere, without its data", which)
		l.emit(tx)
		seat.Released = true
		for _, run := range unheard {
			tx.Bury(run, user.Name, "is taken to be dead")
		}
		l.History[role.Name].forgive()
		return nil
	})
}

// Runs returns the filter for a service's runs, or given a role for one seat's.
func Runs(s *control.State, name, role string, index int) (store.RunFilter, error) {
	l, err := find(s, name)
	if err != nil {
		return store.RunFilter{}, err
	} else if role == "" {
		return store.RunFilter{Work: l.ID}, nil
	}
	seat, err := l.findSeat(role, index)
	if err != nil {
		return store.RunFilter{}, err
	}
	return store.RunFilter{Work: l.ID, Task: new(seat.Task)}, nil
}
