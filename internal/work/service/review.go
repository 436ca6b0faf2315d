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
	Bind    []Bind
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

// A Bind has a node keep room for a seat that is to move there.
type Bind struct {
	*Seat
	To string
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
	berthed  []*Instance // those that a restart would move, and that have room to go to
}

// Review compares what is wanted of a service with what it has. It changes nothing.
func Review(s *Service, f Fleet, now time.Time) Plan {
	r := &reviewer{Service: s, Fleet: f, now: now, released: make(map[*Instance]bool)}
	r.releaseDoomed()
	if s.Goal != Run {
		return r.plan
	}
	for _, i := range s.Instances {
		// Its work may be going to a new role, which has yet to show that it can do it.
		if s.spec().role(i.Role) == nil && (s.Rollout.Fallback == 0 || s.program(i).Singleton) {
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
	if len(r.berthed) > 0 && !slices.ContainsFunc(s.Instances, func(i *Instance) bool { return f.Node(i.Node).Draining && !slices.Contains(r.berthed, i) }) {
		r.plan.Restart = fmt.Sprintf("%s must leave %s, which is being drained", r.berthed[0].name(), r.berthed[0].Node)
	} else {
		for _, i := range r.berthed {
			r.wait(s.program(i), i.Index, Wait{Why: "it moves by a restart of the service, once all the others that are being drained can"})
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

// rivals reports whether a singleton must wait for an instance: one of its own, or of a singleton that may have been renamed to it.
func (s *Service) rivals(role *Role, other string, wasSingleton bool) bool {
	return role.Singleton && (other == role.Name || wasSingleton && s.spec().role(other) == nil)
}

// hindrance says why none of a role's instances may start now, if none may.
func (r *reviewer) hindrance(role *Role) Wait {
	if h := r.History[role.Name]; h.Paused != "" {
		return Wait{Why: "the role is paused", Stuck: true}
	}
	for _, lost := range r.Lost {
		if r.rivals(role, lost.Instance.Role, lost.Instance.Singleton) {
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
	case slices.ContainsFunc(r.Instances, func(i *Instance) bool { return r.rivals(role, i.Role, r.program(i).Singleton) }):
		hindrance.Why = "it is a singleton, and another instance has yet to stop"
	case r.until(seat.NotBefore):
		hindrance.Why = fmt.Sprintf("it backs off until %s, after a failure", seat.NotBefore.UTC().Format(time.RFC3339))
	default:
		r.plan.Start = append(r.plan.Start, r.start(role, index))
		return
	}
	switch {
	case hindrance.Stuck:
	case r.goesHome(role, seat):
		hindrance.Claim = seat.Home
	case len(seat.Failed) > 0: // there may be no better
		hindrance.Claim = seat.Failed[len(seat.Failed)-1]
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
	case !r.berth(role, i):
	case role.OnFailure == RestartService:
		r.berthed = append(r.berthed, i)
	default:
		r.release(i, i.Node+" is being drained")
	}
}

// berth has a node keep room for an instance that must stop before its successor starts, and reports whether the room is there.
func (r *reviewer) berth(role *Role, i *Instance) bool {
	seat, d := r.seat(role.Name, i.Index), r.apart(role, i.Index, r.demand(role, i.Index))
	d.Prefer, r.plan.Roomy = seat.Bound, true
	node, free := r.Berth(d)
	if node != seat.Bound {
		// Berth knows nothing of this plan's, so there is one in each.
		if r.plan.Wake = r.now; r.plan.Bind != nil {
			return false
		}
		r.plan.Bind = []Bind{{seat, node}}
	}
	if node == "" {
		r.wait(role, i.Index, Wait{Why: i.Node + " is being drained, and no other node has room"})
	} else if !free {
		r.wait(role, i.Index, Wait{Why: i.Node + " is being drained, and it moves to " + node + " when a job there has ended"})
	}
	return free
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
