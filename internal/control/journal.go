package control

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Begin journals an operation, and queues its first stage.
func (tx *Tx) Begin(op *Operation) {
	op.ID, op.State, op.Began = store.NewID(), fleet.Running, tx.Now
	op.Work, op.Attempt = cmp.Or(op.Work, op.ID), max(op.Attempt, 1)
	tx.openOperation(op)
	tx.advanceOperation(op)
}

func (s *State) openOperation(op *Operation) {
	s.operations[op.ID] = op
	for _, name := range op.Nodes {
		n := s.nodes[name]
		n.operations = append(n.operations, op)
		s.refresh(n)
	}
}

// Operation returns an operation that has not ended, or nil.
func (s *State) Operation(id string) *Operation { return s.operations[id] }

// StopOperation drops the steps that have not started, and orders the others to stop.
func (tx *Tx) StopOperation(op *Operation) {
	for _, step := range op.Steps {
		if step.State == fleet.Running {
			tx.Stop(tx.runs[step.Run])
		}
	}
	tx.Abandon(op)
}

// yield fails the steps against a node that have not started, and must not now that a person has marked it down.
func (tx *Tx) yield(n *Node) {
	for _, op := range slices.Clone(n.operations) {
		for i := range op.Steps {
			if step := &op.Steps[i]; step.Yields && step.State == fleet.Queued && slices.Contains(step.Targets, n.Name) {
				step.State = fleet.Failed
				tx.leaveGate(step)
				tx.advanceOperation(op)
			}
		}
	}
}

// advanceOperation must follow any change to an operation.
func (tx *Tx) advanceOperation(op *Operation) {
	due, end := op.next()
	for _, i := range due {
		op.Steps[i].State = fleet.Queued
		tx.enterGate(pendingStep{op, i})
	}
	if end != "" {
		op.State, op.Ended = end, tx.Now
		for i := range op.Steps {
			op.Steps[i].Launch = fleet.Launch{}
		}
		delete(tx.operations, op.ID)
		tx.Trust(doubtOperation, op.ID)
		for _, name := range op.Nodes {
			n := tx.nodes[name]
			n.operations = slices.DeleteFunc(n.operations, func(o *Operation) bool { return o == op })
			tx.refresh(n)
		}
	}
	if tx.journal(op); end != "" {
		tx.kinds[op.Kind].(Operator).OperationEnded(tx, op)
	}
}

func (tx *Tx) journal(op *Operation) {
	tx.SQL.Exec(`INSERT INTO operations (id, journal, ended_at) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET journal = excluded.journal, ended_at = excluded.ended_at`, op.ID, store.JSON(op), op.Ended)
	tx.Publish(OperationTopic(op.ID))
}

// stepEnded takes a step's recorded run into the journal.
func (tx *Tx) stepEnded(run *fleet.Run, o fleet.Outcome) {
	op := tx.operations[run.Operation]
	step := op.stepOf(run)
	exit, _ := o.Evidence.Decisive()
	step.State, step.Result = run.State, exit.Message
	tx.leaveGate(step)
	tx.advanceOperation(op)
}

// A pendingStep is a step that waits for a runner.
type pendingStep struct {
	op    *Operation
	index int
}

func (p pendingStep) step() *Step { return &p.op.Steps[p.index] }

func (p pendingStep) Waiting() int {
	if p.step().State == fleet.Queued {
		return 1
	}
	return 0
}

func (p pendingStep) Demand(*State) place.Demand {
	return place.Demand{Step: true, Request: p.step().Launch.Request}
}

func (p pendingStep) Next(tx *Tx, _ *Node) *fleet.Run {
	step := p.step()
	step.State, step.Run = fleet.Running, store.NewID()
	tx.advanceOperation(p.op)
	return &fleet.Run{
		ID: step.Run, Kind: p.op.Kind, Work: p.op.Work, Attempt: p.op.Attempt + p.index, Request: step.Launch.Request,
		Operation: p.op.ID, Step: step.Name, Targets: step.Targets,
	}
}

// A gate lets a bounded number of steps through to the queue, in order.
type gate struct {
	through []*Step
	waiting []pendingStep
}

func (s *State) gateOf(step *Step) *gate {
	if s.gates[step.Gate] == nil {
		s.gates[step.Gate] = &gate{}
	}
	return s.gates[step.Gate]
}

func (s *State) enterGate(p pendingStep) {
	if s.Suspended(p.op) {
		return
	}
	g := s.gateOf(p.step())
	g.waiting = append(g.waiting, p)
	s.openGate(g)
}

func (s *State) leaveGate(step *Step) {
	g := s.gateOf(step)
	g.through = slices.DeleteFunc(g.through, func(other *Step) bool { return other == step })
	s.openGate(g)
}

func (s *State) openGate(g *gate) {
	for len(g.waiting) > 0 {
		p := g.waiting[0]
		if step := p.step(); p.Waiting() > 0 && step.Limit > 0 && len(g.through) >= step.Limit {
			return
		} else if p.Waiting() > 0 {
			g.through = append(g.through, step)
			s.Enqueue(Shape{Step: true, Request: step.Launch.Request}, p.op.Began.UnixMicro(), p)
		}
		g.waiting = g.waiting[1:]
	}
}

// WhyWaiting says why one of an operation's steps has not started, or "" if none waits.
func (s *State) WhyWaiting(op *Operation, nodes []place.Node) string {
	for i := range op.Steps {
		step := &op.Steps[i]
		switch g := s.gates[step.Gate]; {
		case step.State != fleet.Queued:
		case s.Suspended(op):
			return "its " + step.Name + " step may have run since the restored backup was taken; see: ostler restore status"
		case !slices.Contains(g.through, step):
			return fmt.Sprintf("no more than %d of %s may run at once", step.Limit, step.Gate)
		default:
			return "its " + step.Name + " step needs a runner, and " + place.Explain(pendingStep{op, i}.Demand(s), nodes)
		}
	}
	return ""
}

func (s *State) loadOperations(r store.Reader) error {
	ops, err := store.Select(r, store.JSONColumn[Operation], `SELECT journal FROM operations WHERE ended_at = 0`)
	if err != nil {
		return err
	}
	slices.SortFunc(ops, func(a, b Operation) int { return a.Began.Compare(b.Began) })
	var queued []pendingStep
	for i := range ops {
		op := &ops[i]
		s.openOperation(op)
		for j := range op.Steps {
			if step := &op.Steps[j]; step.State == fleet.Running && !op.Driven {
				s.gateOf(step).through = append(s.gateOf(step).through, step)
			} else if step.State == fleet.Queued {
				queued = append(queued, pendingStep{op, j})
			}
		}
	}
	for _, p := range queued {
		s.enterGate(p)
	}
	runs, err := store.UnsettledRuns(r)
	for i := range runs {
		s.unsettle(&runs[i])
	}
	return err
}
