package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Tenant is the lease that has a node.
type Tenant struct {
	Lease, Owner, Holder, Description string
	Since, Expires                    time.Time
}

// Tenant returns the lease that has the node, or nil.
func (n *Node) Tenant() *Tenant { return n.tenant }

// Let gives a node to a lease, or with nil takes it back. A leased node takes no ordinary runs.
func (s *State) Let(n *Node, t *Tenant) {
	if t != nil && n.tenant == nil {
		s.TakeTurn(n)
	}
	n.tenant = t
	s.refresh(n)
}

// Reserve keeps new runs off a node that a waiting lease wants, or lets them on again.
func (s *State) Reserve(n *Node, reserved bool) {
	if n.reserved != reserved {
		n.reserved = reserved
		s.refresh(n)
	}
}

// Serving reports whether the node has work that does not end, or keeps room for some.
func (n *Node) Serving() bool { return n.staying+len(n.claims)+n.guests > 0 }

// Operations returns the operations against the node that have not ended.
func (n *Node) Operations() []*Operation { return n.operations }

// Busy says which step against the node is not known to have ended, or "". Until then nobody is given the node.
func (n *Node) Busy() string {
	if len(n.operations) > 0 {
		return fmt.Sprintf("%s's %s has not ended", n.operations[0].Owner, n.operations[0].Name)
	}
	if len(n.unsettled) > 0 {
		return fmt.Sprintf("a %s step may still be running on %s", n.unsettled[0].Step, n.unsettled[0].Node)
	}
	return ""
}

// unsettle notes a step or an instance that has been given up, and may still be going. A step's targets cannot be removed meanwhile.
func (s *State) unsettle(run *fleet.Run) {
	s.unsettled[run.ID] = run
	for _, name := range run.Targets {
		n := s.nodes[name]
		n.unsettled = append(n.unsettled, run)
		s.refresh(n)
	}
}

// settle notes that a run that was given up is now known to have ended.
func (tx *Tx) settle(run *fleet.Run, actor, how string) {
	delete(tx.unsettled, run.ID)
	tx.SQL.Exec(`UPDATE runs SET unsettled = 0 WHERE id = $1`, run.ID)
	for _, name := range run.Targets {
		n := tx.nodes[name]
		n.unsettled = slices.DeleteFunc(n.unsettled, func(r *fleet.Run) bool { return r.ID == run.ID })
		tx.nodeChanged(n, fleet.Event{Kind: "node.settled", Actor: actor, Run: run.ID, Message: "the " + run.Step + " step against it " + how})
	}
	if run.Instance != nil {
		event := run.Event("instance.settled", run.Name()+" "+how)
		event.Actor = actor
		tx.Emit(event)
		tx.kinds[run.Kind].(Stayer).Settled(tx, run)
	}
}

// settleAbsent settles the runs that were given up on a node, and that it turns out not to have.
func (tx *Tx) settleAbsent(n *Node) {
	for _, run := range tx.unsettled {
		if _, live := n.strays[run.ID]; run.Node == n.Name && !run.Reported && !live {
			tx.settle(run, "", "has ended")
		}
	}
}

// Free stops the operations against a node, and takes an admin's word that the steps on silent runners have ended.
// Without force it refuses to stop a step on a runner that answers.
func (tx *Tx) Free(name, by string, force bool) (*Node, error) {
	n, err := tx.Node(name)
	if err != nil {
		return nil, err
	}
	for _, op := range n.operations {
		if !force && slices.ContainsFunc(op.Steps, func(s Step) bool { run := tx.runs[s.Run]; return run != nil && tx.nodes[run.Node].Reachable() }) {
			return nil, fleet.Refuse(fleet.Conflict, "%s's %s is running on a runner that answers", op.Owner, op.Name).Try("wait for it, or cancel it with: ostler node free %s --force", name)
		}
	}
	for _, op := range slices.Clone(n.operations) {
		tx.nodeChanged(n, fleet.Event{Kind: "operation.stopping", Actor: by, Message: "asked to stop " + op.Owner + "'s " + op.Name})
		tx.StopOperation(op)
		for _, step := range op.Steps {
			if run := tx.runs[step.Run]; run != nil && !tx.nodes[run.Node].Reachable() {
				tx.giveUp(run, fleet.LeaseExpired, "")
			}
		}
	}
	for _, run := range slices.Clone(n.unsettled) {
		tx.settle(run, by, "is taken to have ended")
	}
	return n, nil
}
