package audit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Run is a success, or a failure that may have been its nodes' fault. Its
// fields mean what those of a blame.Outcome do.
type Run struct {
	ID, Task    string
	Owner, Work string
	Cluster     string // within which Task, Class and Nodes are names
	Class       string // the resource class or partition, if it is known
	Nodes       NodeList

	Submitted, Started, Ended time.Time
	Failed                    bool
}

// Plausible reports whether t may be the time of a run. A History keeps no other.
func Plausible(t time.Time) bool { return t.Year() > 1970 && t.Year() < 2200 }

// A History collects runs in any order, in about a hundred bytes each. Its
// zero value is empty.
type History struct {
	entries []*entry
	kinds   map[kind]*kind
	lists   map[NodeList]NodeList
}

type entry struct {
	id, task string
	*kind
	nodes                     NodeList
	submitted, started, ended instant
	failed                    bool
}

// A kind is what many runs have in common.
type kind struct{ cluster, class, owner, work string }

// An instant is a time in a third of the space. Zero is the zero time.
type instant int64

func instantOf(t time.Time) instant {
	if !Plausible(t) {
		return 0
	}
	return instant(t.UnixNano())
}

func (i instant) time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(i)).UTC()
}

// Add adds a run. It copies the text that it keeps, so that a part of a line
// does not keep the whole in memory.
func (h *History) Add(r Run) {
	if h.kinds == nil {
		h.kinds, h.lists = make(map[kind]*kind), make(map[NodeList]NodeList)
	}
	k := h.kinds[kind{r.Cluster, r.Class, r.Owner, r.Work}]
	if k == nil {
		k = &kind{strings.Clone(r.Cluster), strings.Clone(r.Class), strings.Clone(r.Owner), strings.Clone(r.Work)}
		h.kinds[*k] = k
	}
	nodes, known := h.lists[r.Nodes]
	if !known {
		nodes = NodeList(strings.Clone(string(r.Nodes)))
		h.lists[nodes] = nodes
	}
	e := &entry{
		id: strings.Clone(r.ID), kind: k, nodes: nodes, failed: r.Failed,
		submitted: instantOf(r.Submitted), started: instantOf(r.Started), ended: instantOf(r.Ended),
	}
	if e.task = e.id; r.Task != r.ID {
		e.task = strings.Clone(r.Task)
	}
	h.entries = append(h.entries, e)
}

// inOrder returns each run once, by its end. Ties are broken by what the runs
// hold, so the order in which they were added makes no difference.
func (h *History) inOrder() []*entry {
	sorted := slices.Clone(h.entries)
	slices.SortFunc(sorted, func(a, b *entry) int {
		if order := compareRuns(a, b); order != 0 {
			return order
		}
		// These are two accounts of one run. The one that tells more comes first.
		return cmp.Or(
			cmp.Compare(b.owner, a.owner), cmp.Compare(b.work, a.work), cmp.Compare(b.class, a.class),
			cmp.Compare(a.started, b.started), cmp.Compare(b.submitted, a.submitted), cmp.Compare(a.id, b.id))
	})
	return slices.CompactFunc(sorted, func(a, b *entry) bool { return compareRuns(a, b) == 0 })
}

// compareRuns is zero for two accounts of one run.
func compareRuns(a, b *entry) int {
	switch {
	case a.ended != b.ended:
		return cmp.Compare(a.ended, b.ended)
	case a.cluster != b.cluster:
		return cmp.Compare(a.cluster, b.cluster)
	case a.task != b.task:
		return fleet.CompareNames(a.task, b.task)
	case a.failed && !b.failed: // a task's success is its last attempt
		return -1
	case b.failed && !a.failed:
		return 1
	}
	return cmp.Compare(a.nodes, b.nodes)
}
