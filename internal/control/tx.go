package control

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Tx is one commit in the making. A command changes the memory and the SQL
// together; whatever else it causes waits here until the commit is on disk.
type Tx struct {
	*State
	SQL *store.Tx
	Now time.Time

	orders     map[*Agent]*link.Orders
	dismissed  []Session
	brisk      map[*Node]struct{} // those that have just finished short runs
	movedUp    []*fleet.Run
	topics     []string
	alarms     []string // for the server's log
	tally      Tally
	committing bool
	probing    bool // it writes even if it has no change, to learn whether the database is back
}

// stamp returns the stamp that this commit will have.
func (tx *Tx) stamp() fleet.Stamp {
	stamp := tx.head.Stamp
	stamp.Commit++
	return stamp
}

// Emit writes an event, and returns its place in the log.
func (tx *Tx) Emit(e fleet.Event) int64 {
	tx.head.LastEvent++
	e.Seq, e.Stamp, e.At = tx.head.LastEvent, tx.stamp(), tx.Now
	tx.SQL.AddEvent(e)
	tx.Publish(TopicEvents)
	return e.Seq
}

// Publish wakes those who watch a topic, after the commit.
func (tx *Tx) Publish(topic string) { tx.topics = append(tx.topics, topic) }

// WakeAt has the writer look again at t, if nothing wakes it sooner. It holds
// for this commit only, so whatever still waits must ask again in the next.
func (tx *Tx) WakeAt(t time.Time) {
	if tx.deadline.IsZero() || t.Before(tx.deadline) {
		tx.deadline = t
	}
}

// ordersFor returns what this commit will send to an agent.
func (tx *Tx) ordersFor(a *Agent) *link.Orders {
	if tx.orders == nil {
		tx.orders = make(map[*Agent]*link.Orders)
	}
	if tx.orders[a] == nil {
		tx.orders[a] = &link.Orders{}
	}
	return tx.orders[a]
}

// deliver tells the agents. One that has no link misses nothing, since it will
// be sent its whole assignment when it reports.
func (tx *Tx) deliver() {
	for a, orders := range tx.orders {
		if a.session == nil {
			continue
		}
		if orders.Stamp = tx.head.Stamp; orders.Cluster != nil {
			orders.Cluster.Cordons, orders.Cluster.Doubted = tx.cordons(a.node), tx.Restoring()
		}
		for _, part := range orders.Split() {
			a.session.Send(link.FromServer{Orders: &part})
		}
	}
	for _, session := range tx.dismissed {
		session.Close()
	}
}
