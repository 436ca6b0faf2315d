package blame

import "slices"

// outageNodes is how many nodes must fail to reimage, with no success between, to show that imaging itself is broken.
const outageNodes = 3

// Reimages are a node's failed reimages in a row, by run. Its JSON is a stored format.
type Reimages struct {
	// Counted are the node's own: some reimage of its class has succeeded since.
	Counted []string `json:"counted,omitempty"`
	// Pending have had no such success after them, so they may yet prove to be an outage.
	Pending []string `json:"pending,omitempty"`
}

// Runs returns all of the failures.
func (r Reimages) Runs() []string { return slices.Concat(r.Counted, r.Pending) }

// Failed returns the record after another failure. limit bounds how many are remembered.
func (r Reimages) Failed(run string, limit int) Reimages {
	r.Pending = keepLast(append(slices.Clip(r.Pending), run), limit)
	return r
}

// Witnessed returns the record after another node's reimage has succeeded. An
// outage counts as one failure, not none, or broken nodes that always fail
// before the sound ones finish would pass for an outage for ever.
func (r Reimages) Witnessed(outage bool, limit int) Reimages {
	if outage {
		r.Pending = keepLast(r.Pending, 1)
	}
	return Reimages{Counted: keepLast(r.Runs(), limit)}
}

// An Imaging is the records of the nodes of one class that are in service.
type Imaging []Reimages

func (class Imaging) failing() (nodes int) {
	for _, r := range class {
		if len(r.Pending) > 0 {
			nodes++
		}
	}
	return nodes
}

// Outage reports whether reimaging fails wherever it is tried.
func (class Imaging) Outage() bool { return class.failing() >= max(min(outageNodes, len(class)), 2) }

// Condemns reports whether a node's record is of limit failures that were its own.
// While another node is failing too, those that are pending wait for a success to tell.
func (class Imaging) Condemns(r Reimages, limit int) bool {
	return len(r.Counted) >= limit || len(r.Runs()) >= limit && class.failing() == 1
}
