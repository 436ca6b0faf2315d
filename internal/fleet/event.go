package fleet

import "time"

// An Event is one durable line of history: what happened, to what, and why.
// Any viewer may read it, so it never holds a run's environment or output.
type Event struct {
	Seq   int64 // its place in the log
	Stamp Stamp // the commit that wrote it
	At    time.Time
	Kind  string // as "job.submitted"
	Actor string // the person who caused it, if one did

	Work    string
	Service string // by name, in place of Work
	VM      string // likewise
	Run     string
	Node    string

	Message     string
	Category    string
	Subcategory string
}

// Labelled returns the event with the category of the failure that it tells of.
func (e Event) Labelled(l Label) Event {
	e.Category, e.Subcategory = l.Category, l.Subcategory
	return e
}

// A Stamp names one commit of one site.
type Stamp struct {
	Site string `json:"site"`
	// Epoch changes when a backup is restored. It is random, since one backup
	// can be restored twice.
	Epoch  string `json:"epoch"`
	Term   int64  `json:"term"`    // rises at every start of a server
	TermID string `json:"term_id"` // tells apart the terms that two copies of a database each took
	Commit int64  `json:"commit"`
}

// Before reports whether s is known to be older than o. Stamps of different
// sites or epochs do not compare.
func (s Stamp) Before(o Stamp) bool {
	return s.Site == o.Site && s.Epoch == o.Epoch && (s.Term < o.Term || s.Commit < o.Commit)
}
