package lease

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// The limits on a lease.
const (
	MaxNodes       = 10_000
	MaxDescription = 1000
	MaxHolder      = 255
)

// An Ask is a lease as a user asks for it.
type Ask struct {
	Flavor, Class string
	Classes       []string // any of which will do
	Properties    map[string]string
	Names         []string
	Count         int
	Holder        string
	Description   string
	TTL           time.Duration
	Wait          bool
}

// A Shortage refuses a lease for which too few nodes are free.
type Shortage struct {
	*fleet.Refusal
	Free int
}

func (s *Shortage) Unwrap() error { return s.Refusal }

// Take gives a user all of the nodes that they ask for, or none. Without Wait it refuses at once, with the reason.
func Take(tx *control.Tx, user fleet.User, ask Ask) (Lease, error) {
	request, err := requestFor(tx, user, ask)
	if err != nil {
		return Lease{}, err
	}
	b := bookOf(tx.State)
	answers, _ := b.answer(tx, request)
	mine := answers[len(answers)-1]
	if mine.nodes == nil && !ask.Wait {
		refusal := fleet.Refuse(fleet.Conflict, "cannot take the lease: %s", mine.why).Try("queue for the nodes with --wait, or see them with: ostler node list")
		return Lease{}, &Shortage{refusal, mine.free}
	}
	l := Queue(tx, Lease{Owner: user.Name, Holder: ask.Holder, Description: ask.Description, Request: request, TTL: ask.TTL})
	if mine.nodes != nil {
		b.waiting = slices.DeleteFunc(b.waiting, func(w *Lease) bool { return w == l })
		b.grant(tx, l, mine.nodes)
	}
	return *l, nil
}

func requestFor(tx *control.Tx, user fleet.User, ask Ask) (r Request, err error) {
	r = Request{Count: max(ask.Count, 1), Class: ask.Class, Classes: ask.Classes, Properties: ask.Properties}
	switch {
	case ask.Flavor == "" && ask.Class == "" && len(ask.Classes) == 0 && len(ask.Names) == 0:
		return r, fleet.Refuse(fleet.Invalid, "the lease does not say which nodes it wants").Try("give a flavor, a resource class, or their names")
	case ask.Count < 0 || ask.Count > MaxNodes || len(ask.Names) > MaxNodes:
		return r, fleet.Refuse(fleet.Invalid, "a lease cannot have that many nodes").Try("ask for 1 to %d", MaxNodes)
	case checkWords(ask.Holder, ask.Description) != nil:
		return r, checkWords(ask.Holder, ask.Description)
	case ask.Flavor != "":
		if r.Flavor, err = store.Flavor(tx.SQL, ask.Flavor); err != nil {
			return r, err
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(ask.Names))) {
		n, err := tx.Node(name)
		if err != nil {
			return r, err
		} else if n.Inventory.Runner {
			return r, fleet.Refuse(fleet.Conflict, "node %s is a runner, which everyone's jobs need", name).Try("choose another node")
		}
		r.Names = append(r.Names, name)
		if user.Role == fleet.RoleAdmin && !n.Load().InService() {
			r.Down = append(r.Down, name)
		}
	}
	if ask.Count == 0 && r.Names != nil {
		r.Count = len(r.Names)
	}
	return r, nil
}

func checkWords(holder, description string) *fleet.Refusal {
	switch {
	case len(description) > MaxDescription:
		return fleet.Refuse(fleet.Invalid, "the description is longer than %d bytes", MaxDescription).Try("shorten it")
	case strings.ContainsRune(holder+description, 0):
		return fleet.Refuse(fleet.Invalid, "the holder or the description has a NUL character").Try("remove it")
	case len(holder) > MaxHolder:
		return fleet.Refuse(fleet.Invalid, "the holder is longer than %d bytes", MaxHolder).Try("shorten it")
	}
	return nil
}

// Queue has a lease wait for its nodes. It may be granted later in the same commit.
func Queue(tx *control.Tx, asked Lease) *Lease { return queue(tx, asked.Owner, asked) }

func queue(tx *control.Tx, actor string, asked Lease) *Lease {
	l := &asked
	l.ID, l.State, l.Asked = store.NewID(), Waiting, tx.Now
	l.Seq = tx.Emit(fleet.Event{Kind: "lease.asked", Actor: actor, Work: l.work(), Message: fmt.Sprintf("%s, for nodes: %d", l.title(), l.Request.Count)})
	bookOf(tx.State).open(tx.State, l)
	save(tx, l)
	return l
}

// owned returns the lease that ref names, if the user may change it: live if it has not ended.
func owned(tx *control.Tx, user fleet.User, ref string) (*Lease, error) {
	l, err := Find(tx.SQL, ref)
	short := fleet.ShortID(l.ID)
	switch live := bookOf(tx.State).leases[l.ID]; {
	case err != nil:
		return nil, err
	case !user.Manages(l.Owner):
		return nil, user.Authorise("change", "lease "+short, l.Owner)
	case live == nil:
		return &l, nil
	case l.For != nil:
		return nil, fleet.Refuse(fleet.Conflict, "lease %s is in use by %s %s, which releases it when it ends", short, l.For.Kind, fleet.ShortID(l.For.ID)).
			Try("to end it now: ostler %s cancel %s", l.For.Kind, fleet.ShortID(l.For.ID))
	default:
		return live, nil
	}
}

// Release gives a lease's nodes back, or takes it out of the queue. It goes by
// id, so to repeat it can never free a node that someone else has taken since.
func Release(tx *control.Tx, user fleet.User, ref string) (Lease, error) {
	l, err := owned(tx, user, ref)
	if err != nil {
		return Lease{}, err
	}
	if l.Ended.IsZero() {
		bookOf(tx.State).end(tx, l, Released, user.Name)
	}
	return *l, nil
}

// Renew has a lease expire ttl from now or, for 0, as long from now as it was last given.
func Renew(tx *control.Tx, user fleet.User, ref string, ttl time.Duration) (Lease, error) {
	l, err := owned(tx, user, ref)
	if err != nil {
		return Lease{}, err
	} else if l.State != Active {
		return Lease{}, fleet.Refuse(fleet.Conflict, "lease %s is %s, so it has no nodes to keep", fleet.ShortID(l.ID), l.State).Try("see what you have with: ostler lease list")
	}
	if ttl > 0 {
		l.TTL = ttl
	}
	bookOf(tx.State).extend(tx, l)
	tx.Emit(fleet.Event{Kind: "lease.renewed", Actor: user.Name, Message: l.title()})
	return *l, nil
}

// Drop releases the lease that some work has, if it has not ended.
func Drop(tx *control.Tx, id string) {
	if b := bookOf(tx.State); b.leases[id] != nil {
		b.end(tx, b.leases[id], Released, "")
	}
}

// Keep leaves the lease that some work had with its owner, for a while.
func Keep(tx *control.Tx, id string, ttl time.Duration) {
	b := bookOf(tx.State)
	l := b.leases[id]
	tx.Emit(fleet.Event{Kind: "lease.kept", Work: l.work(), Message: l.title() + " is kept for " + fleet.FormatDuration(ttl) + ", for debugging"})
	l.For, l.TTL = nil, ttl
	b.extend(tx, l)
}
