package vm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// debtPause is the wait before a clean-up that has failed is tried again.
const debtPause = time.Minute

// A Work is an operation under way. Its JSON is a stored format.
type Work struct {
	ID   string `json:"id"` // in the journal
	Name string `json:"name"`
	// Plan is what is left to do. Its first step is in hand.
	Plan []Step `json:"plan"`
	Goal State  `json:"goal,omitempty"` // empty for whatever the power state says
	// Resumes is set if it is finished under recovery: settle too, since to give it up could lose something.
	Resumes bool `json:"resumes,omitempty"`

	Before   Copy             `json:"before"`
	Was      State            `json:"was"`
	WasPower fleet.PowerState `json:"was_power"`
	WasKept  *Copy            `json:"was_kept,omitempty"`
	After    Copy             `json:"after"`

	// Committed is set once After is the VM. Ventured is set once a guest may have run there, and Final once one has.
	Committed bool `json:"committed,omitempty"`
	Ventured  bool `json:"ventured,omitempty"`
	Final     bool `json:"final,omitempty"`
	// Performed is set once a live migration may have paused its source.
	Performed bool `json:"performed,omitempty"`

	Sum   string      `json:"sum,omitempty"` // of the disk that it has exported
	Baton fleet.Baton `json:"baton,omitzero"`
	Image *Image      `json:"image,omitempty"` // that it is to make
	On    string      `json:"on,omitempty"`    // the only node that it may boot on
	Tried []string    `json:"tried,omitempty"` // the nodes on which it has failed to boot
	Began time.Time   `json:"began"`           // this attempt at it

	Mishap *Mishap `json:"mishap,omitempty"`
	// Recoveries describe those so far. Each becomes an event when its result is known.
	Recoveries []string `json:"recoveries,omitempty"`
	// Decided is set once the plan is what a roll-back or the table has left to do. Failure says why, if the request was lost.
	Decided bool   `json:"decided,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Label is that of its last attempt to boot, if that failed. Nothing else is classified.
	Label fleet.Label `json:"label,omitzero"`
	// Result says what it has made and removed, if the VM does not show that.
	Result string `json:"result,omitempty"`
	// Cancelled is set once a person has asked for it to be rolled back.
	Cancelled bool `json:"cancelled,omitempty"`
	// Parked names the node that it has been waiting for since the grace period ended.
	Parked string `json:"parked,omitempty"`
}

// A Step is a call that is yet to be made.
type Step struct {
	Verb fleet.Verb `json:"verb"`
	Task string     `json:"task"` // the task_state meanwhile
	Node string     `json:"node"`
	// Old has it act on the guest as it was before the operation.
	Old   bool       `json:"old,omitempty"`
	Disk  fleet.Disk `json:"disk,omitzero"`
	From  string     `json:"from,omitempty"`
	Force bool       `json:"force,omitempty"`

	// When it succeeds, the operation may Commit, and the VM may come to be in another state.
	Commit bool  `json:"commit,omitempty"`
	Then   State `json:"then,omitempty"`
}

func (s Step) name() string {
	if s.Disk.Volume != "" {
		return fmt.Sprintf("%s %s", s.Verb, s.Disk.Target)
	}
	return string(s.Verb)
}

// trailing reports whether the operation has done its work without the step.
func (s Step) trailing() bool { return s.Verb == fleet.Tidy || s.Verb == fleet.MigrateConfirm }

// task returns the VM's task_state. An operation that waits for an absent host has none: it is owed, and not in hand.
func (v *VM) task() string {
	if w := v.Work; w != nil && w.Parked == "" && len(w.Plan) > 0 {
		return w.Plan[0].Task
	}
	return ""
}

// nodes returns those that the operation may have touched, the destination first.
func (w *Work) nodes() (nodes []string) {
	all := []string{w.After.Node, w.Before.Node}
	if w.WasKept != nil {
		all = append(all, w.WasKept.Node)
	}
	for _, step := range w.Plan {
		all = append(all, step.Node)
	}
	for _, node := range all {
		if node != "" && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// call returns the call for a step. What a clean-up keeps is whatever the record has on that node by then.
func (v *VM) call(step Step) fleet.Call {
	w := v.Work
	call := fleet.Call{Verb: step.Verb, Guest: w.After.Guest, Disk: step.Disk, From: step.From, Force: step.Force}
	if step.Old {
		call.Guest = w.Before.Guest
	}
	switch step.Verb {
	case fleet.Import:
		call.Sum = cmp.Or(w.Sum, v.Shelf)
	case fleet.Tidy:
		if call.KeepDomain = step.Node == v.Node; call.KeepDomain {
			call.Guest, call.Keep = v.Guest, v.Guest.Disks()
		}
		if v.Kept != nil && v.Kept.Node == step.Node {
			call.Keep = append(call.Keep, v.Kept.Guest.Disks()...)
		}
	case fleet.MigrateBegin, fleet.MigratePrepare, fleet.MigratePerform, fleet.MigrateFinish, fleet.MigrateConfirm:
		call.Baton, call.Paused = w.Baton, w.WasPower == fleet.PowerPaused
	}
	return call
}

// venture notes that a step is about to be asked for.
func (v *VM) venture(step Step) {
	w := v.Work
	w.Ventured = w.Ventured || step.Verb == fleet.MigrateFinish || step.Verb == fleet.Start && w.Committed
	w.Performed = w.Performed || step.Verb == fleet.MigratePerform
}

// succeed takes the step in hand as done.
func (v *VM) succeed(reply fleet.Reply) {
	w := v.Work
	step := w.Plan[0]
	w.Plan = w.Plan[1:]
	if step.Verb == fleet.Export && step.Disk.Volume == "" {
		w.Sum = reply.Sum
	}
	if w.Baton = reply.Baton; step.Commit {
		v.commit()
	}
	switch step.Verb {
	case fleet.Tidy:
		v.forgetDebt(step.Node)
	case fleet.Start, fleet.MigrateFinish, fleet.Undefine:
		w.Final = w.Committed && !w.Decided
	}
	v.State = cmp.Or(step.Then, v.State)
}

// commit makes the new copy the VM.
func (v *VM) commit() {
	w := v.Work
	w.Committed, v.Copy, v.Kept = true, w.After, nil
	switch w.Name {
	case opResize:
		v.Kept = new(w.Before)
	case opShelve:
		v.Shelf = w.Sum
	}
}

// skip goes past the step in hand, which the operation can do without. A clean-up is then owed.
func (v *VM) skip(why string, notBefore time.Time) {
	step := v.Work.Plan[0]
	if v.Work.Plan = v.Work.Plan[1:]; step.Verb == fleet.Tidy {
		v.owe(Debt{Node: step.Node, Force: step.Force, Why: why, NotBefore: notBefore})
	}
}

// fail takes the step in hand as failed. Unless it was a clean-up, nothing is decided until the hosts have been looked at.
func (v *VM) fail(why string, now time.Time) {
	if step := v.Work.Plan[0]; step.Verb == fleet.Tidy {
		v.skip(why, now.Add(debtPause))
	} else {
		v.interrupt(fmt.Sprintf("%s failed on %s: %s", step.name(), step.Node, why), true)
	}
}

// finish ends an operation whose plan is done. power is that of the VM's domain.
func (v *VM) finish(power fleet.PowerState) {
	w := v.Work
	state := cmp.Or(w.Goal, stateOf(power))
	if w.Failure != "" && power != fleet.PowerNone && slices.Contains(standing, state) {
		state = stateOf(power) // a roll-back cannot bring back a guest's memory
	}
	v.Work = nil
	v.enter(state)
	if v.Node != "" || v.State == Deleted {
		v.Shelf = ""
	}
	if v.State != SoftDeleted {
		v.Reclaim = time.Time{}
	}
	if v.State != Resized && v.Kept != nil {
		v.owe(Debt{Node: v.Kept.Node, Why: "its resize can no longer be reverted"})
		v.Kept = nil
	}
	for _, recovery := range w.Recoveries {
		v.tell("vm.recovered", v.Node, "%s; result: vm_state %s", recovery, v.State)
	}
	switch {
	case w.Failure != "":
		v.Fault = w.Name + ": " + w.Failure
		v.tellFailure(w.Label, "vm.failed", v.Node, "%s. The VM is %s", v.Fault, v.State)
	case w.Name == opCleanUp && len(v.Debts) > 0:
	default:
		v.tell("vm.succeeded", v.Node, "%s is done, and the VM is %s", w.Name, v.State)
	}
}
