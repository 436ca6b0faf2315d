package service

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// List returns every service, as any viewer may see it.
func List(s *control.State, now time.Time) []api.Service {
	all, nodes := []api.Service{}, s.Loads()
	for _, l := range bookOf(s).byName() {
		all = append(all, l.present(s, now, nodes))
	}
	return all
}

// Get returns one service, as any viewer may see it.
func Get(s *control.State, name string, now time.Time) (api.Service, error) {
	l, err := find(s, name)
	if err != nil {
		return api.Service{}, err
	}
	return l.present(s, now, s.Loads()), nil
}

// Registry returns a service's endpoints. They are replaced, never changed, so they may be kept.
func Registry(s *control.State, name string) (api.Registry, error) {
	l, err := find(s, name)
	if err != nil {
		return api.Registry{}, err
	}
	return l.registry, nil
}

func (l *live) present(s *control.State, now time.Time, nodes []place.Node) api.Service {
	f := l.fleet(s)
	shown := api.Service{
		ID: l.ID, Name: l.Name, User: l.Owner, Revision: l.Revision, Message: l.Failure, RolledBack: l.Rollout.RolledBack,
		Activity: l.activity(), Folders: l.folders(), CreatedAt: l.Created,
	}
	roles, paused, stuck, ready := l.roles(), false, false, 0
	for n := range roles {
		role := l.presentRole(&roles[n], f, now)
		role.Waiting = l.vacancies(s, role.Name, nodes)
		stuck = stuck || slices.ContainsFunc(role.Waiting, func(v api.Vacancy) bool { return v.Stuck })
		if l.Goal == Run && role.Paused != "" && !paused {
			paused, shown.Message = true, role.Paused
		} else if shown.Message == "" && len(role.Waiting) > 0 {
			shown.Message = seatName(role.Name, role.Waiting[0].Index) + " waits: " + role.Waiting[0].Reason
		}
		shown.Roles, ready = append(shown.Roles, role), ready+role.Ready
	}
	if run := l.unfenced(f); run != nil && l.Goal == Delete {
		shown.Message = fmt.Sprintf("%s is a singleton, and may still be alive on %s. Once that is known to be off, an admin can run: ostler service release %s %s",
			run.Name(), run.Node, l.Name, run.Instance.Role)
	}
	if l.held(s) {
		shown.Message = "it is left as it is since a restore: " + l.whyHeld(s) + "; see: ostler restore status"
	}

	switch stopped := l.Goal != Run && len(l.Instances) == 0; {
	case stopped && l.Failure != "", paused && len(l.Instances) == 0:
		shown.State = api.ServiceFailed
	case stopped:
		shown.State = api.ServiceStopped
	case l.Goal == Run && l.whole((*Instance).ready):
		shown.State = api.ServiceRunning
		shown.Steady = shown.Activity == "" && len(l.Instances) == ready && l.whole(func(i *Instance) bool { return i.Started })
	case l.Goal == Run && !l.Up && !paused && !stuck:
		shown.State = api.ServiceStarting
	default:
		shown.State = api.ServiceDegraded
	}
	return shown
}

func (s *Service) activity() string {
	switch {
	case s.Goal == Delete:
		return api.ActivityDeleting
	case s.Goal == Stop && len(s.Instances) > 0:
		return api.ActivityStopping
	case s.Goal == Stop:
		return ""
	case slices.ContainsFunc(s.Instances, func(i *Instance) bool { return i.Doomed != "" }):
		return api.ActivityRestarting
	case s.Rollout.Abandoned != 0:
		return api.ActivityRollingBack
	case s.Rollout.Fallback != 0, slices.ContainsFunc(s.spec().Roles, func(role Role) bool { return s.changing(&role) }):
		return api.ActivityUpdating
	}
	return ""
}

func (s *Service) presentRole(role *Role, f Fleet, now time.Time) api.ServiceRole {
	h := s.History[role.Name]
	recent := h.recent(role.Limits, now)
	shown := api.ServiceRole{
		Name: role.Name, Count: role.Count, Instances: []api.Instance{}, Paused: h.Paused, PausedUntil: h.Until,
		Failures: against(recent).present(), NodeFailures: make(map[string]api.FailureCounts),
		Command: role.Command, Placement: string(role.Placement), Singleton: role.Singleton, OnFailure: string(role.OnFailure),
	}
	if role.Count == 0 { // it has nothing to start
		shown.Paused, shown.PausedUntil = "", time.Time{}
	}
	for node, t := range recent {
		shown.NodeFailures[node] = t.present()
	}
	for _, i := range s.of(role.Name) {
		node := f.Node(i.Node)
		instance := api.Instance{
			Index: i.Index, Node: i.Node, State: api.InstanceBooting, Unreachable: node.Silent, Outdated: s.outdated(i),
			Run: i.Run, Attempt: i.Attempt, Host: node.Host, Ports: i.ports(), AssignedAt: i.Assigned,
		}
		if i.Status != nil {
			instance.PID, instance.Data = i.Status.PID, i.Status.Data
		}
		if i.leaving() {
			instance.State = api.InstanceStopping
		} else if i.ready() {
			instance.State = api.InstanceRunning
			shown.Ready++
		}
		shown.Instances = append(shown.Instances, instance)
	}
	slices.SortStableFunc(shown.Instances, func(a, b api.Instance) int { return cmp.Compare(a.Index, b.Index) })
	return shown
}

func (t Tally) present() api.FailureCounts {
	return api.FailureCounts{Start: math.Round(100*t.Start) / 100, Running: math.Round(100*t.Running) / 100}
}

// vacancies says why each of a role's seats waits. One that the placer is about to fill does not.
func (l *live) vacancies(s *control.State, role string, nodes []place.Node) []api.Vacancy {
	all := []api.Vacancy{}
	for _, w := range l.plan.Wait {
		if w.Role == role {
			all = append(all, api.Vacancy{Index: w.Index, Reason: w.Why, Stuck: w.Stuck})
		}
	}
	for _, w := range l.waiters {
		if w.Role != role {
			continue
		}
		if why := place.Explain(s.Resolve(w.Demand(s)), nodes); why != "" {
			all = append(all, api.Vacancy{Index: w.Index, Reason: strings.TrimSuffix(why+". "+w.Why, ". "), Stuck: w.Stuck})
		}
	}
	slices.SortStableFunc(all, func(a, b api.Vacancy) int { return cmp.Compare(a.Index, b.Index) })
	return all
}

func (s *Service) folders() []api.DataFolder {
	all := []api.DataFolder{}
	for _, role := range slices.Sorted(maps.Keys(s.History)) {
		for index, seat := range s.History[role].Seats {
			for _, node := range slices.Sorted(maps.Keys(seat.Folders)) {
				all = append(all, api.DataFolder{Instance: seatName(role, index), Node: node, Path: seat.Folders[node]})
			}
		}
	}
	return all
}
