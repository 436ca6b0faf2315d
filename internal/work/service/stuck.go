package service

import (
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// FindStuck returns, by the service's name, why one of its instances will not start or end until a person acts.
// It leaves out what a service's own plan knows, which its vacancies show.
func FindStuck(s *control.State, outlook *place.Outlook) map[string]place.Obstacle {
	stuck := make(map[string]place.Obstacle)
	for _, l := range bookOf(s).byName() {
		obstacle, found := l.obstacle(s, outlook)
		if found {
			stuck[l.Name] = obstacle
		}
	}
	return stuck
}

func (l *live) obstacle(s *control.State, outlook *place.Outlook) (place.Obstacle, bool) {
	if l.Goal == Delete {
		run := l.unfenced(l.fleet(s))
		if run == nil {
			return place.Obstacle{}, false
		}
		return place.Obstacle{
			Cause:  "it cannot be deleted while " + run.Name() + " may still be alive on " + run.Node,
			Remedy: "once that is known to be off, run: ostler service release " + l.Name + " " + run.Instance.Role,
		}, true
	}
	for _, seat := range slices.Sorted(maps.Keys(l.waiters)) {
		w := l.waiters[seat]
		role := l.spec().role(w.Role)
		if role == nil || w.Waiting() == 0 {
			continue
		}
		d := w.Demand(s)
		// Only a strict instance waits for its own node for ever.
		if role.Placement != Strict {
			d.On = ""
		}
		obstacle, found := s.Obstacle(outlook, d)
		if found {
			obstacle.Cause = seatName(w.Role, w.Index) + " waits: " + obstacle.Cause
			return obstacle, true
		}
	}
	return place.Obstacle{}, false
}
