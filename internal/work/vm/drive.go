package vm

import (
	"cmp"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// maxBoots is how many nodes a VM is tried on.
	maxBoots = 3
	// fencePause is the wait before a fence that has failed is tried again.
	fencePause = 5 * time.Second
	// detachGrace is how long a guest has to let go of a volume.
	detachGrace = 30 * time.Second
)

// begin journals a work, and gives it the VM.
func (s site) begin(v *live, w *Work, why string) {
	s.Open(&control.Operation{ID: w.ID, Name: w.Name, Kind: Kind, Work: v.Guest.ID, Owner: v.Guest.Owner})
	if n, _ := s.Node(w.After.Node); n != nil && w.After.Node != w.Before.Node {
		s.TakeTurn(n)
		why = strings.TrimSuffix("to "+n.Name+", "+why, ", ")
	}
	if v.Work = w; w.Name != opCleanUp {
		v.Fault = ""
		v.tellBy(s.user.Name, "vm.began", "%s", strings.TrimSuffix(w.Name+": "+why, ": "))
	}
	switch {
	case w.Name == opSoftDelete:
		v.Reclaim = s.Now.Add(s.Site().VMs.ReclaimAfter)
	case w.Name == opConfirm, w.Name == opDelete && w.Before.Node == "": // nothing on a node comes before the decision
		v.commit()
	}
}

// look returns how the VM's domain stands on each node.
func (s site) look(v *live) Look {
	return func(node string) fleet.Domain {
		if node == "" {
			return fleet.Domain{Power: fleet.PowerNone}
		} else if n, _ := s.Node(node); n != nil && n.Survey() != nil {
			return n.Survey().Domain(v.Guest.UUID)
		}
		return fleet.Domain{Power: fleet.PowerUnknown}
	}
}

// drive makes the next move of a VM's operation. It reports whether there is another to make at once.
func (s site) drive(v *live) bool {
	w, look, settings := v.Work, s.look(v), s.Site().VMs
	if power := look(v.Node).Power; power != fleet.PowerUnknown {
		v.Power = power
	}
	switch m := w.Mishap; {
	case len(w.Plan) == 0:
		s.finish(v)
		return true
	case m != nil && len(m.Unfenced) == 0:
		s.recover(v)
		return true
	}
	step := w.Plan[0]
	if w.Mishap != nil {
		step = Step{Verb: fleet.Fence, Node: w.Mishap.Unfenced[0]}
	}
	n, _ := s.Node(step.Node)
	if n == nil || n.Survey() == nil {
		return s.awaitNode(v, step.Node, n)
	}
	if w.Parked != "" {
		w.Parked = ""
		v.tell("vm.continued", n.Name, "%s goes on, since %s answers again", w.Name, n.Name)
	}
	switch deadline := v.asked.Add(settings.StepTimeout); {
	case s.Now.Before(v.pause):
		s.remind(v, v.pause)
	case v.asked.IsZero():
		v.venture(step)
		v.asked = s.Now
		s.Ask(s.Operation(w.ID), step.name(), n, s.complete(v.call(step)))
		s.remind(v, s.Now.Add(settings.StepTimeout))
	case s.Now.Before(deadline):
		s.remind(v, deadline)
	default:
		s.Interrupt(s.Operation(w.ID))
		s.replied(v, fleet.Reply{Error: "it took more than " + fleet.FormatDuration(settings.StepTimeout) + ", which is vms.stepTimeout"})
		return true
	}
	return false
}

// complete adds to a call what is the site's to say, rather than the VM's.
func (s site) complete(call fleet.Call) fleet.Call {
	settings := s.Site().VMs
	call.Accelerator = settings.Accelerator
	switch {
	case call.Verb == fleet.Stop && !call.Force:
		call.Grace = settings.StopAfter
	case call.Verb == fleet.Detach:
		call.Grace = detachGrace
	case call.Verb == fleet.Import && call.Disk.Volume != "":
		if call.Sum = s.volumes[call.Disk.Volume].Sum; call.Sum == "" { // no guest has had it yet
			call.Verb = fleet.Create
		}
	}
	return call
}

// awaitNode waits for a node that does not answer: for the grace period, and after that only if nothing else is safe.
func (s site) awaitNode(v *live, name string, n *control.Node) (again bool) {
	w, why := v.Work, "it has been removed"
	if n != nil {
		var since time.Time
		why, since = n.Unsurveyed()
		if end := since.Add(s.Site().GracePeriod); s.Now.Before(end) {
			s.remind(v, end)
			return false
		}
	}
	if v.doWithout(name, why, s.look(v)) {
		v.asked = time.Time{}
		s.Interrupt(s.Operation(w.ID))
		return true
	}
	if w.Parked != name {
		w.Parked = name
		v.tell("vm.parked", name, "%s is owed, and goes on when %s is back: %s", w.Name, name, why)
		s.Publish(control.OperationTopic(w.ID))
	}
	return false
}

// Replied implements control.Driver.
func (b *book) Replied(tx *control.Tx, op *control.Operation, reply fleet.Reply) {
	v := b.vms[op.Work]
	siteOf(tx, ostler).replied(v, reply)
	b.index(v)
	b.touch(tx.State, v)
}

func (s site) replied(v *live, reply fleet.Reply) {
	w := v.Work
	switch v.asked = (time.Time{}); {
	case w.Mishap != nil && reply.Error != "":
		v.pause, v.Fault = s.Now.Add(fencePause), "what was in flight cannot be stopped yet: "+reply.Error
	case w.Mishap != nil:
		w.Mishap.Unfenced, v.Fault = w.Mishap.Unfenced[1:], ""
	case reply.Error != "":
		v.fail(reply.Error, s.Now)
	default:
		if step := w.Plan[0]; step.Verb == fleet.Export && step.Disk.Volume != "" {
			s.storeVolume(step.Disk.Volume, reply.Sum)
		} else if step.Verb == fleet.Export && w.Image != nil {
			s.publish(v, w.Image, reply)
		}
		v.succeed(reply)
	}
}

func (s site) recover(v *live) {
	w := v.Work
	m, node := *w.Mishap, w.After.Node
	elsewhere, action := v.recover(s.look(v), s.Site().VMs.Settle)
	if action != "" {
		s.CountRecovery(action)
	}
	if !elsewhere {
		return
	}
	w.Tried = append(w.Tried, node)
	if m.Failed {
		w.Label = s.recordBoot(v, m.Cause)
	}
	if m.Failed && w.Label.Blame == fleet.BlameJob || len(w.Tried) >= maxBoots {
		return
	}
	next := w.After
	var err error
	if next.Node, err = s.place(v.VM, next, w.On, w.Tried); err == nil {
		v.bootAgain(next, m.Cause, s.Now)
	}
}

// recordBoot gives an attempt to boot to the classifier and the blame ledger, and returns its label.
func (s site) recordBoot(v *live, failure string) fleet.Label {
	n, _ := s.Node(v.Work.After.Node)
	if n == nil {
		return fleet.Label{}
	}
	v.Attempts++
	o := fleet.Outcome{Started: v.Work.Began, Ended: s.Now}
	if failure != "" {
		o.Evidence = fleet.Evidence{Message: "the VM did not boot: " + failure,
			Containers: []fleet.Container{{Name: fleet.MainContainer, ExitCode: 1, Reason: fleet.ReasonError, Message: failure}}}
	}
	run := &fleet.Run{Kind: Kind, Work: v.Guest.ID, VM: v.Guest.Name, Attempt: v.Attempts, Assigned: v.Work.Began}
	s.Conclude(run, n, o)
	return run.Label
}

func (s site) finish(v *live) {
	w, state := v.Work, fleet.Succeeded
	switch {
	case w.Failure != "" && w.Cancelled:
		state = fleet.Cancelled
	case w.Failure != "":
		state = fleet.Failed
	case w.Name == opBoot:
		s.recordBoot(v, "")
	}
	power := powerOf(s.look(v)(v.Node))
	if power == fleet.PowerUnknown {
		power = v.Power
	}
	v.finish(power)
	s.Close(s.Operation(w.ID), state, cmp.Or(w.Failure, w.Result))
}

// abandon ends an operation where it is, and does nothing about what it has left.
func (s site) abandon(v *live, why string) {
	s.Close(s.Operation(v.Work.ID), fleet.Cancelled, why)
	v.Work, v.asked = nil, time.Time{}
}
