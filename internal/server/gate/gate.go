// Package gate keeps one party's flood from costing the others.
//
// Each party has a lane. A few in it go ahead at once, some more wait their turn, and the rest are turned away.
package gate

import (
	"context"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Limits are those of each lane.
type Limits struct {
	Active int // go ahead at once
	Queued int // wait for a turn
	Open   int // are active, queued or aside
	// Patience is the longest wait for a turn, and Turn how long one lasts before its holder is moved aside.
	Patience, Turn time.Duration
}

// A Gate has a lane for each party that is there.
type Gate struct {
	Limits
	mu    sync.Mutex
	lanes map[string]*lane
}

type lane struct {
	turns        chan struct{} // has a value for each that is taken
	queued, open int
}

// ErrBusy turns a party away.
var ErrBusy = fleet.Refuse(fleet.Busy, "too many requests of yours are waiting").Try("try again in a moment, with fewer at once")

// A Pass is one admission.
type Pass struct {
	// StepAside gives up the turn, as whoever is about to wait for something else should. It may be called again.
	StepAside func()
	// Leave must be called once.
	Leave func()
}

// Enter waits for a turn in a party's lane.
func (g *Gate) Enter(ctx context.Context, party string) (Pass, error) {
	l := g.join(party)
	if l == nil {
		return Pass{}, ErrBusy
	}
	err := l.await(ctx, g.Patience)
	g.mu.Lock()
	l.queued--
	g.mu.Unlock()
	if err != nil {
		g.leave(party, l)
		return Pass{}, err
	}
	stepAside := sync.OnceFunc(func() { <-l.turns })
	overstay := time.AfterFunc(g.Turn, stepAside)
	return Pass{StepAside: stepAside, Leave: func() { overstay.Stop(); stepAside(); g.leave(party, l) }}, nil
}

func (g *Gate) join(party string) *lane {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.lanes[party]
	if l == nil {
		if l = (&lane{turns: make(chan struct{}, g.Active)}); g.lanes == nil {
			g.lanes = make(map[string]*lane)
		}
		g.lanes[party] = l
	} else if l.queued >= g.Queued || l.open >= g.Open {
		return nil
	}
	l.queued, l.open = l.queued+1, l.open+1
	return l
}

func (g *Gate) leave(party string, l *lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l.open--; l.open == 0 {
		delete(g.lanes, party)
	}
}

func (l *lane) await(ctx context.Context, patience time.Duration) error {
	select {
	case l.turns <- struct{}{}: // which spares most a timer
		return nil
	default:
	}
	select {
	case l.turns <- struct{}{}:
		return nil
	case <-time.After(patience):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}
