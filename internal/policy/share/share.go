// Package share decides how queues share a fleet: whose turn it is, and which runs give way.
//
// A queue's use is its largest part of any one of the fleet's resources, slots included.
package share

import (
	"cmp"
	"math"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// slack keeps a sum of thirds from missing one.
const slack = 1e-9

// An Amount is some slots, with resources.
type Amount struct {
	Slots int
	fleet.Resources
}

// One returns what one run takes.
func One(request fleet.Resources) Amount { return Amount{1, request} }

// Plus returns the sum of a and o.
func (a Amount) Plus(o Amount) Amount { return Amount{a.Slots + o.Slots, a.Add(o.Resources)} }

// Less returns a less o.
func (a Amount) Less(o Amount) Amount { return Amount{a.Slots - o.Slots, a.Sub(o.Resources)} }

// parts yields, for each resource that both have, how much a has and how much o has.
func (a Amount) parts(o Amount, yield func(mine, other float64)) {
	each := func(mine, other int64) {
		if mine > 0 && other > 0 {
			yield(float64(mine), float64(other))
		}
	}
	each(int64(a.Slots), int64(o.Slots))
	each(int64(a.CPU), int64(o.CPU))
	each(int64(a.Memory), int64(o.Memory))
	if a.Devices != "" {
		for name, count := range a.Devices.All {
			each(int64(count), int64(o.Devices.Of(name)))
		}
	}
}

// Of returns the largest part that a is of any of a total's resources.
func (a Amount) Of(total Amount) (part float64) {
	a.parts(total, func(mine, all float64) { part = max(part, mine/all) })
	return part
}

// Allowance returns how many further runs of a request a queue's limits allow, beside what it uses.
func Allowance(q fleet.Queue, use Amount, request fleet.Resources) int {
	most, limit := math.MaxInt32, Amount{q.MaxRuns, q.Max}
	if limit == (Amount{}) {
		return most
	}
	room := limit.Less(use)
	bound := func(asked, limit, room int64) {
		if asked > 0 && limit > 0 {
			most = min(most, int(max(room, 0)/asked))
		}
	}
	bound(1, int64(limit.Slots), int64(room.Slots))
	bound(int64(request.CPU), int64(limit.CPU), int64(room.CPU))
	bound(int64(request.Memory), int64(limit.Memory), int64(room.Memory))
	for name, count := range request.Devices.All {
		bound(int64(count), int64(limit.Devices.Of(name)), int64(room.Devices.Of(name)))
	}
	return most
}

// A Party is a queue as it stands.
type Party struct {
	Weight  float64
	Use     float64 // its part of the fleet
	Waiting bool
	// Past is its use over time, for each unit of weight, since it last had nothing waiting.
	Past float64
}

// Level returns the part of the fleet that is due to each unit of weight, of the
// queues that have work waiting. The others keep what they use, and lend the rest.
func Level(parties []Party) float64 {
	left, weight := 1.0, 0.0
	for _, p := range parties {
		if p.Waiting {
			weight += p.Weight
		} else {
			left -= p.Use
		}
	}
	return max(left, 0) / cmp.Or(weight, 1)
}

// A Turn is a queue's claim to the next run. The lowest goes first.
type Turn struct {
	tier int
	key  float64
}

// TurnOf returns a queue's claim, given its use with the next run. What is wholly within its share goes
// to the queue that has least. A slot cannot be split, so the rest goes by the past, and is shared over time.
func TurnOf(p Party, useAfter, level float64) Turn {
	switch due := level * p.Weight; {
	case useAfter <= due+slack:
		return Turn{0, p.Use / p.Weight}
	case p.Use < due-slack || p.Use == 0:
		return Turn{1, p.Past}
	}
	return Turn{2, p.Use / p.Weight}
}

// Compare orders turns.
func (t Turn) Compare(o Turn) int {
	return cmp.Or(cmp.Compare(t.tier, o.tier), cmp.Compare(t.key, o.key))
}

// Elapse adds some seconds to the pasts. A queue with nothing waiting saves up no claim, and runs up no debt.
func Elapse(parties []Party, seconds float64) {
	least := math.Inf(1)
	for i := range parties {
		if p := &parties[i]; p.Waiting {
			p.Past += p.Use * seconds / p.Weight
			least = min(least, p.Past)
		}
	}
	for i := range parties {
		if p := &parties[i]; p.Waiting {
			p.Past -= least
		} else {
			p.Past = 0
		}
	}
}
