package control

import (
	"container/list"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
)

// maxReason keeps a hold's reason to what a table can show.
const maxReason = 1000

// A Node is a node with what is live on it.
type Node struct {
	fleet.Node
	agent  *Agent // nil for a machine that only runners reach
	runs   map[string]*fleet.Run
	strays map[string]*Stray
	used   fleet.Resources
	whole  bool // its one run has it to itself
	turn   int64
	inTurn *list.Element

	staying int // the instances among its runs
	stays   fleet.Resources
	claims  []place.Claim
	lookahead
	hypervisor
	membership
	devices

	tenant     *Tenant
	reserved   bool
	operations []*Operation
	unsettled  []*fleet.Run

	standing                           blame.Standing
	paused, slowed, probation, doubted bool      // what that means now; see restand
	reminder                           time.Time // of its next review
	passed                             time.Time // its latest health check that did
	// succeeded is when a run last succeeded on the node, and streakReported is when its failures were last reported to their owners.
	succeeded, streakReported time.Time
	uncheckable               bool
	probeFailed               time.Time
}

// Reachable reports whether the node's agent has a link. A node with no agent is never known not to be.
func (n *Node) Reachable() bool {
	a := n.speaker()
	return a == nil || a.session != nil && !n.Facts.NotReady
}

// SilentSince returns when an unreachable node's link was lost, or the server started if that was later.
// It is zero for a member that Kubernetes cannot reach.
func (n *Node) SilentSince() time.Time {
	if n.Facts.NotReady {
		return time.Time{}
	}
	return n.speaker().silentSince
}

// Runs returns the open runs that have the node's slots, oldest first.
func (n *Node) Runs() []*fleet.Run { return oldestFirst(n.runs) }

// Strays returns the ids of the runs that the node has and the server does not.
func (n *Node) Strays() []string { return slices.Sorted(maps.Keys(n.strays)) }

// Load returns the node as the placer sees it.
func (n *Node) Load() place.Node {
	load := place.Node{
		Name: n.Name, State: n.Condition(),
		Of: &n.Node, Runner: n.Inventory.Runner, Agentless: n.agent == nil, Taken: n.tenant != nil || n.reserved || len(n.operations)+len(n.unsettled) > 0,
		Slots: n.Facts.Slots, Running: n.Running(),
		Capacity: n.Facts.Capacity, Used: n.used.Add(n.guestsUse),
		Staying: n.staying, Stays: n.stays.Add(n.guestsUse), Claims: n.claims,
		Guests: n.guests, Surveyed: n.survey != nil,
		Turn:    n.turn,
		Failing: n.standing.Pace.Failed, Paused: n.paused, Slowed: n.slowed, Probation: n.probation,
	}
	if len(n.standing.Devices) > 0 {
		faulty := fleet.Resources{Devices: fleet.CountDevices(n.faultyDevices())}
		load.Used, load.Stays = load.Used.Add(faulty), load.Stays.Add(faulty)
	}
	if n.whole {
		load.Running = max(load.Running, load.Slots)
	}
	if n.slowed {
		load.Trials = n.trials()
	}
	if n.Facts.InKubernetes() {
		n.pooledLoad(&load)
	}
	return load
}

// Nodes returns every node, in no order.
func (s *State) Nodes() iter.Seq[*Node] { return maps.Values(s.nodes) }

// Elsewhere reports whether some node could meet a demand,
// however busy it is. One that has only just gone silent counts, as all have after a restart.
func (tx *Tx) Elsewhere(d place.Demand) bool {
	return tx.anyNode(func(n *Node) bool {
		expected := n.Reachable() || tx.Now.Sub(n.SilentSince()) < tx.site.Retry.Patience
		return expected && len(n.Holds) == 0 && n.tenant == nil && n.Load().Suits(d) && !n.Load().Filled()
	})
}

// HasRunner reports whether any agent is a runner.
func (s *State) HasRunner() bool {
	return s.anyNode(func(n *Node) bool { return n.Inventory.Runner && n.agent != nil })
}

func (s *State) anyNode(is func(*Node) bool) bool {
	for n := range s.Nodes() {
		if is(n) {
			return true
		}
	}
	return false
}

// Node returns the named node, or a refusal.
func (s *State) Node(name string) (*Node, error) {
	if n := s.nodes[name]; n != nil {
		return n, nil
	}
	return nil, fleet.Refuse(fleet.NotFound, "there is no node named %q", name).Try("see the nodes with: ostler node list")
}

func (s *State) addNode(record fleet.Node) *Node {
	n := &Node{Node: record, agent: s.agents[record.Agent], runs: make(map[string]*fleet.Run)}
	if n.agent != nil {
		n.agent.node = n
	}
	s.nodes[n.Name], s.inTurn = n, nil
	return n
}

// refresh must follow any change to whether a node can take work.
func (s *State) refresh(n *Node) {
	if n.cluster != nil {
		n.repool(true)
		n = n.cluster
	}
	if n.Load().Free() {
		s.free[n] = struct{}{}
	} else {
		delete(s.free, n)
	}
	s.Replan()
}

// nodeChanged is refresh for a change that goes into the node's history.
func (tx *Tx) nodeChanged(n *Node, e fleet.Event) {
	tx.refresh(n)
	tx.fleetChanged(n)
	tx.total = nil
	e.Node = n.Name
	tx.Emit(e)
	tx.Publish(TopicNodes)
}

// MarkDown places a person's hold on a node. Its running work is left to finish, and with drain its instances move.
func (tx *Tx) MarkDown(name, by, reason string, drain bool) (*Node, error) {
	n, err := tx.Node(name)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(reason) == "" || len(reason) > maxReason {
		return nil, fleet.Refuse(fleet.Invalid, "a hold needs a reason, of at most %d bytes", maxReason).Try("say in a line what is wrong, for whoever finds the node down")
	}
	if !slices.ContainsFunc(n.Holds, func(h fleet.Hold) bool { return h.By == by && h.Reason == reason && (h.Drain || !drain) }) {
		tx.hold(n, fleet.Hold{Owner: fleet.HeldByPerson, By: by, Reason: reason, Drain: drain}, by)
		tx.yield(n)
	}
	return n, nil
}

func (tx *Tx) hold(n *Node, h fleet.Hold, actor string) {
	h.ID, h.At = store.NewID(), tx.Now
	n.Holds = append(n.Holds, h)
	tx.recall(n)
	if tx.SQL.AddHold(n.Name, h); n.cluster != nil {
		tx.recordon(n.cluster)
		tx.reorderUnplaced(n.cluster)
	}
	tx.nodeChanged(n, fleet.Event{Kind: "node.down", Actor: actor, Message: h.Reason})
}

func (tx *Tx) lift(n *Node, h fleet.Hold, actor string) {
	n.Holds = slices.DeleteFunc(n.Holds, func(o fleet.Hold) bool { return o.ID == h.ID })
	if tx.SQL.DeleteHold(h.ID); n.cluster != nil {
		tx.recordon(n.cluster)
	}
	tx.nodeChanged(n, fleet.Event{Kind: "node.up", Actor: actor, Message: fmt.Sprintf("lifted the hold by %s: %s", h.By, h.Reason)})
}

// RemoveNode forgets a node and revokes its agent. With force, it ends the
// node's open runs, and orders them to stop if the agent can still be told.
func (tx *Tx) RemoveNode(name, by string, force bool) error {
	n, err := tx.Node(name)
	if err != nil {
		return err
	}
	if n.cluster != nil {
		return fleet.Refuse(fleet.Conflict, "node %s is a member of cluster %s", name, n.cluster.Name).Try("it goes when it is deleted in Kubernetes, or when its cluster is removed")
	}
	if n.tenant != nil {
		return fleet.Refuse(fleet.Conflict, "node %s is leased to %s", name, n.tenant.Owner).Try("release it first: ostler lease release %s", fleet.ShortID(n.tenant.Lease))
	} else if busy := n.Busy(); busy != "" {
		return fleet.Refuse(fleet.Conflict, "node %s cannot be removed now: %s", name, busy).Try("wait for that, or run: ostler node free %s", name)
	}
	if lost := tx.lostOn(n); len(lost) > 0 && !force {
		return fleet.Refuse(fleet.Conflict, "%s of service %s may still be alive on node %s", lost[0].Name(), lost[0].Instance.Service, name).
			Try("once you know that the machine is off, run: ostler node remove %s --force", name)
	}
	if n.VMs() > 0 && !force {
		return fleet.Refuse(fleet.Conflict, "node %s still has VMs: %d", name, n.VMs()).
			Try("drain it, or if it is gone for good give its VMs up with: ostler node remove %s --force", name)
	}
	if len(n.runs) > 0 && !force {
		return fleet.Refuse(fleet.Conflict, "node %s still has runs open: %d", name, len(n.runs)).
			Try("mark it down and let them finish, or end them with: ostler node remove %s --force", name)
	}
	for _, run := range n.assigned() {
		tx.orderStop(run)
		tx.giveUp(run, fleet.ExternallyDeleted, fmt.Sprintf("%s removed node %s while the run was open.", by, name))
	}
	// A node that answers is known to have its instances still, and will never be heard to have stopped them.
	for _, run := range tx.lostOn(n) {
		if !n.Reachable() {
			tx.settle(run, by, "is taken to have ended, since its node is removed")
		}
	}
	for _, m := range n.members {
		tx.forget(m, by, "removed with its cluster")
	}
	tx.forget(n, by, "removed")
	return nil
}

func (tx *Tx) forget(n *Node, by, message string) {
	name := n.Name
	tx.Trust(doubtMachine, name)
	tx.SQL.DeleteNode(name)
	if a := n.agent; a != nil {
		message += ", and its certificate revoked"
		tx.dismiss(a)
		tx.SQL.DeleteAgent(a.ID)
		delete(tx.agents, a.ID)
		delete(tx.silent, a)
	}
	tx.nodeChanged(n, fleet.Event{Kind: "node.removed", Actor: by, Message: message})
	tx.ledger.note(note{Reset: name}) // the next machine of this name is another
	tx.tally.Removed = append(tx.tally.Removed, name)
	delete(tx.nodes, name)
	tx.inTurn = nil
	delete(tx.paused, n)
	delete(tx.strayed, n)
	if delete(tx.free, n); n.cluster != nil {
		n.repool(false)
		delete(n.cluster.members, n.Facts.Hostname)
		tx.refresh(n.cluster)
	}
}
