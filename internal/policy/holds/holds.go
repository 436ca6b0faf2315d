// Package holds decides which of a node's holds a person's request lifts.
//
// Nobody lifts a hold without meaning to. A node that is held for a repair and then
// for maintenance must still be down when the maintenance is over. A device that
// is out of service counts as a hold here, since the same command returns it.
package holds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// A Node is what keeps a node, or part of it, out of service.
type Node struct {
	Name     string
	Hostname string // by which Kubernetes knows it
	Holds    []fleet.Hold
	Faults   []blame.DeviceFault
}

// A Choice says which holds a person means. The zero Choice means a node's only hold.
type Choice struct {
	All    bool
	Reason string // every hold that has it
	// IDs are those of holds, whole or as tables show them, and devices as "gpu=0".
	IDs []string
	// Shown says that IDs are all that the person saw. Any that has gone since is passed over,
	// and the evidence starts afresh if nothing has come since.
	Shown bool
	// Provide also lifts the hold of a node that is only enrolled.
	Provide bool
}

func (c Choice) namesNone() bool { return !c.All && !c.Shown && c.Reason == "" && len(c.IDs) == 0 }

// A Plan is what to lift. It never has the hold of an enrolment or of a cordon.
type Plan struct {
	Holds  []fleet.Hold
	Faults []blame.DeviceFault
	// Afresh is set if all evidence against the node is forgotten. Otherwise only that behind the lifted holds is.
	Afresh bool
}

// Lifts reports whether the plan lifts a hold of an owner's.
func (p Plan) Lifts(owner fleet.HoldOwner) bool {
	return slices.ContainsFunc(p.Holds, func(h fleet.Hold) bool { return h.Owner == owner })
}

// Choose returns what a choice lifts, or a refusal if it could lift more than the person means.
func Choose(n Node, c Choice) (Plan, error) {
	all := Plan{Holds: slices.DeleteFunc(slices.Clone(n.Holds), liftedElsewhere), Faults: n.Faults, Afresh: true}
	switch {
	case c.All && (c.Reason != "" || len(c.IDs) > 0):
		return Plan{}, fleet.Refuse(fleet.Invalid, "all holds were asked for, and also only some").Try("give --all, or --reason or --hold")
	case c.namesNone() && n.ambiguous(c.Provide):
		return Plan{}, n.refuse("node %s is out of service for several reasons, so none was lifted", n.Name)
	case c.namesNone(), c.All:
		return all, nil
	}
	var plan Plan
	for _, h := range all.Holds {
		if c.hasReason(h.Reason) || slices.ContainsFunc(c.IDs, func(id string) bool { return identifies(id, h) }) {
			plan.Holds = append(plan.Holds, h)
		}
	}
	for _, f := range all.Faults {
		if slices.Contains(c.IDs, string(f.Device)) {
			plan.Faults = append(plan.Faults, f)
		}
	}
	if c.Shown {
		plan.Afresh = len(plan.Holds) == len(all.Holds) && len(plan.Faults) == len(all.Faults)
		return plan, nil
	}
	return plan, n.checkFound(c, plan)
}

// liftedElsewhere reports whether a hold is lifted only in Kubernetes, or by providing the node.
func liftedElsewhere(h fleet.Hold) bool {
	return h.Owner == fleet.HeldByCordon || h.Owner == fleet.HeldByEnrolment
}

func identifies(id string, h fleet.Hold) bool { return id == h.ID || id == fleet.ShortID(h.ID) }

// hasReason wants the whole of a reason, since "maintenance" is also part of "broke during maintenance".
func (c Choice) hasReason(reason string) bool {
	return c.Reason != "" && strings.EqualFold(strings.TrimSpace(reason), strings.TrimSpace(c.Reason))
}

// ambiguous reports whether a request that names no hold could mean more than one thing.
// An enrolment counts only if the request would end it. Faulty devices count as one, and so
// do one person's holds with one reason, as when a node is marked down and then drained.
func (n Node) ambiguous(provide bool) bool {
	type cause struct{ by, reason string }
	causes := make(map[cause]bool)
	for _, h := range n.Holds {
		if provide || h.Owner != fleet.HeldByEnrolment {
			causes[cause{h.By, h.Reason}] = true
		}
	}
	return len(causes)+min(len(n.Faults), 1) > 1
}

// checkFound refuses a choice that names what the plan does not lift.
// For a node that is wholly in service any choice will do, so that a loop over a fleet can be run again.
func (n Node) checkFound(c Choice, plan Plan) error {
	if len(n.Holds)+len(n.Faults) == 0 {
		return nil
	}
	if c.Reason != "" && !slices.ContainsFunc(plan.Holds, func(h fleet.Hold) bool { return c.hasReason(h.Reason) }) {
		return n.refuse("node %s has no hold that can be lifted with the reason %.80q", n.Name, c.Reason)
	}
	for _, id := range c.IDs {
		isHold := slices.ContainsFunc(plan.Holds, func(h fleet.Hold) bool { return identifies(id, h) })
		isDevice := slices.ContainsFunc(plan.Faults, func(f blame.DeviceFault) bool { return string(f.Device) == id })
		if !isHold && !isDevice {
			return n.refuse("node %s has no hold that can be lifted with the id %.80q", n.Name, id)
		}
	}
	return nil
}

// refuse lists the node's holds below a cause, each with the id that lifts it.
func (n Node) refuse(format string, args ...any) error {
	lines := []string{fmt.Sprintf(format, args...) + ". It has:"}
	for _, h := range n.Holds {
		line := fmt.Sprintf("  %s  %q, by %s", fleet.ShortID(h.ID), h.Reason, h.By)
		switch h.Owner {
		case fleet.HeldByCordon:
			line += ", which only kubectl uncordon " + n.Hostname + " lifts"
		case fleet.HeldByEnrolment:
			line += ", which only --provide lifts"
		default:
		}
		lines = append(lines, line)
	}
	for _, f := range n.Faults {
		lines = append(lines, fmt.Sprintf("  %s  %s %s", string(f.Device), f.Device, f.Reason))
	}
	return fleet.Refuse(fleet.Conflict, "%s", strings.Join(lines, "\n")).
		Try("lift one with: ostler node up %s --reason TEXT, or with --hold ID; or lift them all with --all", n.Name)
}

// Apply returns a node's standing once the plan's holds are lifted. What lies behind any other hold stays.
func (p Plan) Apply(s blame.Standing) blame.Standing {
	if p.Afresh {
		return blame.Standing{}
	}
	if p.Lifts(fleet.HeldByLedger) {
		s = blame.Standing{Devices: s.Devices, Doubt: s.Doubt, Reimages: s.Reimages}
	}
	if p.Lifts(fleet.HeldByReimage) {
		s.Reimages = blame.Reimages{}
	}
	s.Devices = slices.DeleteFunc(slices.Clone(s.Devices), func(f blame.DeviceFault) bool {
		return slices.ContainsFunc(p.Faults, func(lifted blame.DeviceFault) bool { return lifted.Device == f.Device })
	})
	return s
}
