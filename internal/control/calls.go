package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Driver is a Kind whose operations are made of calls to hypervisors. It
// chooses each step when the last has ended, since that depends on how it did.
type Driver interface {
	// Replied passes on the reply to an operation's latest call. The node's survey is as of then.
	Replied(tx *Tx, op *Operation, reply fleet.Reply)
	// Surveyed tells it that a hypervisor has a new survey, or none. If restarted, its calls have been cut short.
	Surveyed(tx *Tx, n *Node, restarted bool)
}

// A Weighed is a Kind whose runs are evidence for the blame ledger.
type Weighed interface {
	// Workload says which runs one of its runs compares with, and when that work was submitted.
	Workload(run *fleet.Run) (work fleet.Workload, submitted time.Time)
}

// A hypervisor is the part of a Node that is about its guests.
type hypervisor struct {
	survey   *fleet.Survey // nil while the agent or libvirt does not answer
	instance string
	trouble  string
	since    time.Time // of the trouble
	calls    map[string]fleet.Call

	guests, strangers int
	guestsUse         fleet.Resources
}

// Survey returns what a hypervisor has, or nil if it does not answer.
func (n *Node) Survey() *fleet.Survey { return n.survey }

// Unsurveyed says why a node has no survey, and since when.
func (n *Node) Unsurveyed() (why string, since time.Time) {
	switch {
	case n.agent == nil:
		return "it has no agent", time.Time{}
	case n.Reachable() && n.trouble != "":
		return "its libvirt does not answer: " + n.trouble, n.since
	case n.Reachable() && !n.Facts.Hypervisor:
		return "its agent is running without --libvirt", n.SilentSince()
	}
	return "it does not answer", n.SilentSince()
}

// Boot returns an id that is new at each start of the node.
func (n *Node) Boot() string {
	if n.agent == nil {
		return ""
	}
	return n.agent.Boot
}

// SetGuests says how many VMs a node has, how many other domains, and what they all use.
func (s *State) SetGuests(n *Node, vms, strangers int, use fleet.Resources) {
	if n.guests != vms+strangers || n.strangers != strangers || n.guestsUse != use {
		n.guests, n.strangers, n.guestsUse = vms+strangers, strangers, use
		s.refresh(n)
	}
}

// VMs returns how many of a node's guests are the site's.
func (n *Node) VMs() int { return n.guests - n.strangers }

// Open journals an operation whose steps a Driver adds with Ask, and that it ends with Close. It has its id already, since its files carry that.
func (tx *Tx) Open(op *Operation) {
	op.Driven, op.State, op.Began = true, fleet.Running, tx.Now
	tx.openOperation(op)
	tx.journal(op)
}

// Ask makes a call on a node, in place of any of the operation's that has not been answered.
func (tx *Tx) Ask(op *Operation, name string, n *Node, call fleet.Call) {
	tx.Interrupt(op)
	call.ID, call.Operation = store.NewID(), op.ID
	op.Steps = append(op.Steps, Step{Name: name, Node: n.Name, State: fleet.Running, Run: call.ID})
	if n.calls == nil {
		n.calls = make(map[string]fleet.Call)
	}
	n.calls[call.ID] = call
	orders := tx.ordersFor(n.agent)
	orders.Calls = append(orders.Calls, call)
	tx.journal(op)
}

// Interrupt stops waiting for an operation's latest call. It may still be going, until its guest's next.
func (tx *Tx) Interrupt(op *Operation) {
	if step := op.latest(); step != nil && step.State == fleet.Running {
		if n := tx.nodes[step.Node]; n != nil {
			delete(n.calls, step.Run)
		}
		step.State = fleet.Cancelled
		tx.journal(op)
	}
}

// Close ends an operation that was opened.
func (tx *Tx) Close(op *Operation, state fleet.State, result string) {
	tx.Interrupt(op)
	op.State, op.Ended, op.Result = state, tx.Now, result
	delete(tx.operations, op.ID)
	tx.journal(op)
}

func (op *Operation) latest() *Step {
	if len(op.Steps) == 0 {
		return nil
	}
	return &op.Steps[len(op.Steps)-1]
}

// Surveyed takes a hypervisor's survey, and the reply that came with it, if one did.
func (tx *Tx) Surveyed(agent string, session Session, survey fleet.Survey, reply *fleet.Reply) error {
	a, err := tx.Agent(agent)
	if err != nil || a.session != session {
		return err
	}
	n := a.node
	first, restarted := n.survey == nil, n.instance != "" && n.instance != survey.Instance
	n.survey, n.instance = &survey, survey.Instance
	if survey.Trouble != "" {
		n.survey = nil
	}
	switch was := n.trouble; {
	case was == "" && survey.Trouble != "":
		n.since = tx.Now
		tx.nodeChanged(n, fleet.Event{Kind: "hypervisor.unreachable", Message: "its libvirt does not answer: " + survey.Trouble})
	case was != "" && survey.Trouble == "":
		tx.nodeChanged(n, fleet.Event{Kind: "hypervisor.connected", Message: "its libvirt answers again"})
	}
	n.trouble = survey.Trouble

	if reply != nil && !restarted && n.survey != nil {
		tx.replied(n, *reply)
	}
	tx.tellDrivers(n, restarted)
	if first && !restarted {
		tx.repeatCalls(n)
	}
	return nil
}

func (tx *Tx) replied(n *Node, reply fleet.Reply) {
	call, awaited := n.calls[reply.Call]
	if !awaited {
		return
	}
	delete(n.calls, call.ID)
	op := tx.operations[call.Operation]
	step := op.latest()
	if step.State, step.Result = fleet.Succeeded, reply.Error; reply.Error != "" {
		step.State = fleet.Failed
	}
	tx.journal(op)
	tx.kinds[op.Kind].(Driver).Replied(tx, op, reply)
}

// repeatCalls makes up for a link that was lost.
func (tx *Tx) repeatCalls(n *Node) {
	if n.survey == nil {
		return
	}
	orders := tx.ordersFor(n.agent)
	for _, call := range n.calls {
		if !slices.ContainsFunc(orders.Calls, func(c fleet.Call) bool { return c.ID == call.ID }) {
			orders.Calls = append(orders.Calls, call)
		}
	}
}

func (tx *Tx) dropSurvey(n *Node) {
	if n.survey != nil {
		n.survey = nil
		tx.tellDrivers(n, false)
	}
}

func (tx *Tx) tellDrivers(n *Node, restarted bool) {
	tx.refresh(n)
	for _, kind := range tx.kinds {
		if driver, ok := kind.(Driver); ok {
			driver.Surveyed(tx, n, restarted)
		}
	}
}

// Awaited returns a call that an agent has been given and has not answered. It is what entitles the agent to a file.
func (s *State) Awaited(agent, id string) (fleet.Call, bool) {
	a := s.agents[agent]
	if a == nil {
		return fleet.Call{}, false
	}
	call, found := a.node.calls[id]
	return call, found
}

// Party reports whether an agent has been given a call of an operation that has not ended. It is what entitles the agent to that operation's tunnel.
func (s *State) Party(agent, operation string) bool {
	a, op := s.agents[agent], s.operations[operation]
	return a != nil && op != nil && slices.ContainsFunc(op.Steps, func(step Step) bool { return step.Node == a.node.Name })
}

// Conclude records an attempt that has been made with calls, or only been watched, as a run that has ended. It is classified and weighed as any is.
func (tx *Tx) Conclude(run *fleet.Run, n *Node, o fleet.Outcome) {
	run.ID, run.Node, run.Agent, run.State, run.Reported = cmp.Or(run.ID, store.NewID()), n.Name, n.speaker().ID, fleet.Running, true
	tx.SQL.AddRun(run, tx.stamp())
	tx.conclude(run, o)
	verdict := tx.weigh(run)
	if tx.record(run, o); verdict != nil {
		tx.convict(n, *verdict)
	}
}
