package control

import (
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// doubtOperation marks an operation whose steps may have run since the journal was copied. None of them starts.
const doubtOperation = "operation"

// Suspended reports whether an operation's steps wait to be borne out.
func (s *State) Suspended(op *Operation) bool { return s.Distrusted(doubtOperation, op.ID) }

// Resume lets a suspended operation go on, on a person's word.
func (tx *Tx) Resume(op *Operation) error {
	if !tx.Suspended(op) {
		return nil
	} else if err := tx.CheckConfirmed(op.Nodes...); err != nil {
		return err
	}
	tx.Trust(doubtOperation, op.ID)
	for i := range op.Steps {
		if op.Steps[i].State == fleet.Queued {
			tx.enterGate(pendingStep{op, i})
		}
	}
	return nil
}

// resumeBorneOut trusts the operations that are found just where the journal has them. No later step can have begun.
func (tx *Tx) resumeBorneOut() {
	for id := range tx.marks[doubtOperation] {
		if !slices.ContainsFunc(tx.operations[id].Steps, func(s Step) bool {
			return s.State == fleet.Queued || tx.Doubted(s.Run) || s.State == fleet.Failed
		}) {
			tx.Trust(doubtOperation, id)
		}
	}
}

type operationDoubts struct{}

// Distrust leaves driven operations to their Driver.
func (operationDoubts) Distrust(tx *Tx) {
	for _, op := range tx.operations {
		if !op.Driven {
			tx.Distrust(doubtOperation, op.ID)
		}
	}
	// Every step that waits is now suspended, and must not keep its place from new ones.
	maps.DeleteFunc(tx.queue, func(shape Shape, _ *line) bool { return shape.Step })
	for _, g := range tx.gates {
		g.waiting, g.through = nil, slices.DeleteFunc(g.through, func(s *Step) bool { return s.State == fleet.Queued })
	}
	tx.resumeBorneOut()
}

// Doubts leaves out the operations that are part of other work, which is decided as a whole.
func (operationDoubts) Doubts(s *State) (doubts []fleet.Doubt) {
	for id := range s.marks[doubtOperation] {
		op := s.operations[id]
		if op.Work != op.ID {
			continue
		}
		d := fleet.Doubt{Kind: doubtOperation, ID: id, Name: strings.TrimSuffix(op.Name+" of "+strings.Join(op.Nodes, ", "), " of "), Why: "the runner of its step has not reported"}
		if slices.ContainsFunc(op.Steps, func(s Step) bool { return s.State == fleet.Queued }) {
			d.Why, d.Choices = op.Owner+" asked for it, and it may have been done since", []string{fleet.ChooseRerun, fleet.ChooseAbandon}
		}
		doubts = append(doubts, d)
	}
	return doubts
}

func (operationDoubts) Decide(tx *Tx, _ fleet.User, d fleet.Doubt, choice string) error {
	if choice == fleet.ChooseRerun {
		return tx.Resume(tx.operations[d.ID])
	}
	tx.Abandon(tx.operations[d.ID])
	return nil
}

// Abandon drops the steps of an operation that have not started, and lets the others finish.
func (tx *Tx) Abandon(op *Operation) {
	op.Stopping = true
	for i := range op.Steps {
		if step := &op.Steps[i]; step.State == fleet.Queued {
			step.State = fleet.Cancelled
			tx.leaveGate(step)
		}
	}
	tx.advanceOperation(op)
}
