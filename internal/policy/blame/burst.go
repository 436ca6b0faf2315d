package blame

import (
	"math"
	"slices"
)

// A burst is a node's failures in a row with no sign, between them, that the
// rest of the fleet was working. One cause could explain them all: an outage, or
// a newly broken job that no other node was free to take. So a burst counts for
// a bounded amount, however long it is. All of these are in units of evidence.
const (
	// provenBurst is the bound when the work is known to be sound, so only an outage could excuse it.
	provenBurst = 6.0
	// unprovenStreak is the bound for work of which nothing as new has succeeded anywhere.
	unprovenStreak = 3.5

	// perPeer bounds, for each other node at work, what a burst gains by going on
	// alone. In a small fleet it is no surprise that nobody else has come free.
	perPeer = 0.5
	// perCompanion is what a burst loses for each other node that fails during it, down to mostLost.
	perCompanion, mostLost = 1.5, 2.0
	// chanceCompanions is how many of the nodes that come free fail their next run anyway.
	chanceCompanions = 0.15
)

const (
	// backToBack is the longest gap between failures that shows a node being fed as fast as it can fail.
	// A node that has been slowed is doing little harm, so its case can wait for proof.
	backToBack = 9 * second
	// companyFrom is how long before a burst a companion's failure may have begun.
	companyFrom = 60 * second
	enoughPeers = 32
	keptSpans   = 256
)

// joinBurst puts a failure in its node's burst, or begins a new one with it.
func (l *Ledger) joinBurst(e *entry) {
	e.Failure.Burst = e.Ended
	// Of a failure's several nodes, the one that has failed longest is in question.
	name := slices.MaxFunc(e.Nodes, func(a, b string) int { return l.record(a).Streak - l.record(b).Streak })
	r := l.record(name)
	if r.Streak == 0 {
		l.spans = keepLast(append(l.spans, e.span()), keptSpans)
		return
	}
	burst := r.runs[len(r.runs)-1].Failure.Burst
	m := l.meanwhile(name, burst, e.Started)
	// A history without start times shows every run as having taken no time, and as having begun meanwhile.
	if m.worked || m.mayHaveWorked && len(m.failed) < 2 {
		return
	}
	e.Failure.Burst = burst
	gain := min(l.haste(r, e), perPeer*float64(len(m.peers)))
	loss := perCompanion * max(float64(len(m.failed))-chanceCompanions*float64(len(m.freed)), 0)
	e.Failure.Alone = max(gain-loss, -mostLost)
}

// A meanwhile is what other nodes did between two of a node's failures.
type meanwhile struct {
	worked               bool // a run began there and succeeded
	mayHaveWorked        bool // one that took no time did
	peers, freed, failed nameSet
}

type nameSet []string

func (s *nameSet) add(name string) {
	if len(*s) < enoughPeers && !slices.Contains(*s, name) {
		*s = append(*s, name)
	}
}

func (l *Ledger) meanwhile(name string, from, to instant) (m meanwhile) {
	for _, other := range slices.Backward(l.latest) {
		if other.on(name) {
			continue
		}
		m.peers.add(other.Nodes[0])
		switch {
		case other.Ended < from:
			if len(m.peers) == enoughPeers {
				return m
			}
		case other.failed():
			if !other.echo() && other.Started >= from-companyFrom {
				m.failed.add(other.Nodes[0])
			}
		case other.Ended > to:
		case other.span() == 0:
			m.mayHaveWorked = true
		case other.Started >= from:
			return meanwhile{worked: true}
		default:
			m.freed.add(other.Nodes[0])
		}
	}
	return m
}

// haste is the evidence in a burst's failing back to back, each time more
// quickly than most of the fleet's failures do. That is a black hole's mark.
func (l *Ledger) haste(r *record, e *entry) float64 {
	rounds, slowest, next := 0.0, e.span(), e
	for _, f := range slices.Backward(keepLast(r.runs, r.Streak)) {
		gap := next.Started - f.Ended
		if f.Failure.Burst != e.Failure.Burst || gap > backToBack {
			break
		}
		// Runs that were side by side on a node of many slots are one round.
		if gap >= 0 {
			rounds, slowest, next = rounds+1/float64(len(f.Nodes)), max(slowest, f.span()), f
		}
	}
	// A few imagined quick failures keep a short history from making any failure look quick.
	const imagined, leastShare = 5, 0.135
	asQuick := imagined
	for _, span := range l.spans {
		if span <= slowest {
			asQuick++
		}
	}
	share := max(float64(asQuick)/float64(len(l.spans)+imagined), leastShare)
	return rounds * max(2*math.Log(0.5/share), 0)
}
