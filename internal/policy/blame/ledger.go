package blame

import (
	"maps"
	"slices"
	"time"
)

// The ledger's memory is bounded, whatever the length of the history.
const (
	nodeRuns  = 96      // that count for or against one node
	groupRuns = 192     // that a failure is compared with
	fleetRuns = 512     // that show what else happened during a burst
	maxGroups = 20_000  // works and owners
	maxTasks  = 100_000 // that have failed, and may be tried again
)

// echoStreak is how many failures in a row can make a node no yardstick for others.
const echoStreak = 4

// An instant is microseconds since 1970, which is smaller and quicker than a time.Time.
type instant int64

const second instant = 1e6

func at(t time.Time) instant { return instant(t.UnixMicro()) }

// An entry is an Outcome with what the ledger has made of it. Its JSON is a stored format.
type entry struct {
	Run       string   `json:"run"`
	Task      string   `json:"task"`
	Owner     string   `json:"owner"`
	Work      string   `json:"work"`
	Nodes     []string `json:"nodes"`
	Submitted instant  `json:"submitted"`
	Started   instant  `json:"started"`
	Ended     instant  `json:"ended"`
	// Failure is nil for a success.
	Failure *failure `json:"failure,omitempty"`
}

type failure struct {
	// Echo is set when its own node explains it, so that it excuses no other node.
	Echo bool `json:"echo,omitempty"`
	// Repeat is set when its task had already failed on another node.
	Repeat bool `json:"repeat,omitempty"`
	// Burst and Alone are set by joinBurst.
	Burst instant `json:"burst"`
	Alone float64 `json:"alone,omitempty"`
	// Doubt keeps, for each scope, what group.doubt gave before the group forgot the failure's neighbours.
	Doubt [scopes]*float64 `json:"doubt"`
	// Weight is what it last counted for.
	Weight float64 `json:"weight,omitempty"`
}

func (e *entry) failed() bool        { return e.Failure != nil }
func (e *entry) echo() bool          { return e.failed() && e.Failure.Echo }
func (e *entry) on(name string) bool { return slices.Contains(e.Nodes, name) }
func (e *entry) span() instant       { return e.Ended - e.Started }

// A record is what the ledger has on one node.
type record struct {
	Streak    int     `json:"streak,omitempty"` // how many of its last runs failed
	Score     float64 `json:"score,omitempty"`
	Convicted bool    `json:"convicted,omitempty"`
	Paroled   bool    `json:"paroled,omitempty"`

	runs []*entry // those that may still count, in the order in which they ended
}

// A task remembers a failure, in case it is tried again.
type task struct {
	Nodes     []string `json:"nodes"`               // those that it failed on
	Succeeded bool     `json:"succeeded,omitempty"` // on another
	Ended     instant  `json:"ended"`
}

// A Ledger weighs the evidence against nodes. The same calls in the same order
// always give the same verdicts.
type Ledger struct {
	Settings Settings

	nodes  map[string]*record
	groups map[groupKey]*group
	tasks  map[string]*task
	latest []*entry  // the whole fleet's, in the order in which they ended
	spans  []instant // how long the fleet's isolated failures have lately taken
	now    instant
	swept  instant
}

// NewLedger returns a ledger that has no evidence.
func NewLedger(s Settings) *Ledger {
	return &Ledger{Settings: s, nodes: make(map[string]*record), groups: make(map[groupKey]*group), tasks: make(map[string]*task)}
}

// Record adds an outcome, and returns the verdicts that follow from it.
// Outcomes are given in the order in which they ended. A convicted node is not
// convicted again, and its failures count for nothing, until it is Reset.
func (l *Ledger) Record(o Outcome) (verdicts []Verdict) {
	if len(o.Nodes) == 0 || o.Failed && slices.ContainsFunc(o.Nodes, func(name string) bool { return l.record(name).Convicted }) {
		return nil
	}
	e := &entry{Run: o.Run, Task: o.Task, Owner: o.Owner, Work: o.Work, Nodes: o.Nodes, Submitted: at(o.Started), Started: at(o.Started), Ended: at(o.Ended)}
	if !o.Submitted.IsZero() {
		e.Submitted = at(o.Submitted)
	}
	// The run may have begun while the clock was ahead.
	e.Submitted = min(e.Submitted, e.Ended)
	e.Started = min(e.Started, e.Ended)
	l.advance(e.Ended)
	if o.Failed {
		t := l.tasks[e.Task]
		e.Failure = &failure{Repeat: t != nil && slices.ContainsFunc(t.Nodes, func(name string) bool { return !e.on(name) })}
		l.joinBurst(e)
	}
	l.noteTask(e)
	for s := range scopes {
		key := e.key(s)
		if l.groups[key] == nil {
			l.groups[key] = &group{groupKey: key}
		}
		l.groups[key].add(e)
	}
	l.latest = keepLast(append(l.latest, e), fleetRuns)

	for _, name := range e.Nodes {
		switch r := l.record(name); {
		case r.Convicted:
		case !o.Failed:
			r.credit(e)
		default:
			l.debit(r, e)
			from := l.weigh(name, r)
			if threshold := l.Settings.Threshold; r.Score >= threshold || r.Paroled && r.Score >= threshold/2 {
				verdicts = append(verdicts, l.verdict(name, r, from))
				l.Convict(name)
			}
		}
	}
	return verdicts
}

// credit adds a success to a node's record.
func (r *record) credit(e *entry) {
	r.Streak, r.Score = 0, max(r.Score-successWeight, 0)
	// A success can only offset earlier failures, so a node with none needs no record.
	if len(r.runs) > 0 {
		r.runs = keepLast(append(r.runs, e), nodeRuns)
		r.forgive()
	}
}

// debit adds a failure to a node's record.
func (l *Ledger) debit(r *record, e *entry) {
	for len(r.runs) > 0 && r.runs[0].Ended < l.horizon() {
		r.runs = r.runs[1:]
	}
	r.runs = keepLast(append(r.runs, e), nodeRuns)
	r.Streak = min(r.Streak+1, len(r.runs))
	// A node that goes on failing while the same work succeeds elsewhere is in
	// trouble of its own. Left in the baseline, two such nodes would vouch for each other.
	if streak := keepLast(r.runs, r.Streak); r.Streak >= echoStreak && l.peers(e, r).LastSuccess >= streak[0].Ended {
		for _, f := range streak {
			f.Failure.Echo = true
		}
	}
}

// Convict has the ledger treat a node as convicted, as it does after a verdict of its own.
func (l *Ledger) Convict(name string) {
	r := l.record(name)
	for _, e := range r.runs {
		if e.failed() {
			e.Failure.Echo = true
		}
	}
	*r = record{Convicted: true}
}

// Convicted reports whether a node has been convicted since its evidence last started afresh.
func (l *Ledger) Convicted(name string) bool { return l.nodes[name] != nil && l.nodes[name].Convicted }

// Reset starts a node's evidence afresh.
func (l *Ledger) Reset(name string) { delete(l.nodes, name) }

// Parole starts a node's evidence afresh, and until its next Reset convicts it on half as much.
func (l *Ledger) Parole(name string) { l.nodes[name] = &record{Paroled: true} }

// Evidence returns how much of what would convict a node there is, from 0 to 1.
func (l *Ledger) Evidence(name string, now time.Time) float64 {
	r := l.nodes[name]
	if r == nil || len(r.runs) == 0 || r.runs[len(r.runs)-1].Ended < at(now.Add(-l.Settings.Window)) {
		return 0
	}
	return min(r.Score/l.Settings.Threshold, 1)
}

func (l *Ledger) record(name string) *record {
	if l.nodes[name] == nil {
		l.nodes[name] = &record{}
	}
	return l.nodes[name]
}

func (l *Ledger) noteTask(e *entry) {
	t := l.tasks[e.Task]
	switch {
	case e.Task == "" || t == nil && !e.failed():
		return
	case t == nil:
		t = &task{}
		l.tasks[e.Task] = t
	}
	t.Ended = e.Ended
	for _, name := range e.Nodes {
		if tried := slices.Contains(t.Nodes, name); !tried && e.failed() {
			t.Nodes = append(t.Nodes, name)
		} else if !tried {
			t.Succeeded = true
		}
	}
}

func (l *Ledger) horizon() instant { return l.now - instant(l.Settings.Window.Microseconds()) }

// advance moves the ledger's time on, and now and then forgets what has aged out.
func (l *Ledger) advance(now instant) {
	if l.now-now > instant(clockSlack.Microseconds()) {
		l.rewind(now)
	}
	l.now = max(l.now, now)
	if l.now-l.swept >= (l.now-l.horizon())/8 || len(l.groups) > maxGroups || len(l.tasks) > maxTasks {
		l.swept = l.now
		forget(l.groups, maxGroups, l.horizon(), func(g *group) instant { return g.LastEnded })
		forget(l.tasks, maxTasks, l.horizon(), func(t *task) instant { return t.Ended })
	}
}

// forget drops what is older than the horizon or, if there is more than the limit, the older half.
func forget[K comparable, V any](m map[K]V, limit int, horizon instant, last func(V) instant) {
	if len(m) > limit {
		times := make([]instant, 0, len(m))
		for _, v := range m {
			times = append(times, last(v))
		}
		slices.Sort(times)
		horizon = max(horizon, times[len(times)/2]+1)
	}
	maps.DeleteFunc(m, func(_ K, v V) bool { return last(v) < horizon })
}

func keepLast[T any](all []T, n int) []T { return all[max(len(all)-n, 0):] }
