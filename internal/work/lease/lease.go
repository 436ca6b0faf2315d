// Package lease is the kind of work that gives whole nodes to one owner.
package lease

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Kind is the name of this kind of work.
const Kind = "lease"

// A State is how far a lease has come.
type State string

// The states of a lease.
const (
	Waiting  State = "waiting"
	Active   State = "active"
	Released State = "released"
	Expired  State = "expired"
)

// A Lease is whole nodes given to one owner. Its JSON is a stored format.
type Lease struct {
	ID          string        `json:"id"`
	Seq         int64         `json:"seq"`
	Owner       string        `json:"owner"`
	Holder      string        `json:"holder,omitempty"` // whom the owner has it for; it grants nothing
	Description string        `json:"description"`
	Request     Request       `json:"request"`
	TTL         time.Duration `json:"ttl,omitempty"` // from its grant or renewal; 0 for no expiry
	// For is the work that has the lease, and releases it.
	For *Work `json:"for,omitempty"`

	State   State     `json:"state"`
	Nodes   []string  `json:"nodes,omitempty"`
	Asked   time.Time `json:"asked"`
	Granted time.Time `json:"granted,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Told is set once its owner has been given notice of Expires.
	Told bool `json:"told,omitempty"`
}

// Work names work of another kind, which is a Holder.
type Work struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// A Holder is a kind of work that takes leases.
type Holder interface {
	// Granted follows in the commit that gives one of its leases nodes.
	Granted(tx *control.Tx, l *Lease)
}

// Topic is published when the lease changes.
func Topic(id string) string { return Kind + "/" + id }

// A book holds the leases that have not ended. It is this kind's control.Kind.
type book struct {
	leases   map[string]*Lease
	waiting  []*Lease            // in the order in which they are answered
	why      map[string]string   // they wait
	reserved bool                // some node may be
	overdue  map[*Lease]struct{} // they expire once their nodes are confirmed
	board    *Board
	notice   time.Duration // that its timers go by
}

func bookOf(s *control.State) *book { return s.Kind(Kind).(*book) }

// Loader returns this kind's control.Loader, which keeps a board up to date.
func Loader(board *Board) control.Loader {
	return func(r store.Reader, s *control.State) (control.Kind, error) {
		leases, err := store.Select(r, store.JSONColumn[Lease], `SELECT lease FROM leases WHERE ended_at = 0`)
		b := &book{leases: make(map[string]*Lease), overdue: make(map[*Lease]struct{}), board: board, notice: s.Site().Leases.Notice}
		board.clear()
		for i := range leases {
			b.open(s, &leases[i])
		}
		return b, err
	}
}

func sooner(a, b *Lease) int {
	return cmp.Or(cmp.Compare(b.Request.Priority, a.Request.Priority), cmp.Compare(a.Seq, b.Seq))
}

func (b *book) open(s *control.State, l *Lease) {
	b.leases[l.ID] = l
	if l.State == Active {
		b.occupy(s, l)
		return
	}
	at, _ := slices.BinarySearchFunc(b.waiting, l, sooner)
	b.waiting = slices.Insert(b.waiting, at, l)
	s.Replan()
}

// occupy shows an active lease on its nodes, and sets its expiry.
func (b *book) occupy(s *control.State, l *Lease) {
	for _, n := range l.nodes(s) {
		s.Let(n, &control.Tenant{Lease: l.ID, Owner: l.Owner, Holder: l.Holder, Description: l.Description, Since: l.Granted, Expires: l.Expires})
	}
	b.board.update(l)
	b.remind(s, l)
	if id, expires := l.ID, l.Expires; !expires.IsZero() {
		s.At(expires, func(tx *control.Tx) {
			if l := b.leases[id]; l != nil && l.Expires.Equal(expires) {
				b.expire(tx, l)
			}
		})
	}
}

// nodes returns the lease's nodes, which cannot be removed while it has them.
func (l *Lease) nodes(s *control.State) []*control.Node {
	nodes := make([]*control.Node, len(l.Nodes))
	for i, name := range l.Nodes {
		nodes[i], _ = s.Node(name)
	}
	return nodes
}

// answer plans the waiting leases, and then any more.
func (b *book) answer(tx *control.Tx, more ...Request) ([]answer, map[string]bool) {
	var requests []Request
	for _, l := range b.waiting {
		request := l.Request
		if tx.Distrusted(Kind, l.ID) {
			request = Request{Count: 1, Names: []string{}} // no node matches, so it gets and reserves none
		}
		requests = append(requests, request)
	}
	requests = append(requests, more...)
	var nodes []candidate
	free := 0
	for n := range tx.InTurn() {
		c := candidateOf(tx.State, n)
		nodes = append(nodes, c)
		// A lone request gets the first that are free, so the rest of the fleet cannot change its answer.
		if len(requests) == 1 && requests[0].Avoid == nil && c.idle() && requests[0].matches(c.Node) {
			if free++; free == requests[0].Count {
				break
			}
		}
	}
	return plan(requests, nodes)
}

func candidateOf(s *control.State, n *control.Node) candidate {
	c := candidate{Node: &n.Node, running: n.Running() > 0, turn: n.Turn()}
	switch state := n.Condition(); {
	case s.Unconfirmed(n.Name):
		c.out = unconfirmed
	case state != fleet.NodeUp && state != fleet.NodeSuspect:
		c.out = string(state)
	case n.Serving():
		c.out = serving // it will not come free, so to wait for it would only keep jobs off it
	}
	if n.Tenant() != nil {
		c.taken = leased
	} else if n.Busy() != "" {
		c.taken = busy
	}
	return c
}

// Review implements control.Reviewer.
func (b *book) Review(tx *control.Tx) {
	b.followSettings(tx.State)
	for l := range b.overdue {
		b.expire(tx, l)
	}
	if len(b.waiting) == 0 && !b.reserved {
		return
	}
	answers, reserved := b.answer(tx)
	for n := range tx.Nodes() {
		tx.Reserve(n, reserved[n.Name])
	}
	waiting := b.waiting
	b.waiting, b.why, b.reserved = nil, make(map[string]string), len(reserved) > 0
	for i, l := range waiting {
		if answers[i].nodes != nil {
			b.grant(tx, l, answers[i].nodes)
		} else {
			b.waiting, b.why[l.ID] = append(b.waiting, l), answers[i].why
		}
	}
}

// Why says why a lease waits, or "" if it does not.
func Why(s *control.State, id string) string {
	if s.Distrusted(Kind, id) {
		return "the site was restored, and " + whyDistrusted + "; see: ostler restore status"
	}
	return bookOf(s).why[id]
}

func (b *book) grant(tx *control.Tx, l *Lease, nodes []string) {
	l.State, l.Nodes, l.Granted = Active, nodes, tx.Now
	b.extend(tx, l)
	for _, name := range nodes {
		tx.SQL.Exec(`INSERT INTO leased_nodes (node, lease) VALUES ($1, $2)`, name, l.ID)
		tx.Emit(fleet.Event{Kind: "node.leased", Node: name, Work: l.work(), Message: "to " + l.Owner + l.forWhom() + ", by " + l.title()})
	}
	if l.For != nil {
		tx.Kind(l.For.Kind).(Holder).Granted(tx, l)
	}
}

// extend starts an active lease's time afresh, and records it.
func (b *book) extend(tx *control.Tx, l *Lease) {
	if l.Expires, l.Told = (time.Time{}), false; l.TTL > 0 {
		l.Expires = tx.Now.Add(l.TTL)
	}
	b.occupy(tx.State, l)
	save(tx, l)
}

func (b *book) end(tx *control.Tx, l *Lease, state State, actor string) {
	for _, n := range l.nodes(tx.State) {
		tx.SQL.Exec(`DELETE FROM leased_nodes WHERE node = $1`, n.Name)
		tx.Let(n, nil)
	}
	l.State, l.Ended = state, tx.Now
	b.board.update(l)
	delete(b.leases, l.ID)
	delete(b.why, l.ID)
	tx.Trust(Kind, l.ID)
	b.waiting = slices.DeleteFunc(b.waiting, func(w *Lease) bool { return w == l })
	tx.Replan()
	save(tx, l)
	for _, name := range l.Nodes {
		tx.Emit(fleet.Event{Kind: "node.released", Actor: actor, Node: name, Work: l.work(), Message: l.title() + " was " + string(state)})
	}
	if l.Nodes == nil {
		tx.Emit(fleet.Event{Kind: "lease.withdrawn", Actor: actor, Work: l.work(), Message: l.title()})
	}
}

func (l *Lease) work() string {
	if l.For == nil {
		return ""
	}
	return l.For.ID
}

func (l *Lease) forWhom() string {
	if l.Holder == "" {
		return ""
	}
	return " for " + l.Holder
}

func (l *Lease) title() string {
	return strings.TrimSuffix("lease "+fleet.ShortID(l.ID)+" ("+l.Description+")", " ()")
}
