package control

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Record takes an agent's word on how its runs ended, and acknowledges each.
// An agent speaks only for the runs that it was given.
func (tx *Tx) Record(agent string, outcomes []fleet.Outcome) error {
	a, err := tx.Agent(agent)
	if err != nil {
		return err
	}
	for _, o := range outcomes {
		if o.Recalled {
			tx.takeBack(a.node, o.Run)
			tx.withdraw(a, o.Run)
			tx.Acknowledge(a, o.Run)
			continue
		} else if err := tx.recognise(a.node, o.Run); err != nil {
			return err
		}
		o = o.JudgeFiles()
		run := tx.openOn(a.node, o.Run)
		if run != nil {
			tx.noteStreak(a.node, run, o)
			run.Reported, run.Unsettled = true, len(run.Targets) > 0 && outlived(o)
			tx.locate(run, o.Pod, o.Member)
			tx.end(run, o)
		} else if run, err = tx.recordStray(a, o); err != nil {
			return err
		}
		tx.withdraw(a, o.Run)
		orders := tx.ordersFor(a)
		orders.Ack = append(orders.Ack, ackOf(run, o))
	}
	return nil
}

// ackOf says what becomes of a run's scratch folder. run is nil if the server does not know it.
func ackOf(run *fleet.Run, o fleet.Outcome) link.Ack {
	switch {
	case run == nil, o.Kept.Incomplete(), run.State == fleet.Failed && run.Label.Action != fleet.Delete:
		return link.Ack{Run: o.Run, Action: fleet.Retain}
	default:
		return link.Ack{Run: o.Run, Action: fleet.Delete, Leftovers: run.State != fleet.Failed && o.Kept.HasLeftovers()}
	}
}

// Acknowledge lets an agent forget something that it has reported, and that leaves nothing behind.
func (tx *Tx) Acknowledge(a *Agent, id string) {
	orders := tx.ordersFor(a)
	orders.Ack = append(orders.Ack, link.Ack{Run: id})
}

// recordStray deals with the outcome of a run that the agent does not have
// open. It returns the run if it was the agent's.
func (tx *Tx) recordStray(a *Agent, o fleet.Outcome) (*fleet.Run, error) {
	n := a.node
	what := ""
	if stray := n.strays[o.Run]; stray != nil {
		if stray.Origin != nil {
			what = "; it was " + stray.name()
		}
		n.dropStray(o.Run)
		tx.refresh(n)
		tx.fleetChanged(n) // work may have been waiting for it to be decided
	}
	run, known, err := store.Run(tx.SQL, o.Run)
	if err != nil {
		return nil, err
	}
	event := fleet.Event{Run: o.Run, Node: n.Name}
	switch {
	case !known:
		event.Kind, event.Message = "run.unknown", "a run that the server does not know "+describe(o)+what
	case run.Agent != a.ID:
		event.Kind, event.Message = "run.misreported", fmt.Sprintf("ignored a result for a run that belongs to node %s", run.Node)
	case run.Reported:
		return &run, nil // the acknowledgement was lost
	default:
		run.Reported, run.OutputSize, run.Archive = true, o.OutputSize, o.ArchiveSum
		run.Kept = o.Kept
		tx.SQL.UpdateRun(&run)
		if run.Unsettled && (run.Instance != nil || !outlived(o)) {
			tx.settle(&run, "", "has ended")
		}
		tx.Emit(run.Event("run.late", fmt.Sprintf("%s %s, after it had been given up", run.Name(), describe(o))))
		return &run, nil
	}
	tx.Emit(event)
	return nil, nil
}

// outlived reports whether a run's processes outlasted SIGKILL.
func outlived(o fleet.Outcome) bool {
	return o.Internal == fleet.StuckTerminating || o.Internal == fleet.ActiveDeadline
}

func describe(o fleet.Outcome) string {
	switch c, exited := o.Evidence.Decisive(); {
	case o.State() == fleet.Cancelled:
		return "was stopped"
	case o.State() == fleet.Failed && exited:
		return fmt.Sprintf("failed with exit code %d", c.ExitCode)
	}
	return string(o.State())
}

// giveUp ends a run whose node will not say how it ended.
func (tx *Tx) giveUp(run *fleet.Run, why fleet.Internal, message string) {
	o := fleet.Outcome{Ended: tx.Now, Internal: why, Evidence: fleet.Evidence{Message: message}}
	run.Unsettled = (len(run.Targets) > 0 || run.Instance != nil) && why != fleet.PodMissing // only then are its processes known to be dead
	if tx.Doubted(run.ID) {
		o.Internal, o.Evidence.Message = fleet.OutcomeLost, "The run was open in the records that were restored, and may have finished since. "+message
	}
	if run.Behind != "" {
		o.Returned, o.Evidence.Message = fleet.Ahead, "The run was waiting for a slot, and may not have started. "+o.Evidence.Message
	}
	if run.Stopping {
		// Nobody wanted its result, so it is no failure.
		o = fleet.Outcome{Ended: tx.Now, Stopped: true}
	}
	tx.end(run, o)
}

// end is the one path by which a run of any kind ends.
func (tx *Tx) end(run *fleet.Run, o fleet.Outcome) {
	tx.vacate(run)
	tx.Trust(doubtRun, run.ID)
	tx.conclude(run, o)
	if run.Label.Blame == fleet.BlameNode && tx.Machine(run) == nil { // a pod that has no node has none to blame
		run.Label.Blame, run.BlamedBy = fleet.BlameUnknown, ""
	}
	if run.Unsettled {
		tx.unsettle(run)
	}
	if run.Operation != "" {
		targets, verdicts := tx.weighStep(run, o)
		tx.record(run, o, targets...)
		tx.accuse(run, verdicts)
		tx.stepEnded(run, o)
		return
	}
	fault, verdict := tx.weighDevices(run, tx.weigh(run))
	tx.withdrawStuck(run, o)
	tx.record(run, o)
	tx.tasker(run).Ended(tx, run)
	switch {
	case verdict != nil:
		tx.convict(tx.nodes[run.Node], *verdict)
	case fault != nil:
		tx.BlameNode(fault.Runs)
	case run.State == fleet.Failed:
		tx.reportStreak(tx.Machine(run))
	}
}

// record writes an ended run. targets are the nodes of which a step is evidence.
func (tx *Tx) record(run *fleet.Run, o fleet.Outcome, targets ...string) {
	tx.SQL.UpdateRun(run)
	switch run.State {
	case fleet.Failed:
		which := fmt.Sprintf("%s, attempt %d", run.Name(), run.Attempt)
		if run.Step != "" {
			which = strings.TrimSuffix(run.Step+" of "+strings.Join(run.Targets, ", "), " of ")
		}
		tx.ordersFor(tx.agents[run.Agent]).Check = len(tx.site.Agent.Health.Command) > 0
		if tx.SQL.AddEvidence(run.ID, o.Evidence); run.Returned == fleet.Ahead {
			return // the run that had the slot tells of the failure, and dozens may have been behind it
		}
		event := run.Event("run.failed", which+": "+strings.TrimRight(run.Message, ": \n"))
		event.Category, event.Subcategory = run.Label.Category, run.Label.Subcategory
		tx.Emit(event)
		tx.countFailure(run, o, targets)
	case fleet.Preempted:
		tx.Emit(run.Event("run.preempted", fmt.Sprintf("%s, attempt %d: %s", run.Name(), run.Attempt, run.Message)).Labelled(run.Label))
		tx.countFailure(run, o, nil)
	}
}

// conclude fills in what an outcome says of its run.
func (tx *Tx) conclude(run *fleet.Run, o fleet.Outcome) {
	run.State, run.Started, run.Ended, run.OutputSize = o.State(), o.Started, o.Ended, o.OutputSize
	run.Archive, run.Kept, run.Last, run.Returned = o.ArchiveSum, o.Kept, o.Status, o.Returned
	run.Disrupted = o.Disrupted
	if c, exited := o.Evidence.Decisive(); exited {
		run.ExitCode, run.Signal, run.Reason = &c.ExitCode, c.Signal, cmp.Or(o.Evidence.Reason, c.Reason)
	}
	if run.Yielding() && run.State == fleet.Cancelled {
		run.State = fleet.Preempted
		return
	}
	if run.Label, run.Message = (fleet.Label{}), ""; run.State != fleet.Failed { // it may have ended by itself before the notice came
		return
	}
	run.Message = o.Evidence.PlainMessage()
	if run.Pod != "" {
		run.Message = o.Evidence.ErrorMessage()
	}
	if o.Internal != "" {
		run.Label = o.Internal.Label()
	} else {
		run.Label = tx.classify(o.Evidence)
	}
	if run.Label.Blame != fleet.BlameUnknown {
		run.BlamedBy = fleet.ByRule
	}
	if o.Kept.Incomplete() { // The folder has the only copy of something that was asked for.
		run.Label.Action = fleet.Retain
	}
	if run.Label.Action == fleet.Retain {
		run.Scratch = o.Scratch
	} else if o.Kept.HasLeftovers() { // They go with the folder.
		kept := *o.Kept
		kept.Leftovers = nil
		run.Kept = &kept
	}
}
