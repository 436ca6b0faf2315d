package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// A Start asks the placer for an instance.
type Start struct {
	Role   string
	Index  int
	Demand place.Demand
	// Why completes the placer's reason, if it finds no node.
	Why   string
	Stuck bool
}

// demand returns what any instance in a seat asks of a node. Its own back-off
// paces it, and it would keep a node on probation from being put to the test.
func (s *Service) demand(role *Role, index int) place.Demand {
	return place.Demand{Service: s.ID, Claim: s.claimKey(seatName(role.Name, index)), Request: role.Request, Flavor: role.Flavor,
		Work: s.workload(role), Unpaced: true, Final: true}
}

func (s *Service) claimKey(seat string) string { return s.ID + "/" + seat }

func (s *Service) workload(role *Role) fleet.Workload {
	return fleet.Workload{Owner: s.Owner, Name: role.Digest}
}

// apart adds the nodes that a seat may not have for the sake of other instances: one data folder serves only one.
func (s *Service) apart(role *Role, index int, d place.Demand) place.Demand {
	d.Avoid = slices.Clip(d.Avoid)
	for _, i := range s.of(role.Name) {
		if i.Index == index || role.onePerNode() {
			d.Avoid = append(d.Avoid, i.Node)
		}
	}
	return d
}

func (r *reviewer) goesHome(role *Role, seat *Seat) bool {
	if seat.Home == "" || role.Placement == Anywhere || seat.Released {
		return false
	}
	home := r.Node(seat.Home)
	return role.Placement == Strict || !home.Gone && !home.Draining && !slices.Contains(seat.Failed, seat.Home)
}

// start says where a seat's next instance may go. It holds out for a while for
// its home, or else for a node on which it has not been failing.
func (r *reviewer) start(role *Role, index int) Start {
	seat, start := r.seat(role.Name, index), Start{Role: role.Name, Index: index, Demand: r.demand(role, index)}
	d := &start.Demand
	for _, lost := range r.Lost {
		if lost.Instance.Role == role.Name && (lost.Instance.Index == index || role.onePerNode()) {
			d.Avoid = append(d.Avoid, lost.Node)
		}
	}
	patience := latest(seat.Vacated, seat.NotBefore, r.Since).Add(role.WaitForNode)
	// Its siblings may be keeping the only room there is while they wait for it.
	d.Prefer, d.Pushy = seat.Bound, seat.Streak > 1 || !r.until(patience)
	if r.goesHome(role, seat) {
		switch home := r.Node(seat.Home); {
		case role.Placement == Strict:
			d.On, d.Final, start.Stuck = seat.Home, false, home.Gone || home.Silent || home.Down
			start.Why = fmt.Sprintf("It is strict, and its data is on %s. %s", seat.Home, r.releaseHint(role, index))
			return start
		case !seat.Lost && r.until(patience):
			d.On, d.Final = seat.Home, false
			start.Why = fmt.Sprintf("Its data is on %s, so it waits for that until %s", seat.Home, patience.UTC().Format(time.RFC3339))
			return start
		}
		d.Prefer = seat.Home
	}

	d.Shun = slices.DeleteFunc(r.shunned(role, seat), func(node string) bool { return node == d.Prefer })
	choosy := *d
	if choosy.Avoid = slices.Concat(d.Avoid, d.Shun); len(d.Shun) > 0 && r.until(patience) && r.Room(r.apart(role, index, choosy)) {
		*d, r.plan.Roomy = choosy, true
	}
	return start
}

// shunned returns the nodes on which the role has been failing, the worst last.
// None is barred, so a broken program cannot leave itself with no node.
func (r *reviewer) shunned(role *Role, seat *Seat) (nodes []string) {
	failures := r.History[role.Name].recent(role.Limits, r.now)
	for _, node := range slices.Sorted(maps.Keys(failures)) {
		if t := failures[node]; (t.Start >= 0.5 || t.exceeds(role.Limits)) && !slices.Contains(seat.Failed, node) {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(failures[a].sum(), failures[b].sum()) })
	return append(nodes, seat.Failed...)
}
