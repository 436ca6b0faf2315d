package vm

import (
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// forgetRemovedNodes takes an admin's word that a node is gone for good, with all that was on it.
func (s site) forgetRemovedNodes(v *live) {
	removed := func(node string) bool { n, _ := s.Node(node); return node != "" && n == nil }
	v.Debts = slices.DeleteFunc(v.Debts, func(d Debt) bool { return removed(d.Node) })
	if w := v.Work; w != nil && removed(w.After.Node) {
		w.Ventured = false
	}
	if v.Kept != nil && removed(v.Kept.Node) && v.Work == nil {
		v.Kept, v.State = nil, stateOf(v.Power)
		v.tell("vm.changed", v.Node, "its resize stands, since the node that had the old copy has been removed")
	}
	if !removed(v.Node) {
		return
	}
	older := slices.DeleteFunc(v.olderCopies(), func(c Copy) bool { return removed(c.Node) })
	if len(older) == 0 && v.Work != nil && len(v.Work.Plan) > 0 && v.dispensable(v.Node, s.look(v)) {
		return
	}
	why := "its node " + v.Node + " has been removed"
	for node := range v.claims {
		if !removed(node) && (len(older) == 0 || node != older[0].Node) {
			v.owe(Debt{Node: node, Why: why})
		}
	}
	if v.Work != nil {
		s.abandon(v, why)
	}
	s.doubtVolumes(v, "what "+v.Guest.Name+" wrote to it on "+v.Node+" is lost, since that node has been removed")
	if len(older) > 0 {
		s.fallBack(v, older[0], why)
		return
	}
	// It keeps its address and its volumes, since its guest may yet be running.
	v.tell("vm.lost", v.Node, "%s", why)
	v.State, v.Power, v.Fault, v.Node, v.Kept, v.Lost = Error, fleet.PowerNone, why, "", nil, true
}

// olderCopies returns the whole copies that a move has yet to remove, the latest first.
func (v *VM) olderCopies() (older []Copy) {
	w := v.Work
	if w != nil && w.Name == opDelete {
		return nil
	}
	if w != nil {
		for _, c := range []*Copy{&w.Before, w.WasKept} {
			if c != nil && slices.ContainsFunc(w.Plan, func(s Step) bool { return s.Verb == fleet.Tidy && s.Node == c.Node }) {
				older = append(older, *c)
			}
		}
	}
	if v.Kept != nil {
		older = append(older, *v.Kept)
	}
	return older
}

// fallBack makes an older copy the VM. It is not started, since the newer may be running out of sight.
func (s site) fallBack(v *live, c Copy, why string) {
	c.Guest.Serial = v.Guest.Serial + 1
	v.Copy, v.Kept, v.State, v.RanIn = c, nil, Stopped, ""
	v.forgetDebt(c.Node)
	r := newRequest(store.NewID(), "fall-back", v.VM, s)
	r.Goal, r.Resumes = "", true
	r.in("defining").add(fleet.Define)
	s.begin(v, r.Work, "to its older copy on "+c.Node+", since "+why)
}

// findLost takes a lost VM up again where a hypervisor shows it, as one does that has joined again.
func (s site) findLost(v *live) {
	found := s.search(v)
	if found == nil {
		s.watching[v] = struct{}{}
		return
	}
	s.takeUp(v, likeliest(found))
	v.forgetDebt(v.Node)
	v.tell("vm.verified", v.Node, "found again on %s with power_state %s, so it is %s", v.Node, v.Power, v.State)
}
