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
	gate  *Gate
	party string
	lane  *lane

	mu       sync.Mutex
	overstay *time.Timer // nil while it has no turn
}

func (p *Pass) takeTurn() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.overstay = time.AfterFunc(p.gate.Turn, p.StepAside)
}

// StepAside gives up the turn, if it has one, as whoever is about to wait for something else should.
func (p *Pass) StepAside() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.overstay != nil {
		p.overstay.Stop()
		p.overstay = nil
		<-p.lane.turns
	}
}

// Resume waits for another turn, however long, or until ctx ends.
func (p *Pass) Resume(ctx context.Context) {
	p.StepAside()
	select {
	case p.lane.turns <- struct{}{}:
		p.takeTurn()
	case <-ctx.Done():
	}
}

// Leave must be called once.
func (p *Pass) Leave() {
	p.StepAside()
	p.gate.leave(p.party, p.lane)
}

// Enter waits for a turn in a party's lane.
func (g *Gate) Enter(ctx context.Context, party string) (*Pass, error) {
	l := g.join(party)
	if l == nil {
		return nil, ErrBusy
	}
	err := l.await(ctx, g.Patience)
	g.mu.Lock()
	l.queued--
	g.mu.Unlock()
	if err != nil {
		g.leave(party, l)
		return nil, err
	}
	p := &Pass{gate: g, party: party, lane: l}
	p.takeTurn()
	return p, nil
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
