package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
)

// A Violation is a broken promise.
type Violation struct {
	Promise int
	What    string
}

func (v Violation) String() string { return fmt.Sprintf("promise %d: %s", v.Promise, v.What) }

// Promises returns every breach of promises 1 to 7 that a history shows.
func Promises(h History) []Violation {
	c := newChecker(h)
	c.acknowledgedCalls()
	c.unbrokenLog()
	c.oneWriter()
	c.exclusiveLeases()
	c.withheldNodes()
	c.replay()
	c.singleStarts()
	c.results()
	c.gracePeriods()
	c.personsHolds()
	c.sightings()
	c.finalGuests()
	slices.SortStableFunc(c.found, func(a, b Violation) int { return a.Promise - b.Promise })
	return c.found
}

type checker struct {
	History
	found []Violation

	runs         map[string]api.Run
	began, ended map[string]Mark // by run
	seen         map[position]Seen
	submissions  map[string]Call // by job
}

func newChecker(h History) *checker {
	return &checker{
		History:     h,
		runs:        index(h.Final.Runs, func(r api.Run) string { return r.ID }),
		began:       index(h.marks(Began), func(m Mark) string { return m.Run }),
		ended:       index(h.marks(Ended), func(m Mark) string { return m.Run }),
		seen:        index(h.Seen, func(s Seen) position { return positionOf(s.Event) }),
		submissions: index(h.acknowledged(Submit), func(c Call) string { return c.ID }),
	}
}

func (c *checker) broken(promise int, format string, args ...any) {
	c.found = append(c.found, Violation{promise, fmt.Sprintf(format, args...)})
}

func (h History) acknowledged(verb Verb) []Call {
	return filter(h.Calls, func(c Call) bool { return c.Verb == verb && c.Refusal == "" })
}

func (h History) marks(what string) []Mark {
	return filter(h.Marks, func(m Mark) bool { return m.What == what })
}

func (h History) events(kind string) []api.Event {
	return filter(h.Final.Events, func(e api.Event) bool { return e.Kind == kind })
}

// stale reports whether a read may have been answered from the memory of a leader that had slept through the end of its lease.
func (h History) stale(read Span) bool {
	return slices.ContainsFunc(h.Faults, func(f Fault) bool {
		return f.Kind == Suspend && read.overlaps(Span{f.From + h.Lease/2, f.To + h.Lease})
	})
}

func (s Span) overlaps(o Span) bool { return s.From <= o.To && o.From <= s.To }

func (s Span) covers(o Span) bool { return s.From < o.From && o.To < s.To }

// A position is what an event's cursor says, but for the epoch, which is always the present one.
type position struct {
	term, commit, seq int
}

func positionOf(e api.Event) (p position) {
	var site, epoch string
	_, _ = fmt.Sscan(strings.ReplaceAll(e.Cursor, "-", " "), &site, &epoch, &p.term, &p.commit, &p.seq) // a bad one breaks the log's order
	return p
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, v := range all {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

func index[K comparable, T any](all []T, key func(T) K) map[K]T {
	m := make(map[K]T, len(all))
	for _, v := range all {
		m[key(v)] = v
	}
	return m
}

func group[T any](all []T, key func(T) string) map[string][]T {
	m := make(map[string][]T)
	for _, v := range all {
		m[key(v)] = append(m[key(v)], v)
	}
	return m
}
