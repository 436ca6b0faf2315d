package control

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/share"
)

// An Account is a queue with what it has of the fleet. It is worked out from open runs, and not stored.
type Account struct {
	fleet.Queue
	Use share.Amount
	// leaving is the part of that which is being preempted, and coming what preemption is making room for.
	leaving, coming share.Amount
	preemptible     map[int]int // counts its runs that could be, by priority
	party           share.Party // as of the last placement
	firm            *line       // the one for whose first task a part of its limits is kept
}

// sharing is the state of the contest between queues.
type sharing struct {
	accounts map[string]*Account
	total    *share.Amount // nil once the fleet has changed
	shared   time.Time     // when the parties were last brought up to date

	reservations []*reservation
	yielding     map[*Node]int // counts the runs that could be preempted, or are being
	preempted    time.Time     // when that was last looked into
	preemptDue   time.Time     // when it will be again
}

// Queue returns a queue, or nil.
func (s *State) Queue(name string) *Account { return s.accounts[name] }

// Queues returns the site's queues, by name.
func (s *State) Queues() []*Account {
	return slices.SortedFunc(maps.Values(s.accounts), func(a, b *Account) int { return strings.Compare(a.Name, b.Name) })
}

func (s *State) openAccount(q fleet.Queue) {
	if s.accounts[q.Name] == nil {
		s.accounts[q.Name] = &Account{preemptible: make(map[int]int)}
	}
	s.accounts[q.Name].Queue = q
}

// PutQueue adds or replaces a queue.
func (tx *Tx) PutQueue(q fleet.Queue) {
	tx.openAccount(q)
	tx.SQL.PutQueue(q)
	tx.Replan()
}

// RemoveQueue removes a queue that has no work.
func (tx *Tx) RemoveQueue(name string) {
	delete(tx.accounts, name)
	tx.SQL.DeleteQueue(name)
	maps.DeleteFunc(tx.queue, func(shape Shape, _ *line) bool { return shape.Queue == name })
	tx.dropReservations(func(r *reservation) bool { return r.shape.Queue == name })
}

// charge adds an open run to its queue's account, or with a sign of -1 takes it off.
func (s *State) charge(run *fleet.Run, sign int) {
	a, n := s.accounts[run.Queue], s.host(run)
	if a == nil {
		return
	}
	change := share.One(run.Request)
	if sign < 0 {
		change = share.Amount{}.Less(change)
	}
	if a.Use = a.Use.Plus(change); !run.Class.Preemptible {
		return
	}
	if s.yielding[n] += sign; s.yielding[n] == 0 {
		delete(s.yielding, n)
	}
	if run.Yielding() {
		a.leaving = a.leaving.Plus(change)
	} else if a.preemptible[run.Class.Priority] += sign; a.preemptible[run.Class.Priority] == 0 {
		delete(a.preemptible, run.Class.Priority)
	}
}

// Total returns all that there is to share: what the nodes in service that take jobs have.
func (s *State) Total() (total share.Amount) {
	if s.total != nil {
		return *s.total
	}
	for n := range s.Nodes() {
		if f := n.Facts; n.agent != nil && len(n.Holds) == 0 && n.Reachable() && !n.Inventory.Runner && f.Role != fleet.Guard && (!f.Hypervisor || f.Mixed) {
			load := n.Load()
			total = total.Plus(share.Amount{Slots: load.Slots, Resources: load.Capacity})
		}
	}
	return total
}

// keepTotal is Total for the writer, which may remember it.
func (tx *Tx) keepTotal() share.Amount {
	if tx.total == nil {
		tx.total = new(tx.Total())
	}
	return *tx.total
}

// Allowance returns how many further runs of a request the queue's limits allow.
func (a *Account) Allowance(request fleet.Resources) int {
	return share.Allowance(a.Queue, a.Use, request)
}

// withinLimits reports whether one of the queue's runs of a request may be followed by another.
func (a *Account) withinLimits(request fleet.Resources) bool {
	return share.Allowance(a.Queue, a.Use.Less(share.One(request)), request) > 0
}

// elapse adds the time since the last placement to the queues' pasts.
func (tx *Tx) elapse() {
	accounts := slices.Collect(maps.Values(tx.accounts))
	parties := make([]share.Party, len(accounts))
	for i, a := range accounts {
		parties[i] = a.party
	}
	share.Elapse(parties, min(tx.Now.Sub(tx.shared), 24*time.Hour).Seconds())
	for i, a := range accounts {
		a.party = parties[i]
	}
	tx.shared = tx.Now
}

// takeStock notes what each queue has and whether it waits, and returns what is due to each unit of weight.
func (tx *Tx) takeStock() (level float64) {
	total := tx.keepTotal()
	for _, a := range tx.accounts {
		a.party.Weight, a.party.Use, a.party.Waiting = a.Weight, a.Use.Of(total), false
	}
	for shape, l := range tx.queue {
		if a := tx.accounts[shape.Queue]; a != nil && l.head() != nil && a.Allowance(shape.Request) > 0 {
			a.party.Waiting = true
		}
	}
	parties := make([]share.Party, 0, len(tx.accounts))
	for _, a := range tx.accounts {
		parties = append(parties, a.party)
	}
	return share.Level(parties)
}
