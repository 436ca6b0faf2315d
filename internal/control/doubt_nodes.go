package control

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// The kinds of doubt about nodes.
const (
	doubtNode    = "node"    // its agent has not reported
	doubtMachine = "machine" // it has no agent, so only a person knows who is using it
	doubtAgent   = "agent"   // it has one of the site's certificates, and is not in the records
)

// Unconfirmed reports whether a node with no agent may have leases or holds that the records lack.
func (s *State) Unconfirmed(node string) bool { return s.Distrusted(doubtMachine, node) }

// CheckConfirmed refuses if any of the nodes is unconfirmed.
func (s *State) CheckConfirmed(nodes ...string) error {
	if i := slices.IndexFunc(nodes, s.Unconfirmed); i >= 0 {
		return fleet.Refuse(fleet.Conflict, "since the restore, nobody has confirmed the leases and holds of node %s", nodes[i]).
			Try("have an admin check who is using it, and run: ostler restore confirm %s", nodes[i])
	}
	return nil
}

// Unheard reports whether restore mode waits for some agent, which may have any work that the records lack.
func (s *State) Unheard() bool {
	return s.Restoring() && (len(s.marks[doubtAgent]) > 0 || s.anyNode((*Node).unheard))
}

// unheard starts afresh with each server, since what a report tells of unknown runs is only in memory.
func (n *Node) unheard() bool { return n.agent != nil && !n.agent.heard }

// NoteStranger lists, in restore mode, an agent that was refused for being unknown. It may have enrolled after the backup.
func (tx *Tx) NoteStranger(keyHash, address string) {
	for _, a := range tx.agents {
		if a.KeyHash == keyHash {
			return
		}
	}
	if tx.Restoring() {
		tx.mark(store.Mark{Kind: doubtAgent, ID: keyHash, Note: address})
	}
}

type nodeDoubts struct{}

func (nodeDoubts) Distrust(tx *Tx) {
	for n := range tx.Nodes() {
		if n.speaker() == nil {
			tx.Distrust(doubtMachine, n.Name)
		} else if n.agent != nil {
			n.agent.heard = n.Reachable()
		}
	}
}

func (nodeDoubts) Doubts(s *State) (doubts []fleet.Doubt) {
	for n := range s.Nodes() {
		d := fleet.Doubt{ID: n.Name, Name: n.Name, Node: n.Name}
		if s.Unconfirmed(n.Name) {
			d.Kind, d.Why, d.Choices = doubtMachine, "it has no agent to tell who is using it; the records have "+n.claimants(), []string{fleet.ChooseConfirm}
			doubts = append(doubts, d)
		}
		if n.unheard() && (s.Restoring() || s.doubtsRunsOn(n)) {
			d.Kind, d.Choices = doubtNode, nil
			d.Why = fmt.Sprintf("its agent has not reported (open runs: %d); if it is gone for good, run: ostler node remove %s --force", len(n.runs), n.Name)
			doubts = append(doubts, d)
		}
	}
	for key, address := range s.marks[doubtAgent] {
		doubts = append(doubts, fleet.Doubt{Kind: doubtAgent, ID: key, Name: address, Choices: []string{fleet.ChooseAbandon},
			Why: "it was removed, or enrolled after the backup; to bring it back with its work, start it with --join and a new join token"})
	}
	return doubts
}

func (n *Node) claimants() string {
	said := []string{"no lease"}
	if t := n.tenant; t != nil {
		if said[0] = fmt.Sprintf("lease %s of %s", fleet.ShortID(t.Lease), t.Owner); !t.Expires.IsZero() {
			said[0] += " until " + t.Expires.UTC().Format(time.RFC3339)
		}
	}
	for _, h := range n.Holds {
		said = append(said, fmt.Sprintf("a hold by %s (%s)", h.By, h.Reason))
	}
	if len(n.Holds) == 0 {
		said = append(said, "no hold")
	}
	return strings.Join(said, " and ")
}

func (nodeDoubts) Decide(tx *Tx, _ fleet.User, d fleet.Doubt, _ string) error {
	for _, stray := range tx.UnknownRuns() {
		if d.Kind == doubtMachine && stray.Origin != nil && slices.Contains(stray.Origin.Targets, d.ID) {
			return fleet.Refuse(fleet.Conflict, "a %s step that the records lack is running against node %s", stray.Origin.Step, d.ID).
				Try("wait for it to end, or stop it with: ostler restore delete %s", fleet.ShortID(stray.Run))
		}
	}
	tx.Trust(d.Kind, d.ID)
	return nil
}
