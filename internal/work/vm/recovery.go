package vm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// maxRecoveries is how often one operation is resumed. Beyond that it may be the cause of the crashes, and the table settles it.
const maxRecoveries = 5

// What a recovery can make of an operation.
const (
	recoveryResumed    = "resumed"
	recoveryRestarted  = "restarted"
	recoveryRolledBack = "rolled_back"
	recoverySettled    = "settled"
	recoveryOwed       = "owed"
)

// RecoveryActions returns the words under which recoveries are counted.
func RecoveryActions() []string {
	return []string{recoveryResumed, recoveryRestarted, recoveryRolledBack, recoverySettled, recoveryOwed}
}

// A Mishap is a crash or a failed step, of which nothing has been made yet.
type Mishap struct {
	Cause  string `json:"cause"`
	Failed bool   `json:"failed,omitempty"` // a step did, rather than its owner
	// Unfenced are the nodes on which something may still be in flight, and Absent those that must be done without.
	Unfenced []string `json:"unfenced,omitempty"`
	Absent   []string `json:"absent,omitempty"`
}

// A Look returns the VM's domain on a node. Its power is PowerUnknown if the node does not answer.
type Look func(node string) fleet.Domain

// interrupt begins a recovery, or begins one again that has itself been interrupted.
func (v *VM) interrupt(cause string, failed bool) {
	w := v.Work
	if w.Mishap == nil {
		w.Mishap = &Mishap{Cause: cause, Failed: failed}
	} else if !strings.Contains(w.Mishap.Cause, cause) {
		w.Mishap.Cause += ", and then " + cause
	}
	w.Mishap.Unfenced, w.Mishap.Absent = w.nodes(), nil
}

func (w *Work) migrating() bool { return strings.HasPrefix(string(w.Plan[0].Verb), "migrate-") }

// exports reports whether a disk has yet to be sent to the server.
func (w *Work) exports() bool {
	return slices.ContainsFunc(w.Plan, func(s Step) bool { return s.Verb == fleet.Export })
}

// cancel has the operation fenced and rolled back, as if its step had failed. It reports false if it is too late for that.
func (v *VM) cancel(by string) bool {
	w := v.Work
	if w.Final || w.Decided || w.trailing() {
		return false
	}
	v.interrupt(by+" cancelled it", true)
	w.Cancelled, w.Mishap.Failed = true, true
	return true
}

func (w *Work) trailing() bool {
	return !slices.ContainsFunc(w.Plan, func(s Step) bool { return !s.trailing() })
}

// dispensable reports whether the operation can be ended without a node. It cannot if the guest may be running there, for silence is not absence.
func (v *VM) dispensable(node string, look Look) bool {
	w := v.Work
	switch {
	case w.trailing(), w.Name == opDelete && !w.Decided && !w.exports():
		return true
	case w.migrating() && node == w.Before.Node:
		return look(w.After.Node).Power.Active() && w.Ventured
	}
	return node != v.Node && (node != w.After.Node || !w.Ventured || w.Decided)
}

// doWithout deals with a node that has been silent for the whole grace period. It reports false if the operation must wait for it.
func (v *VM) doWithout(node, why string, look Look) bool {
	w := v.Work
	switch {
	case w.Mishap == nil && w.Plan[0].trailing():
		v.skip(why, time.Time{})
	case !v.dispensable(node, look):
		return false
	case w.Mishap == nil:
		v.interrupt(node+" is absent: "+why, false)
	default:
		w.Mishap.Unfenced, w.Mishap.Absent = w.Mishap.Unfenced[1:], append(w.Mishap.Absent, node)
	}
	return true
}

// recover decides what follows a mishap, once nothing is in flight. It reports whether a boot should be tried on another node,
// and says in a word what it has made of a crash. A failed step is no crash, and has no word.
func (v *VM) recover(look Look, settle bool) (elsewhere bool, word string) {
	w := v.Work
	m, step, state := w.Mishap, w.Plan[0], v.State
	w.Mishap = nil
	var actions []string
	if w.migrating() && v.arrived(look, m.Failed) {
		m.Failed, actions = false, append(actions, "found it on "+v.Node)
	}
	power := powerOf(look(cmp.Or(v.Node, w.After.Node, w.Before.Node)))
	stranded := slices.ContainsFunc(w.Plan, func(s Step) bool { return !s.trailing() && slices.Contains(m.Absent, s.Node) })

	var action string
	switch {
	case stranded && w.Name == opDelete:
		v.commit()
		w.Plan = slices.DeleteFunc(w.Plan, func(s Step) bool { return !s.trailing() })
		word, action = recoveryOwed, "left the rest owed"
	case m.Failed && step.Verb == fleet.Start && look(step.Node).Power == fleet.PowerRunning, m.Failed && w.Final:
		v.succeed(fleet.Reply{})
		action = "went on without that step"
	case m.Failed && w.Decided:
		w.Plan = slices.DeleteFunc(w.Plan, func(s Step) bool { return !s.trailing() })
		w.Goal, w.Failure = safeState("", state, power), strings.TrimPrefix(w.Failure+"; and then "+m.Cause, "; and then ")
		action = "gave up"
	case m.Failed || stranded:
		elsewhere, word, action = w.Name == opBoot && !w.Cancelled, recoveryRolledBack, "rolled back"
		v.rollBack(m.Cause, look)
	case w.Decided, w.Resumes:
		word, action = recoveryResumed, "resumed at "+step.name()
	case settle || len(w.Recoveries) >= maxRecoveries:
		word, action = recoverySettled, v.settle(step.Task, power, m.Cause, look)
	case w.migrating():
		p := v.replan()
		p.revive(look)
		p.migrateLive()
		w.Ventured, word, action = false, recoveryRestarted, "began the migration again"
	default:
		word, action = recoveryResumed, "resumed at "+w.Plan[0].name()
	}
	if m.Failed {
		return elsewhere, ""
	}
	fenced := slices.DeleteFunc(w.nodes(), func(node string) bool { return slices.Contains(m.Absent, node) })
	if len(fenced) > 0 {
		actions = slices.Insert(actions, 0, "fenced "+strings.Join(fenced, " and "))
	}
	w.Recoveries = append(w.Recoveries, fmt.Sprintf("%s was interrupted, since %s; task_state %s, vm_state %s, power_state %s; actions: %s",
		w.Name, m.Cause, step.Task, state, power, strings.Join(append(actions, action), ", ")))
	return elsewhere, word
}

// arrived finds out whether a live migration has got as far as the destination, and if so plans what is left.
// A domain that is there but off has run and stopped, unless the migration is known to have failed.
func (v *VM) arrived(look Look, failed bool) bool {
	w := v.Work
	there, source := look(w.After.Node).Power, look(w.Before.Node).Power
	exists := there != fleet.PowerNone && there != fleet.PowerUnknown
	moved := w.Ventured && (there.Active() || exists && !failed && source != fleet.PowerRunning)
	if !w.Committed && !moved {
		return false
	}
	v.commit()
	w.Final = true
	v.replan().afterMigration()
	return true
}

// replan drops what is left of the plan. The steps that replace it keep its task state.
func (v *VM) replan() *planner {
	p := &planner{Work: v.Work, task: v.Work.Plan[0].Task}
	p.Plan = nil
	return p
}

// revive lets a guest run on that a migration has left paused. Even one that is to stay so must run
// for a moment, since only then does QEMU take its disks back.
func (p *planner) revive(look Look) bool {
	if !p.Performed || p.Committed || look(p.Before.Node).Power != fleet.PowerPaused {
		return false
	}
	if p.old(fleet.Unpause); p.WasPower == fleet.PowerPaused {
		p.old(fleet.Pause)
	}
	return true
}

// rollBack plans the way back to how the VM was. All that it had is still there, since only the last steps remove anything.
func (v *VM) rollBack(why string, look Look) {
	w := v.Work
	p := v.replan()
	v.Copy, v.Kept, v.State = w.Before, w.WasKept, w.Was
	w.Committed, w.Decided, w.Failure, w.Goal = false, true, why, w.Was
	if w.Name == opBoot {
		w.Goal = Error
		v.vacate()
	}
	if power := look(v.Node).Power; v.Node != "" && !p.revive(look) && power != fleet.PowerSuspended {
		switch w.Name {
		case opDetach:
			p.each(fleet.Attach, v.Guest.Volumes)
		case opAttach:
			p.each(fleet.Detach, w.After.Guest.Volumes[len(v.Guest.Volumes):])
		}
		if !v.Guest.Adopted && (power != fleet.PowerNone || w.WasPower != fleet.PowerNone) {
			p.old(fleet.Define)
		}
		if w.WasPower.Active() && !power.Active() {
			p.old(fleet.Start)
		}
	}
	for i := range w.Plan {
		w.Plan[i].Old = true
	}
	p.tidy(false)
}

// settle gives the operation up, and plans the clean-up that goes with the table's verdict. It returns what it has done.
func (v *VM) settle(task string, power fleet.PowerState, cause string, look Look) string {
	w := v.Work
	verdict, source := Settle(task, v.State, power), "the table"
	if !verdict.Listed {
		source = "the safe state, as the table has no row"
	}
	action := fmt.Sprintf("settled as %s by %s", verdict.State, source)
	if verdict.Cleanup != "" {
		action += " (" + verdict.Cleanup + ")"
	}
	// With the domain gone, the rest of the plan is that clean-up.
	if verdict.State == w.Goal && (w.Name == opDelete || w.Name == opShelve) {
		w.Decided = true
		return action
	}
	if v.Node == "" && w.After.Node != "" && power != fleet.PowerNone {
		v.commit() // its domain is defined only when its disks are whole
	}
	running := power == fleet.PowerRunning || power == PowerRescued
	if done := w.trailing() || w.Final || w.Committed && running || len(w.Plan) == 1 && verdict.State == w.Goal && w.Goal != w.Was; !done {
		w.Failure = "it was given up, since " + cause + " and the site has recovery: settle"
	}
	p := v.replan()
	if w.Decided, w.Goal = true, verdict.State; p.revive(look) {
		w.Goal, action = w.Was, action+", and undid the migration's pause"
	}
	if w.Goal != Rescued {
		v.Guest.Rescue = nil
	}
	if w.Goal != Resized {
		v.Kept = nil
	}
	switch {
	case w.Name == opBoot && power == fleet.PowerNone:
		v.vacate()
	case v.Node != "" && !v.Guest.Adopted && power != fleet.PowerNone && power != fleet.PowerSuspended:
		// The definition may be ahead of the record.
		w.After.Guest = v.Guest
		p.add(fleet.Define).Node = v.Node
	}
	p.tidy(w.Name == opMigrateLive && w.Committed)
	return action
}

// bootAgain turns the roll-back of a boot into an attempt on another node. The first is cleaned up when it can be.
func (v *VM) bootAgain(next Copy, why string, now time.Time) {
	w := v.Work
	v.owe(Debt{Node: w.After.Node, Why: "the VM did not boot there"})
	v.tellFailure(w.Label, "vm.retrying", next.Node, "it is tried on %s, since %s", next.Node, why)
	v.Copy, w.Label = w.Before, fleet.Label{}
	w.After, w.Goal, w.Began, w.Decided, w.Ventured, w.Failure = next, Active, now, false, false, ""
	v.replan().boot()
}
