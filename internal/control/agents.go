package control

import (
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Session is an agent's open link. Neither method may block.
type Session interface {
	Send(link.FromServer)
	// Close ends the link, once what has been sent is on its way.
	Close()
}

// An Agent is an enrolled agent with its link.
type Agent struct {
	store.Agent
	node        *Node
	session     Session // nil until it reports, and once it is lost
	keeper      string  // the one that takes new runs
	silentSince time.Time
	heard       bool // it has reported to this server, and since restore mode began
	// stalled is the link on which it has said that it can do nothing with its runs, and stallReason why.
	stalled     Session
	stallReason string
}

func newAgent(record store.Agent, now time.Time) *Agent {
	return &Agent{Agent: record, silentSince: now}
}

// Agent returns the agent with the given id, or a refusal.
func (s *State) Agent(id string) (*Agent, error) {
	if a := s.agents[id]; a != nil && !a.Revoked.IsZero() {
		return nil, fleet.Refuse(fleet.Forbidden, "the certificate of node %s has been revoked", a.Name).Try("enrol it again with --join and a new join token")
	} else if a != nil {
		return a, nil
	}
	return nil, fleet.Refuse(fleet.Forbidden, "this agent's node has been removed from the site").Try("enrol it again with --join and a join token")
}

// Enrol admits a new agent, for the node of the same name, and returns its id.
// To ask again with the same key is to ask for the same answer.
func (tx *Tx) Enrol(name, keyHash, token string) (string, error) {
	if err := fleet.CheckName("node", name); err != nil {
		return "", err
	}
	n := tx.nodes[name]
	switch {
	case n != nil && n.cluster != nil:
		return "", fleet.Refuse(fleet.Conflict, "%s is the name of a node of cluster %s", name, n.cluster.Name).Try("choose another --name")
	case n != nil && !n.Revoked().IsZero():
		return n.agent.ID, tx.readmit(n.agent, keyHash, token)
	case n != nil && n.agent != nil:
		if n.agent.KeyHash == keyHash {
			return n.agent.ID, nil
		}
		return "", fleet.Refuse(fleet.Conflict, "a node named %s is already enrolled", name).
			Try("choose another --name, or if this machine replaces it, have an admin run: ostler node remove %s", name)
	}
	a := newAgent(store.Agent{ID: store.NewID(), Name: name, KeyHash: keyHash}, tx.Now)
	tx.agents[a.ID] = a
	if n == nil {
		n = tx.addNode(fleet.Node{Name: name, Joined: tx.Now})
	}
	n.Agent, n.agent, a.node = a.ID, a, n
	tx.Trust(doubtAgent, keyHash)
	tx.SQL.PutAgent(a.Agent)
	tx.SQL.PutNode(n.Node)
	tx.nodeChanged(n, fleet.Event{Kind: "node.joined", Message: "enrolled with join token " + fleet.ShortID(token)})
	return a.ID, nil
}

// Disconnect notes that a link has ended. Silence is not absence: the agent's
// runs stay open for the grace period.
func (tx *Tx) Disconnect(agent string, session Session, why string) {
	a := tx.agents[agent]
	if a != nil && a.stalled == session {
		a.stalled = nil
		tx.Publish(TopicNodes)
	}
	if a == nil || a.session != session {
		return
	}
	a.session, a.silentSince = nil, tx.Now
	tx.silent[a] = struct{}{}
	tx.dropSurvey(a.node)
	tx.nodeChanged(a.node, fleet.Event{Kind: "node.unreachable", Message: why})
}

// Stall notes that an agent answers, and can do nothing with its runs. Its node is
// unreachable, as if the link had ended, until the agent reports again.
func (tx *Tx) Stall(agent string, session Session, why string) error {
	a, err := tx.Agent(agent)
	if err != nil {
		return err
	}
	why = fmt.Sprintf("%.*s", maxReason, why)
	if a.session == session {
		tx.Disconnect(agent, session, why)
	} else {
		tx.nodeChanged(a.node, fleet.Event{Kind: "node.unreachable", Message: why})
	}
	a.stalled = session
	a.stallReason = why
	return nil
}

// StallReason says why a node is unreachable although its agent answers, if it is.
func (n *Node) StallReason() string {
	if n.agent == nil || n.agent.stalled == nil || n.Reachable() {
		return ""
	}
	return n.agent.stallReason
}

// leastStall is the longest that a healthy load or commit takes.
const leastStall = time.Second

// excuse takes a stall of the writer's off its agents' silence, since none could be heard meanwhile.
func (s *State) excuse(stall time.Duration) {
	if stall < leastStall {
		return
	}
	for _, a := range s.agents {
		if a.session == nil {
			a.silentSince = a.silentSince.Add(stall)
		}
	}
}

// expireSilent ends the runs of agents that have been silent for the whole grace period.
func (tx *Tx) expireSilent() {
	grace := tx.site.GracePeriod
	for a := range tx.silent {
		if end := a.silentSince.Add(grace); len(a.node.runs) > 0 && tx.Now.Before(end) {
			tx.WakeAt(end)
			continue
		}
		for _, run := range a.node.assigned() {
			if tx.awaitsReport(run) {
				continue
			}
			tx.giveUp(run, fleet.LeaseExpired, fmt.Sprintf("Node %s did not answer for %s. The run may still be going there, and is stopped if the node returns.",
				a.node.Name, fleet.FormatDuration(grace)))
		}
		if len(a.node.runs) == 0 {
			delete(tx.silent, a)
		}
	}
}
