package service

import (
	"fmt"
	"slices"
	"time"
)

// A Plan is what must happen for a service to be as it is wanted.
type Plan struct {
	Start   []Start
	Release []Release
	Wait    []Wait
	// Restart says why the whole service must, if it must.
	Restart string
	// Wake is when time alone will change the plan, and Roomy is set if room on a node may.
	Wake  time.Time
	Roomy bool
}

// A Release stops an instance.
type Release struct {
	*Instance
	Why      string
	ToUpdate bool
}

// A Wait is a seat whose instance cannot be started, moved or updated yet.
type Wait struct {
	Role  string
	Index int
	Why   string
	Stuck bool   // only a person, or a node that comes back, can end it
	Claim string // the node on which to keep room meanwhile
	Fence string // the node on which a singleton may still be alive
}

type reviewer struct {
	*Service
	Fleet
	now      time.Time
	plan     Plan
	released map[*Instance]bool
}

// Review compares what is wanted of a service with what it has. It changes nothing.
func Review(s *Service, f Fleet, now time.Time) Plan {
	r := &reviewer{Service: s, Fleet: f, now: now, released: make(map[*Instance]bool)}
	r.releaseDoomed()
	if s.Goal != Run {
		return r.plan
	}
	for _, i := range s.Instances {
		if s.spec().role(i.Role) == nil {
			r.release(i, "its role has been removed")
		}
	}
	for n := range s.spec().Roles {
		role := &s.spec().Roles[n]
		wanted, seated, hindrance := s.wanted(role), s.seated(role.Name), r.hindrance(role)
		for _, i := range s.of(role.Name) {
			if i.Index >= wanted {
				r.release(i, fmt.Sprintf("the role needs only %d", wanted))
			}
		}
		for index := range wanted {
			if instances := seated[index]; len(instances) == 0 {
				r.fill(role, index, hindrance)
			} else if len(instances) == 1 {
				r.drain(role, instances[0], hindrance)
			} else {
				r.handOver(instances[0], instances[1])
			}
		}
		if hindrance.Why == "" {
			r.update(role)
		}
	}
	return r.plan
}

func (r *reviewer) release(i *Instance, why string) {
	if !i.leaving() && !r.released[i] {
		r.released[i], r.plan.Release = true, append(r.plan.Release, Release{Instance: i, Why: why})
	}
}

func (r *reviewer) wait(role *Role, index int, w Wait) {
	w.Role, w.Index = role.Name, index
	r.plan.Wait = append(r.plan.Wait, w)
}

// until reports whether a time is still to come, and if so has the plan made again then.
func (r *reviewer) until(t time.Time) bool {
	if !r.now.Before(t) {
		return false
	}
	r.plan.Wake = earliest(r.plan.Wake, t)
	return true
}

func earliest(wake, t time.Time) time.Time {
	if wake.IsZero() || !t.IsZero() && t.Before(wake) {
		return t
	}
	return wake
}

// awaited reports whether others wait for an instance to stop. A silent node holds nobody up.
func (r *reviewer) awaited(i *Instance) bool { return i.Doomed != "" && !r.Node(i.Node).Silent }

// releaseDoomed stops instances in the reverse of the order in which they start.
func (r *reviewer) releaseDoomed() {
	needed := make(map[string]bool)
	for _, i := range r.Instances {
		if role := r.spec().role(i.Role); role != nil && r.awaited(i) {
			for _, before := range role.After {
				needed[before] = true
			}
		}
	}
	for _, i := range r.Instances {
		if i.Doomed != "" && !i.Stopping && !needed[i.Role] {
			r.plan.Release = append(r.plan.Release, Release{Instance: i, Why: i.Doomed})
		}
	}
}

// hindrance says why none of a role's instances may start now, if none may.
func (r *reviewer) hindrance(role *Role) Wait {
	if h := r.History[role.Name]; h.Paused != "" {
		return Wait{Why: "the role is paused", Stuck: true}
	}
	for _, lost := range r.Lost {
		if role.Singleton && lost.Instance.Role == role.Name {
			return Wait{Stuck: true, Fence: lost.Node, Why: fmt.Sprintf("it is a singleton, and may still be alive on %s. Once that is known to be off, an admin can run: ostler service release %s %s",
				lost.Node, r.Name, role.Name)}
		}
	}
	if slices.ContainsFunc(r.Instances, r.awaited) {
		return Wait{Why: "the service is restarting, and its old instances have not all stopped"}
	}
	for _, name := range role.After {
		// Once the service has been up, one sound instance of a role is enough to go on with.
		before := r.spec().role(name)
		if ready := r.filled(before, (*Instance).ready); ready < before.Count && (ready == 0 || !r.Up) {
			return Wait{Why: "it comes after " + name + ", which is not ready"}
		}
	}
	return Wait{}
}

// fill starts an instance in a seat, or says why not yet.
func (r *reviewer) fill(role *Role, index int, hindrance Wait) {
	seat := r.seat(role.Name, index)
	switch {
	case hindrance.Why != "":
	case role.Singleton && len(r.of(role.Name)) > 0:
		hindrance.Why = "it is a singleton, and another instance has yet to stop"
	case r.until(seat.NotBefore):
		hindrance.Why = fmt.Sprintf("it backs off until %s, after a failure", seat.NotBefore.UTC().Format(time.RFC3339))
	default:
		r.plan.Start = append(r.plan.Start, r.start(role, index))
		return
	}
	if !hindrance.Stuck && r.goesHome(role, seat) {
		hindrance.Claim = seat.Home
	}
	r.wait(role, index, hindrance)
}

// drain moves an instance off a node that a person is draining: new before old, where the role allows it.
func (r *reviewer) drain(role *Role, i *Instance, hindrance Wait) {
	if i.leaving() || !r.Node(i.Node).Draining {
		return
	}
	switch {
	case role.Placement == Strict && !r.seat(role.Name, i.Index).Released:
		r.wait(role, i.Index, Wait{Stuck: true, Why: fmt.Sprintf("%s is being drained, and a strict instance does not leave its data. %s", i.Node, r.releaseHint(role, i.Index))})
	case role.mayOverlap() || hindrance.Why != "":
		r.fill(role, i.Index, hindrance)
	case !r.Room(r.apart(role, i.Index, r.demand(role))):
		r.plan.Roomy = true
		r.wait(role, i.Index, Wait{Why: i.Node + " is being drained, and no other node has room"})
	case role.OnFailure == RestartService:
		r.plan.Restart = fmt.Sprintf("%s must leave %s, which is being drained", i.name(), i.Node)
	default:
		r.release(i, i.Node+" is being drained")
	}
}

// handOver ends the overlap of an instance and its successor.
func (r *reviewer) handOver(old, successor *Instance) {
	switch {
	case old.leaving() || successor.leaving():
	case successor.Started:
		r.release(old, "its successor is ready on "+successor.Node)
	case !r.Node(old.Node).Draining:
		r.release(successor, old.Node+" is no longer being drained")
	}
}

func (r *reviewer) releaseHint(role *Role, index int) string {
	return fmt.Sprintf("To start it elsewhere on an empty folder, run: ostler service release %s %s %d", r.Name, role.Name, index)
}
