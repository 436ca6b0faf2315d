package vm

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	// maxMoves is how many VMs a drain moves off one node at once.
	maxMoves                         = 2
	firstMovePause, longestMovePause = 10 * time.Second, 10 * time.Minute
	// A node that has just booted may lack its bridge for a while, so a start is tried again after pauses that double.
	maxRevivals       = 8
	firstRevivalPause = time.Second
)

// notice brings the record of a VM that has no operation into line with its domain. It
// reports whether the VM is to be started, as one is that was running when its node went down.
func (v *VM) notice(d fleet.Domain, boot string) (restart bool) {
	was, wasPower, ranIn := v.State, v.Power, v.RanIn
	if v.Power, v.RanIn = d.Power, ""; d.Power == fleet.PowerRunning {
		v.RanIn = boot
	}
	felled := ranIn != "" && ranIn != boot && slices.Contains([]State{Active, Rescued, Resized}, was)
	if !d.Power.Active() && (felled || v.Revivals > 0) && v.Revivals < maxRevivals {
		return true
	}
	switch v.Revivals = 0; {
	case was == Error:
	case d.Power == fleet.PowerNone:
		v.State, v.Fault = Error, "its domain has been removed from "+v.Node+", and not by ostler"
	case was == Rescued, was == Resized, was == SoftDeleted && !d.Power.Active():
	default:
		v.State, v.Reclaim = stateOf(d.Power), time.Time{}
	}
	switch {
	case v.Power == wasPower && v.State == was:
	case d.Power == fleet.PowerCrashed:
		v.Fault = "the guest crashed"
		v.tell("vm.crashed", v.Node, "the guest crashed, and the VM is %s", v.State)
	case d.Power == fleet.PowerShutdown:
		v.tell("vm.stopped", v.Node, "the guest has stopped by itself, and the VM is %s", v.State)
	default:
		v.tell("vm.changed", v.Node, "its power state has become %s by itself, and the VM is %s", v.Power, v.State)
	}
	return false
}

// observe looks at a VM that has no operation, and reports whether it has begun one.
func (s site) observe(v *live) bool {
	if v.waiting = ""; v.Unverified && !s.verify(v) {
		s.watching[v] = struct{}{}
		return false
	}
	if v.Lost {
		s.findLost(v)
	}
	if s.payDebts(v) {
		return true
	}
	n, _ := s.Node(v.Node)
	if n == nil || n.Survey() == nil {
		return false
	}
	if v.notice(n.Survey().Domain(v.Guest.UUID), n.Boot()) {
		return s.startAgain(v)
	}
	if s.Restoring() {
		s.watching[v] = struct{}{}
		return false
	}
	if v.State == SoftDeleted && !s.Now.Before(v.Reclaim) {
		v.Reclaim = s.Now.Add(time.Hour) // should the deletion fail
		return s.act(v, api.VMAction{Action: opDelete}, "it was soft-deleted, and has not been restored in time") == nil
	} else if v.State == SoftDeleted {
		s.remind(v, v.Reclaim)
	}
	return s.drain(v, n)
}

// startAgain starts a VM whose node went down under it, or waits to. It reports whether it has begun.
func (s site) startAgain(v *live) bool {
	if v.Revivals > 0 && s.Now.Before(v.nextRevival) {
		s.remind(v, v.nextRevival)
		return false
	}
	v.nextRevival = s.Now.Add(firstRevivalPause << v.Revivals)
	v.Revivals++
	r := newRequest(store.NewID(), opStart, v.VM, s)
	if r.Resumes = true; v.State == Stopped {
		r.Goal = Active
	}
	r.in("powering-on").start()
	s.begin(v, r.Work, "it was running when "+v.Node+" went down")
	return true
}

// payDebts begins the clean-up that is owed to the nodes that answer.
func (s site) payDebts(v *live) bool {
	r := newRequest(store.NewID(), opCleanUp, v.VM, s)
	r.Resumes, r.After = true, r.Before
	for _, d := range v.Debts {
		if s.Now.Before(d.NotBefore) {
			s.remind(v, d.NotBefore)
		} else if s.look(v)(d.Node).Power != fleet.PowerUnknown {
			step := r.in("cleaning-up").add(fleet.Tidy)
			step.Node, step.Force = d.Node, d.Force
		}
	}
	if r.Plan != nil {
		s.begin(v, r.Work, "")
	}
	return r.Plan != nil
}

// drain moves a VM off a node that is being drained: live if it is running.
func (s site) drain(v *live, n *control.Node) bool {
	if !n.Draining() {
		v.moves, v.nextMove = 0, time.Time{}
		return false
	}
	s.watching[v] = struct{}{}
	moving := 0
	for other := range s.byNode[n.Name] {
		if w := other.Work; w != nil && (w.Name == opMigrate || w.Name == opMigrateLive) {
			moving++
		}
	}
	action := api.VMAction{Action: opMigrate}
	if v.Power.Active() {
		action.Action = opMigrateLive
	}
	switch {
	case moving >= maxMoves:
		return false
	case s.Now.Before(v.nextMove):
		v.waiting = "it is tried again at " + v.nextMove.UTC().Format(time.RFC3339) + ", after " + v.Fault
		s.remind(v, v.nextMove)
		return false
	}
	if err := s.act(v, action, n.Name+" is being drained"); err != nil {
		v.waiting = err.Error()
		return false
	}
	v.nextMove = s.Now.Add(min(firstMovePause<<min(v.moves, 10), longestMovePause))
	v.moves++
	return true
}
