package share

import (
	"cmp"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// An Account is a queue's weight, and what it will use once the runs that are stopping have gone.
type Account struct {
	Weight float64
	Use    Amount
}

// Books are every queue's accounts, with all that there is to share.
type Books struct {
	Accounts map[string]Account
	Total    Amount
}

func (b Books) level(queue string, change Amount) float64 {
	a := b.Accounts[queue]
	return a.Use.Plus(change).Of(b.Total) / a.Weight
}

// A Claimant is a task that fits nowhere.
type Claimant struct {
	Queue    string
	Priority int
	Request  fleet.Resources
	// Due is set once it has waited long enough to take its fair share.
	Due bool
}

// Outranks reports whether the claimant's queue would still have no more for its weight than another, after taking some from that.
// So a preemption always narrows the gap between the two, and none can undo it.
func (b Books) Outranks(c Claimant, queue string, taken Amount) bool {
	return b.level(c.Queue, Amount{}) < b.level(queue, Amount{})-slack && b.level(c.Queue, One(c.Request)) <= b.level(queue, Amount{}.Less(taken))+slack
}

// SafeUntil returns when a run may first be preempted for a fair share. The time doubles
// with each attempt, so a task that keeps losing its place will at last have time to finish.
func SafeUntil(run *fleet.Run, unit time.Duration) time.Time {
	const longest = 30 * 24 * time.Hour
	if run.Attempt < 2 {
		return run.Assigned
	}
	doublings := min(run.Attempt-1, 30)
	return run.Assigned.Add(min(unit, longest>>doublings) << doublings)
}

// Victims returns the fewest of one node's preemptible runs that must stop for a
// claimant to fit there: none of them could be spared. ok is false if no choice will do.
func (b Books) Victims(c Claimant, runs []*fleet.Run, fitsWithout func([]*fleet.Run) bool) (victims []*fleet.Run, ok bool) {
	// The least urgent go first, then those of the queue that has most, and then those that have least to lose.
	// But a retry is always the newest, so it comes after first attempts, or one task would lose every time.
	runs = slices.SortedFunc(slices.Values(runs), func(x, y *fleet.Run) int {
		return cmp.Or(cmp.Compare(x.Class.Priority, y.Class.Priority), cmp.Compare(b.level(y.Queue, Amount{}), b.level(x.Queue, Amount{})),
			cmp.Compare(x.Attempt, y.Attempt), y.Assigned.Compare(x.Assigned), cmp.Compare(y.Task, x.Task))
	})
	runs = slices.DeleteFunc(runs, func(r *fleet.Run) bool {
		return r.Class.Priority > c.Priority || r.Class.Priority == c.Priority && (!c.Due || !b.Outranks(c, r.Queue, One(r.Request)))
	})
	if !fitsWithout(runs) {
		return nil, false
	}
	victims = runs
	for i := len(victims) - 1; i >= 0; i-- {
		if fewer := slices.Concat(victims[:i], victims[i+1:]); fitsWithout(fewer) {
			victims = fewer
		}
	}
	taken := make(map[string]Amount)
	for _, r := range victims {
		taken[r.Queue] = taken[r.Queue].Plus(One(r.Request))
	}
	for _, r := range victims {
		if r.Class.Priority == c.Priority && !b.Outranks(c, r.Queue, taken[r.Queue]) {
			return nil, false
		}
	}
	return victims, true
}

// Cheaper compares two choices of victims: fewer first, and then by the dearest of each, as Victims orders them.
func Cheaper(x, y []*fleet.Run) int {
	dearer := func(a, b *fleet.Run) int {
		return cmp.Or(cmp.Compare(a.Class.Priority, b.Class.Priority), cmp.Compare(a.Attempt, b.Attempt), b.Assigned.Compare(a.Assigned))
	}
	if len(x) != len(y) || len(x) == 0 {
		return len(x) - len(y)
	}
	return dearer(slices.MaxFunc(x, dearer), slices.MaxFunc(y, dearer))
}
