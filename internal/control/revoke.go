package control

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// TopicTokens is published when a token is revoked.
const TopicTokens = "tokens"

// TopicOfAgent is published when an agent's certificate is revoked, or its node removed.
func TopicOfAgent(id string) string { return "agent " + id }

// Revoked returns when the certificate of the node's agent was revoked, or zero if it stands.
func (n *Node) Revoked() time.Time {
	if n.agent == nil {
		return time.Time{}
	}
	return n.agent.Revoked
}

// RevokeNode cuts a node's agent off, and changes nothing else: to its work, the node has gone silent.
func (tx *Tx) RevokeNode(name, by string) (*Node, error) {
	n, err := tx.Node(name)
	switch {
	case err != nil:
		return nil, err
	case n.cluster != nil:
		return nil, fleet.Refuse(fleet.Conflict, "node %s is a member of cluster %s, and has no certificate of its own", name, n.cluster.Name).
			Try("revoke the cluster's: ostler node revoke %s", n.cluster.Name)
	case n.agent == nil:
		return nil, fleet.Refuse(fleet.Conflict, "node %s has no agent, so it has no certificate", name).Try("to take it out of service, run: ostler node down %s --reason TEXT", name)
	case !n.agent.Revoked.IsZero():
		return n, nil
	}
	a := n.agent
	a.Revoked = tx.Now.UTC().Truncate(time.Microsecond) // as it is stored
	tx.SQL.PutAgent(a.Agent)
	tx.nodeChanged(n, fleet.Event{Kind: "node.revoked", Actor: by, Message: "its certificate was revoked"})
	tx.dismiss(a)
	if a.session != nil {
		tx.Disconnect(a.ID, a.session, "its certificate was revoked")
	}
	return n, nil
}

// dismiss ends an agent's link and its transfers, once the commit is made.
func (tx *Tx) dismiss(a *Agent) {
	if a.session != nil {
		tx.dismissed = append(tx.dismissed, a.session)
	}
	tx.Publish(TopicOfAgent(a.ID))
}

// readmit gives a revoked agent a new key. It keeps its id, so the runs that it still has are its own.
// Whoever had the machine may have its old key and any join token of the time, so neither serves.
func (tx *Tx) readmit(a *Agent, keyHash, token string) error {
	tokens, err := store.Tokens(tx.SQL)
	switch {
	case err != nil:
		return err
	case !slices.ContainsFunc(tokens, func(t fleet.Token) bool { return t.ID == token && t.Created.After(a.Revoked) }):
		return fleet.Refuse(fleet.Conflict, "node %s was revoked after this join token was made", a.Name).Try("have an admin make a new one: ostler token create --role agent")
	case keyHash == a.KeyHash:
		return fleet.Refuse(fleet.Forbidden, "the key of node %s was revoked", a.Name).Try("remove agent.json from the agent's folder, and give its flags again")
	}
	a.KeyHash, a.Revoked = keyHash, time.Time{}
	tx.SQL.PutAgent(a.Agent)
	tx.Trust(doubtAgent, keyHash)
	tx.nodeChanged(a.node, fleet.Event{Kind: "node.joined", Message: "enrolled again, with a new key and join token " + fleet.ShortID(token)})
	return nil
}
