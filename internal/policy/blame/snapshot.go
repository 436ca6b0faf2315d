package blame

import "maps"

// A Snapshot is all of a ledger's evidence. Its JSON is a stored format.
//
// One entry is in several lists, and a change to it shows in all, so the lists hold indexes.
type Snapshot struct {
	Entries []*entry                  `json:"entries"`
	Nodes   map[string]listed[record] `json:"nodes"`
	Groups  []listed[group]           `json:"groups"`
	Tasks   map[string]*task          `json:"tasks"`
	Latest  []int                     `json:"latest"`
	Spans   []instant                 `json:"spans"`
	Now     instant                   `json:"now"`
	Swept   instant                   `json:"swept"`
}

type listed[T any] struct {
	Of   T     `json:"of"`
	Runs []int `json:"runs,omitempty"`
}

// Size counts the runs in the snapshot.
func (s *Snapshot) Size() int { return len(s.Entries) }

// Snapshot returns the ledger's evidence, to be written out before the ledger next changes.
func (l *Ledger) Snapshot() *Snapshot {
	s := &Snapshot{Nodes: make(map[string]listed[record]), Tasks: l.tasks, Spans: l.spans, Now: l.now, Swept: l.swept}
	index := make(map[*entry]int)
	list := func(entries []*entry) (indexes []int) {
		for _, e := range entries {
			if _, ok := index[e]; !ok {
				index[e], s.Entries = len(s.Entries), append(s.Entries, e)
			}
			indexes = append(indexes, index[e])
		}
		return indexes
	}
	for name, r := range l.nodes {
		s.Nodes[name] = listed[record]{*r, list(r.runs)}
	}
	for _, g := range l.groups {
		s.Groups = append(s.Groups, listed[group]{*g, list(g.runs)})
	}
	s.Latest = list(l.latest)
	return s
}

// Ledger returns a ledger that goes on as the one that made the snapshot would have.
func (s *Snapshot) Ledger(settings Settings) *Ledger {
	entries := func(indexes []int) (all []*entry) {
		for _, i := range indexes {
			all = append(all, s.Entries[i])
		}
		return all
	}
	l := NewLedger(settings)
	l.latest, l.spans, l.now, l.swept = entries(s.Latest), s.Spans, s.Now, s.Swept
	maps.Copy(l.tasks, s.Tasks)
	for name, r := range s.Nodes {
		r.Of.runs = entries(r.Runs)
		l.nodes[name] = &r.Of
	}
	for _, g := range s.Groups {
		g.Of.runs = entries(g.Runs)
		l.groups[g.Of.groupKey] = &g.Of
	}
	return l
}
