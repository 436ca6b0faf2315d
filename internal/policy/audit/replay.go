// Package audit replays a history of runs through the blame ledger, and tells
// which nodes it would have marked down.
//
// Runs are taken in the order in which they ended, and nothing looks ahead, so
// cutting a history short never changes an earlier verdict.
package audit

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// A Report is what a replay found.
type Report struct {
	MarkedDown []*Verdict // oldest first
	// HeldBack are the verdicts that the brake stopped. One that later found
	// room is in MarkedDown too, at that later time.
	HeldBack []*Verdict

	Runs, Failed, Duplicates int
	Nodes, Clusters          int
	From, To                 time.Time // the ends of the first run and the last
}

// A Verdict is a stretch of time for which a node stood convicted.
type Verdict struct {
	Cluster, Node string
	At            time.Time
	Until         time.Time // zero if it stands at the end of the history
	Reason        string    // completes the sentence "the node ..."
	Runs          []string  // the failed runs behind it

	// Of the runs that began on the node while it would have been down, Spared
	// failed and Displaced succeeded. A run on several such nodes counts for the first.
	Spared, Displaced int
}

// maxNodes keeps a few lines of wide node lists from filling the memory.
const maxNodes = 250_000

// Replay judges a history.
func Replay(h *History, settings blame.Settings, brake blame.Brake) (Report, error) {
	r := replay{
		ledger: blame.NewLedger(settings), brake: brake,
		nodes: make(map[string]*node), classes: make(map[string]*class),
		clusters: make(map[string]bool),
	}
	entries := h.inOrder()
	for _, e := range entries {
		if r.step(e); len(r.nodes) > maxNodes {
			return Report{}, fleet.Refuse(fleet.Invalid, "the history names more than the limit of %d nodes", maxNodes).
				Try("check its node lists, or audit one cluster at a time")
		}
	}
	r.Runs, r.Duplicates = len(entries), len(h.entries)-len(entries)
	r.Nodes, r.Clusters = len(r.nodes), len(r.clusters)
	if len(entries) > 0 {
		r.From, r.To = entries[0].ended.time(), entries[len(entries)-1].ended.time()
	}
	return r.Report, nil
}

type replay struct {
	Report
	ledger *blame.Ledger
	brake  blame.Brake

	// These hold only what has been seen so far.
	nodes    map[string]*node  // by qualified name
	classes  map[string]*class // likewise
	clusters map[string]bool

	usual failureRate // on nodes that are not convicted

	waiting []*node // held back, oldest first
	changed bool    // so that the brake may have room
}

type node struct {
	cluster, name string
	classes       []*class

	verdict  *Verdict // nil unless it is convicted
	marked   bool
	recovery recovery
}

// A class counts the nodes that have run its work. Slurm's partitions may overlap.
type class struct{ size, convicted, marked int }

// qualify makes a name that is unique among clusters.
func qualify(cluster, name string) string {
	if cluster == "" {
		return name
	}
	return cluster + "/" + name
}

func (r *replay) step(e *entry) {
	o := blame.Outcome{
		Run: e.id, Task: qualify(e.cluster, e.task), Owner: e.owner, Work: e.work, Nodes: e.nodes.Names(),
		Submitted: e.submitted.time(), Started: e.started.time(), Ended: e.ended.time(), Failed: e.failed,
	}
	var convicted []*node
	for i, name := range o.Nodes {
		o.Nodes[i] = qualify(e.cluster, name)
		if n := r.see(e.kind, name); n.verdict != nil {
			convicted = append(convicted, n)
		}
	}
	if o.Failed {
		r.Failed++
	}
	if len(convicted) == 0 {
		r.usual = r.usual.after(o.Failed)
	}
	credit(convicted, o)

	verdicts := r.ledger.Record(o)
	for _, n := range convicted {
		if n.recovery.add(o.Failed, r.usual) {
			r.restore(n, o.Ended)
		}
	}
	if r.changed {
		r.markWaiting(o.Ended)
	}
	for _, v := range verdicts {
		r.convict(r.nodes[v.Node], v)
	}
}

// see notes that a node has run work of some kind.
func (r *replay) see(k *kind, name string) *node {
	n := r.nodes[qualify(k.cluster, name)]
	if n == nil {
		n = &node{cluster: k.cluster, name: name}
		r.nodes[qualify(k.cluster, name)], r.clusters[k.cluster] = n, true
	}
	c := r.classes[qualify(k.cluster, k.class)]
	if c == nil {
		c = new(class)
		r.classes[qualify(k.cluster, k.class)] = c
	}
	if !slices.Contains(n.classes, c) {
		n.classes, r.changed = append(n.classes, c), true
		c.count(n, +1)
	}
	return n
}

// credit counts a run that a mark would have sent elsewhere. Work that was
// running at the verdict is left to finish, so it does not count.
func credit(convicted []*node, o blame.Outcome) {
	var first *Verdict
	for _, n := range convicted {
		if n.marked && !o.Started.Before(n.verdict.At) && (first == nil || n.verdict.At.Before(first.At)) {
			first = n.verdict
		}
	}
	switch {
	case first == nil:
	case o.Failed:
		first.Spared++
	default:
		first.Displaced++
	}
}

func (r *replay) convict(n *node, v blame.Verdict) {
	n.set(&Verdict{Cluster: n.cluster, Node: n.name, At: v.At, Reason: v.Reason, Runs: v.Runs}, false)
	if r.hasRoom(n) {
		r.mark(n, v.At)
	} else {
		r.HeldBack, r.waiting = append(r.HeldBack, n.verdict), append(r.waiting, n)
	}
}

// hasRoom asks the brake about the largest class of a convicted node. A
// partition that has been seen on one node alone would otherwise shield it.
func (r *replay) hasRoom(n *node) bool {
	c := slices.MaxFunc(n.classes, func(a, b *class) int { return a.size - b.size })
	return r.brake.Allows(c.size, c.marked, c.size-c.convicted)
}

func (r *replay) mark(n *node, at time.Time) {
	v := *n.verdict
	v.At, n.verdict.Until = at, at
	n.set(&v, true)
	r.MarkedDown = append(r.MarkedDown, &v)
}

func (r *replay) markWaiting(now time.Time) {
	var still []*node
	for _, n := range r.waiting {
		switch {
		case n.verdict == nil: // it recovered while it waited
		case r.hasRoom(n):
			r.mark(n, now)
		default:
			still = append(still, n)
		}
	}
	r.waiting, r.changed = still, false
}

func (r *replay) restore(n *node, now time.Time) {
	n.verdict.Until, n.recovery, r.changed = now, recovery{}, true
	n.set(nil, false)
	r.ledger.Reset(qualify(n.cluster, n.name))
}

// set changes a node's standing, and its classes' counts with it.
func (n *node) set(v *Verdict, marked bool) {
	for _, c := range n.classes {
		c.count(n, -1)
	}
	n.verdict, n.marked = v, marked
	for _, c := range n.classes {
		c.count(n, +1)
	}
}

func (c *class) count(n *node, by int) {
	c.size += by
	if n.verdict != nil {
		c.convicted += by
	}
	if n.marked {
		c.marked += by
	}
}
