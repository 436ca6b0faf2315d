package blame

import (
	"cmp"
	"slices"
)

// A scope is how widely a run is compared.
type scope int

const (
	ofWork scope = iota
	ofOwner
	scopes
)

const (
	// Work is its own yardstick once it has run this often in all, or this often on the node in question.
	provenRuns, ownRuns = 20, 4
	// neighbours is how many runs, nearest in time, show whether a failure had company.
	neighbours = 6
	// strayFailures is how many of those may fail by chance.
	strayFailures = 1.5
	// nearby is how far apart two quick failures may begin and still be company.
	nearby = 15 * 60 * second
	// usualStreak is how many of a group's failures in a row tell its usual rate. More are a broken batch, or an outage.
	usualStreak = 4
	// keepDoubtAt is how close to being forgotten a failure is when its doubt is kept.
	keepDoubtAt = 24
)

type groupKey struct {
	Scope scope  `json:"scope"`
	Owner string `json:"owner"`
	Work  string `json:"work"`
}

func (e *entry) key(s scope) groupKey {
	if s == ofOwner {
		return groupKey{s, e.Owner, ""}
	}
	return groupKey{s, e.Owner, e.Work}
}

// A group is the latest runs of one work, or of one owner.
type group struct {
	groupKey
	// Proven is the latest submission that has had a success, and LastSuccess the latest start of one.
	Proven      instant `json:"proven"`
	LastSuccess instant `json:"last_success"`
	LastEnded   instant `json:"last_ended"`

	runs []*entry // by start
}

// peers returns the group by which a node's failure is judged. Rare work is
// pooled with its owner's other work, since many sites give every job a name of its own.
func (l *Ledger) peers(e *entry, r *record) *group {
	g := l.groups[e.key(ofWork)]
	if g == nil || len(g.runs) < provenRuns && r.timesRun(e) < ownRuns {
		g = l.groups[e.key(ofOwner)]
	}
	if g == nil {
		return &group{} // forgotten
	}
	return g
}

func (r *record) timesRun(e *entry) (n int) {
	for _, other := range r.runs {
		if other.Work == e.Work && other.Owner == e.Owner {
			n++
		}
	}
	return n
}

func byStart(e *entry, start instant) int { return cmp.Compare(e.Started, start) }

func (g *group) add(e *entry) {
	g.LastEnded = max(g.LastEnded, e.Ended)
	if !e.failed() {
		g.Proven, g.LastSuccess = max(g.Proven, e.Submitted), max(g.LastSuccess, e.Started)
	}
	i, _ := slices.BinarySearchFunc(g.runs, e.Started+1, byStart)
	g.runs = slices.Insert(g.runs, i, e)
	if len(g.runs) <= groupRuns {
		return
	}
	// Without this, a broken batch's failures would look damning once a sound batch had pushed their company out.
	for _, old := range []*entry{g.runs[0], g.runs[keepDoubtAt]} {
		if old.failed() {
			old.Failure.Doubt[g.Scope] = new(g.doubt(old))
		}
	}
	g.runs = g.runs[1:]
}

// doubt returns how much company a failure had, from 0 to 1, among the runs on
// other nodes that began nearest to it. A batch that fails everywhere gives 1.
func (g *group) doubt(e *entry) float64 {
	if kept := e.Failure.Doubt[g.Scope]; kept != nil {
		return *kept
	}
	after, _ := slices.BinarySearchFunc(g.runs, e.Started, byStart)
	before, seen, company := after-1, 0, 0.0
	for seen < neighbours && (before >= 0 || after < len(g.runs)) {
		var other *entry
		if after == len(g.runs) || before >= 0 && e.Started-g.runs[before].Started <= g.runs[after].Started-e.Started {
			other, before = g.runs[before], before-1
		} else {
			other, after = g.runs[after], after+1
		}
		if other.echo() || slices.ContainsFunc(e.Nodes, other.on) {
			continue
		}
		apart := max(other.Started-e.Started, e.Started-other.Started)
		mended := other.Submitted < e.Submitted && g.Proven == e.Submitted
		if seen++; other.failed() && !mended && (other.Submitted == e.Submitted || apart <= nearby+2*e.span()) {
			company++
		}
	}
	return max(company-strayFailures, 0) / (neighbours - strayFailures)
}

// A tally counts runs.
type tally struct{ failed, all int }

// rate returns the chance that the next run fails. Of work that has never run it is a half.
func (t tally) rate() float64 { return (float64(t.failed) + 0.5) / (float64(t.all) + 1) }

// lately returns how often the group's work has failed on other nodes than the
// named one, of all that was submitted since a time. Work that has just turned
// flaky is thus not judged by its sound past.
func (g *group) lately(name string, since instant) float64 {
	const imagined = 4 // successes, since that past still counts for something
	t := tally{all: imagined}
	for _, e := range g.runs {
		if e.Submitted >= since && !e.echo() && !e.on(name) {
			if t.all++; e.failed() {
				t.failed++
			}
		}
	}
	return t.rate()
}

// usual counts how the group's work usually does on other nodes than the named one.
func (g *group) usual(name string, horizon instant) (t tally) {
	streak := 0
	for _, e := range g.runs {
		switch {
		case e.Ended < horizon || e.echo() || e.on(name):
		case !e.failed():
			t.all, streak = t.all+1, 0
		case streak < usualStreak:
			t.all, t.failed, streak = t.all+1, t.failed+1, streak+1
		}
	}
	return t
}
