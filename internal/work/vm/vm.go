// Package vm is the kind of work that is a virtual machine, with its images and volumes.
//
// An operation is a plan of calls, each safe to repeat, and the VM's record says
// how far it has come. Two rules make recovery simple. A guest is only ever
// started from the record as committed, so the record names the one copy that
// matters. And nothing is removed until the end, by calls that are worked out
// from the record, so any earlier point can be gone back to.
//
// The methods of VM read no clock and do no I/O. The book ties them to the writer.
package vm

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Kind is the name of this kind of work.
const Kind = "vm"

// A State is a vm_state: what a VM is when no operation has it.
type State string

// The states of a VM.
const (
	Building    State = "building"
	Active      State = "active"
	Stopped     State = "stopped"
	Paused      State = "paused"
	Suspended   State = "suspended"
	Rescued     State = "rescued"
	Resized     State = "resized" // until that is confirmed or reverted
	Shelved     State = "shelved"
	SoftDeleted State = "soft_deleted"
	Deleted     State = "deleted"
	Error       State = "error"
)

// A VM is a virtual machine's record. Its JSON is a stored format.
type VM struct {
	Copy
	State   State            `json:"state"`
	Power   fleet.PowerState `json:"power"`
	Fault   string           `json:"fault,omitempty"` // what last went wrong, until the next operation
	Created time.Time        `json:"created"`

	Work *Work `json:"work,omitempty"`
	// Kept is the copy that a resize can be reverted to.
	Kept *Copy `json:"kept,omitempty"`
	// Shelf is the checksum of a shelved VM's disk, which the server has.
	Shelf   string    `json:"shelf,omitempty"`
	Reclaim time.Time `json:"reclaim,omitzero"` // of a soft-deleted VM
	Debts   []Debt    `json:"debts,omitempty"`

	// RanIn is the boot of its node in which it was last seen running, unless it has been seen otherwise since.
	RanIn    string `json:"ran_in,omitempty"`
	Attempts int    `json:"attempts,omitempty"` // to boot it
	// Revivals counts the attempts to start it again since its node went down under it.
	Revivals int `json:"revivals,omitempty"`
	// Lost is set once its node has been removed, until some hypervisor shows its domain.
	Lost bool `json:"lost,omitempty"`
	// Unverified is set from a restore until a hypervisor has shown how the VM really is.
	Unverified bool `json:"unverified,omitempty"`

	news []fleet.Event // that have yet to be written
}

// A Copy is a guest on a node, or on none.
type Copy struct {
	Node   string        `json:"node,omitempty"`
	Guest  fleet.Guest   `json:"guest"`
	Flavor *fleet.Flavor `json:"flavor,omitempty"` // as it was when it was asked for
}

// A Debt is clean-up that is owed to a node. Until it is paid, what it is about keeps its room and its address.
type Debt struct {
	Node  string          `json:"node"`
	Size  fleet.Resources `json:"size,omitzero"`
	NIC   *fleet.NIC      `json:"nic,omitempty"`
	Force bool            `json:"force,omitempty"` // a domain there is to go even if it is running
	Why   string          `json:"why"`
	// NotBefore is set when the node answers, and the clean-up has failed.
	NotBefore time.Time `json:"not_before,omitzero"`
}

// copies returns every copy that the VM has, or is making.
func (v *VM) copies() []Copy {
	all := []Copy{v.Copy}
	if v.Kept != nil {
		all = append(all, *v.Kept)
	}
	if w := v.Work; w != nil {
		all = append(all, w.Before, w.After)
		if w.WasKept != nil {
			all = append(all, *w.WasKept)
		}
	}
	return all
}

// claims returns what the VM takes of each node. Usage is never counted, but always worked out from this.
func (v *VM) claims() map[string]fleet.Resources {
	claims := make(map[string]fleet.Resources)
	claim := func(node string, size fleet.Resources) {
		if has := claims[node]; node != "" {
			claims[node] = fleet.Resources{CPU: max(has.CPU, size.CPU), Memory: max(has.Memory, size.Memory)}
		}
	}
	for _, c := range v.copies() {
		claim(c.Node, c.Guest.Size)
	}
	for _, d := range v.Debts {
		claim(d.Node, d.Size)
	}
	return claims
}

// enter puts the VM in a state. One that has a rescue disk boots from that, whatever its power state, so it is rescued.
func (v *VM) enter(state State) {
	if v.State = state; v.Guest.Rescue != nil && state != Error && state != Deleted {
		v.State = Rescued
	}
}

func (v *VM) hasVolume(id string) bool {
	return slices.ContainsFunc(v.copies(), func(c Copy) bool {
		return slices.ContainsFunc(c.Guest.Volumes, func(d fleet.Disk) bool { return d.Volume == id })
	})
}

// gone reports whether nothing is left of the VM.
func (v *VM) gone() bool { return v.State == Deleted && v.Work == nil && len(v.Debts) == 0 }

// vacate takes a VM that is on no node off its address and its volumes too.
func (v *VM) vacate() { v.Node, v.Guest.NIC, v.Guest.Volumes, v.Kept = "", nil, nil, nil }

// owe records clean-up for a node.
func (v *VM) owe(d Debt) {
	for _, c := range v.copies() {
		if c.Node == d.Node && d.Node != v.Node {
			d.Size, d.NIC = c.Guest.Size, c.Guest.NIC
		}
	}
	if i := slices.IndexFunc(v.Debts, func(old Debt) bool { return old.Node == d.Node }); i >= 0 {
		old := &v.Debts[i]
		old.Force, old.Why, old.NotBefore = old.Force || d.Force, d.Why, d.NotBefore
		return
	}
	v.Debts = append(v.Debts, d)
	v.tell("vm.owed", d.Node, "clean-up is owed to %s: %s", d.Node, d.Why)
}

func (v *VM) forgetDebt(node string) {
	v.Debts = slices.DeleteFunc(v.Debts, func(d Debt) bool { return d.Node == node })
}

// tell notes an event.
func (v *VM) tell(kind, node, format string, args ...any) {
	v.news = append(v.news, fleet.Event{Kind: kind, VM: v.Guest.Name, Node: node, Message: fmt.Sprintf(format, args...)})
}

func (v *VM) tellFailure(label fleet.Label, kind, node, format string, args ...any) {
	v.tell(kind, node, format, args...)
	v.news[len(v.news)-1] = v.news[len(v.news)-1].Labelled(label)
}

func (v *VM) tellBy(actor, kind, format string, args ...any) {
	v.tell(kind, v.Node, format, args...)
	v.news[len(v.news)-1].Actor = actor
}
