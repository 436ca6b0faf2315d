package control

import (
	"container/heap"
	"time"
)

// At has the writer call fn in its first commit at or after t. Timers are only
// in memory and cannot be withdrawn, so fn must look at the state to see
// whether there is still anything to do, and a Loader must set its own again.
func (s *State) At(t time.Time, fn func(*Tx)) { heap.Push(&s.timers, timer{t, fn}) }

func (tx *Tx) fireTimers() {
	for len(tx.timers) > 0 && !tx.timers[0].at.After(tx.Now) {
		heap.Pop(&tx.timers).(timer).fn(tx)
	}
}

type timer struct {
	at time.Time
	fn func(*Tx)
}

// timers is a heap, with the soonest on top.
type timers []timer

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].at.Before(t[j].at) }
func (t timers) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)        { *t = append(*t, x.(timer)) }

func (t *timers) Pop() any {
	last := len(*t) - 1
	top := (*t)[last]
	(*t)[last], *t = timer{}, (*t)[:last]
	return top
}
