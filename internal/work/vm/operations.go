package vm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// The operations that decisions name.
const (
	opBoot        = "boot"
	opDelete      = "delete"
	opSoftDelete  = "soft-delete"
	opStart       = "start"
	opResize      = "resize"
	opConfirm     = "confirm"
	opMigrate     = "migrate"
	opMigrateLive = "live-migrate"
	opShelve      = "shelve"
	opAttach      = "attach"
	opDetach      = "detach"
	opAdopt       = "adopt"
	opCleanUp     = "clean-up"
	opCancel      = "cancel" // of the one under way
)

// An operation is what a person may ask of a VM.
type operation struct {
	from []State
	goal State // empty for the state that it was in
	// rewrites is set if it needs disks that ostler has made.
	rewrites bool
	plan     func(*request) error
}

var (
	standing = []State{Active, Stopped, Paused, Suspended}
	settled  = []State{Active, Stopped}
)

// simply plans an operation of one call.
func simply(task string, verb fleet.Verb) func(*request) error {
	return func(r *request) error { r.in(task).add(verb).Force = r.Hard; return nil }
}

func starting(task string) func(*request) error {
	return func(r *request) error { r.in(task).start(); return nil }
}

var operations = map[string]operation{
	opStart:      {from: []State{Stopped, Error}, goal: Active, plan: starting("powering-on")},
	"stop":       {from: []State{Active, Paused, Suspended, Error}, goal: Stopped, plan: simply("powering-off", fleet.Stop)},
	"reboot":     {from: []State{Active, Stopped, Paused, Rescued, Resized, Error}, plan: (*request).reboot},
	"pause":      {from: []State{Active}, goal: Paused, plan: simply("pausing", fleet.Pause)},
	"unpause":    {from: []State{Paused}, goal: Active, plan: simply("unpausing", fleet.Unpause)},
	"suspend":    {from: []State{Active}, goal: Suspended, plan: simply("suspending", fleet.Save)},
	"resume":     {from: []State{Suspended}, goal: Active, plan: starting("resuming")},
	opSoftDelete: {from: standing, goal: SoftDeleted, plan: simply("soft-deleting", fleet.Stop)},
	"restore":    {from: []State{SoftDeleted}, goal: Active, plan: starting(taskRestoring)},
	opDelete: {from: []State{Building, Active, Stopped, Paused, Suspended, Rescued, Resized, Shelved, SoftDeleted, Error}, goal: Deleted,
		plan: (*request).planDelete},

	"rescue":   {from: []State{Active, Stopped, Error}, goal: Rescued, rewrites: true, plan: (*request).planRescue},
	"unrescue": {from: []State{Rescued}, goal: Active, plan: func(r *request) error { r.After.Guest.Rescue = nil; r.unrescue(); return nil }},
	"rebuild":  {from: []State{Active, Stopped, Error}, rewrites: true, plan: (*request).planRebuild},
	"snapshot": {from: standing, plan: (*request).planSnapshot},
	"backup":   {from: standing, plan: (*request).planBackup},

	opResize:      {from: settled, goal: Resized, rewrites: true, plan: (*request).planResize},
	opConfirm:     {from: []State{Resized}, plan: (*request).planConfirm},
	"revert":      {from: []State{Resized}, plan: (*request).planRevert},
	opMigrate:     {from: []State{Active, Stopped, SoftDeleted}, rewrites: true, plan: (*request).planMigrate},
	opMigrateLive: {from: []State{Active, Paused}, rewrites: true, plan: (*request).planMigrate},
	opShelve:      {from: standing, goal: Shelved, rewrites: true, plan: func(r *request) error { r.After.Node = ""; r.shelve(); return nil }},
	"unshelve":    {from: []State{Shelved}, goal: Active, plan: (*request).planUnshelve},

	opAttach: {from: settled, rewrites: true, plan: (*request).planAttach},
	opDetach: {from: settled, plan: (*request).planDetach},
}

// Operations returns the names of those that can be asked of a VM that exists.
func Operations() []string { return slices.Sorted(maps.Keys(operations)) }

// plan returns the work that an action asks for, or a refusal.
func plan(id string, v *VM, action api.VMAction, at site) (*Work, error) {
	op, known := operations[action.Action]
	switch name := v.Guest.Name; {
	case !known:
		return nil, fleet.Refuse(fleet.Invalid, "there is no operation named %.80q", action.Action).Try("use one of: %s", strings.Join(Operations(), ", "))
	case !slices.Contains(op.from, v.State):
		return nil, fleet.Refuse(fleet.Conflict, "VM %s is %s, and %s is for one that is %s", name, v.State, action.Action, either(op.from)).Try("%s", wayOut(v, op.goal))
	case v.Node == "" && v.State == Error && action.Action != opDelete:
		return nil, fleet.Refuse(fleet.Conflict, "VM %s is on no node: %s", name, v.Fault).Try("delete it, and boot another")
	case op.rewrites && v.Guest.Adopted:
		return nil, fleet.Refuse(fleet.Conflict, "VM %s was adopted, and %s needs disks that ostler has made", name, action.Action).Try("take a snapshot of it, and boot a new VM from that")
	}
	r := newRequest(id, action.Action, v, at)
	r.VMAction, r.Goal = action, cmp.Or(op.goal, v.State)
	return r.Work, op.plan(r)
}

func either(states []State) string {
	text := ""
	for i, s := range states {
		if i > 0 && i == len(states)-1 {
			text += " or "
		} else if i > 0 {
			text += ", "
		}
		text += string(s)
	}
	return text
}

func wayOut(v *VM, goal State) string {
	if v.State == Resized {
		return fmt.Sprintf("first keep the resize with: ostler vm confirm %s, or undo it with: ostler vm revert %[1]s", v.Guest.Name)
	}
	verb, ok := map[State]string{
		Stopped: "start", Paused: "unpause", Suspended: "resume", Rescued: "unrescue", Shelved: "unshelve", SoftDeleted: "restore", Error: "reboot",
	}[v.State]
	if !ok || v.State == goal {
		return "see it with: ostler vm show " + v.Guest.Name
	}
	return fmt.Sprintf("first run: ostler vm %s %s", verb, v.Guest.Name)
}
