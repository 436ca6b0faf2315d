package keeper

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

const (
	// aheadPatience is how long a run may wait for another's slot. After that, the server may have better plans for both.
	aheadPatience = 250 * time.Millisecond
	// gatherFor is how long an outcome may wait for others to share its commit, while its slot is at work again.
	gatherFor = 10 * time.Millisecond
)

// A waiter is a run that has been assigned ahead, and has not started.
type waiter struct {
	link.Assignment
	until time.Time
	lapse *time.Timer
}

// lineUp has a run wait for the one that it is behind.
func (k *keeper) lineUp(a link.Assignment) {
	before, ended := k.ended[a.Behind]
	switch {
	case ended && before.State() == fleet.Succeeded:
		k.begin(a)
	case ended, !k.knows(a.Behind), k.next[a.Behind] != nil:
		k.conclude(recalled(a.Run))
	default:
		w := &waiter{a, time.Now().Add(aheadPatience), nil}
		w.lapse = time.AfterFunc(aheadPatience, func() { k.locked(func() { k.giveUp(w) }) })
		k.waiting[a.Run], k.next[a.Behind] = w, w
	}
}

func recalled(run string) fleet.Outcome {
	return fleet.Outcome{Run: run, Ended: time.Now(), Stopped: true, Recalled: true}
}

// leaveLine reports whether the run was still waiting.
func (k *keeper) leaveLine(w *waiter) bool {
	if w == nil || k.waiting[w.Run] != w {
		return false
	}
	w.lapse.Stop()
	delete(k.waiting, w.Run)
	delete(k.next, w.Behind)
	return true
}

func (k *keeper) giveUp(w *waiter) {
	if k.leaveLine(w) {
		k.conclude(recalled(w.Run))
	}
}

func (k *keeper) giveUpAll() {
	for _, w := range k.waiting {
		k.giveUp(w)
	}
}

// recall gives up runs, unless they have started.
func (k *keeper) recall(ids []string) {
	for _, id := range ids {
		if k.knows(id) {
			k.giveUp(k.waiting[id])
		} else {
			k.conclude(recalled(id))
		}
	}
}

// passOn gives an ended run's slot to the one behind it, and reports whether there was one to take it.
// Nothing that waits starts after any failure, since that may be what convicts the node.
func (k *keeper) passOn(o fleet.Outcome) bool {
	switch next, state := k.next[o.Run], o.State(); {
	case state == fleet.Failed:
		k.giveUpAll()
	case state == fleet.Succeeded && next != nil && time.Now().Before(next.until):
		k.leaveLine(next)
		k.begin(next.Assignment)
		return true
	default:
		k.giveUp(next)
	}
	return false
}

// report tells the agent of an outcome, and of those that have gathered before it.
func (k *keeper) report(o fleet.Outcome, urgent bool) {
	if k.gathered = append(k.gathered, o); urgent {
		k.flush()
	} else if len(k.gathered) == 1 {
		k.gathering = time.AfterFunc(gatherFor, func() { k.locked(k.flush) })
	}
}

func (k *keeper) flush() {
	if k.gathering != nil {
		k.gathering.Stop()
	}
	if last := len(k.gathered) - 1; last >= 0 {
		k.tell(News{Earlier: k.gathered[:last], Outcome: &k.gathered[last]})
	}
	k.gathered, k.gathering = nil, nil
}
