package insight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/lease"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

const (
	// maxStuckJobs leaves room among the concerns for the nodes that the jobs wait for.
	maxStuckJobs = 20
	// namedIdle is how many of the nodes that a lease keeps idle are named, and set against the queue.
	namedIdle = 4
)

// stuckWork returns the jobs, leases and operations that wait for something that will not come
// by itself, and counts the jobs that it leaves out. Work that only queues behind other work is none of them.
func stuckWork(s *control.State, leases lease.Outlook, outlook *place.Outlook) (concerns []api.Concern, more int) {
	// The outlook judges only so many demands, so the few operations go before the many jobs.
	operations := s.StuckOperations(outlook)
	lines := s.Lines()
	jobs := job.FindStuck(s, lines, outlook)
	for _, wait := range leases.Waits {
		if wait.Stuck && wait.Lease.For != nil {
			wait.Cause = "its lease waits: " + wait.Cause
			jobs = append(jobs, job.Stuck{Job: job.Unfinished(s, wait.Lease.For.ID), Obstacle: wait.Obstacle})
		} else {
			concerns = append(concerns, leaseConcern(s, lines, wait))
		}
	}
	for _, op := range operations {
		if op.Kind == job.Kind {
			jobs = append(jobs, job.Stuck{Job: job.Unfinished(s, op.Work), Obstacle: op.Obstacle})
		} else {
			concerns = append(concerns, operationConcern(op))
		}
	}
	jobs = slices.DeleteFunc(jobs, func(j job.Stuck) bool { return j.Job == nil })
	slices.SortFunc(jobs, func(a, b job.Stuck) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, j := range jobs[:min(len(jobs), maxStuckJobs)] {
		concerns = append(concerns, api.Concern{
			About: api.AboutJob, Name: fleet.ShortID(j.ID), Title: j.User + "'s " + j.Spec.Title(), State: api.Stuck,
			Reason: j.Cause, Remedy: j.Remedy, Since: j.Submitted, NeedsPerson: true,
		})
	}
	return concerns, max(len(jobs)-maxStuckJobs, 0)
}

// leaseConcern returns a concern with no state for a lease that is not stuck, and whose idle nodes nothing else wants.
func leaseConcern(s *control.State, lines []control.Line, wait lease.Wait) api.Concern {
	l := wait.Lease
	c := api.Concern{
		About: api.AboutLease, Name: fleet.ShortID(l.ID), Title: l.Owner + "'s " + cmp.Or(l.Description, "request"),
		Reason: wait.Cause, Since: l.Asked, NeedsPerson: wait.OnPeople,
	}
	idle := wait.Idle[:min(len(wait.Idle), namedIdle)]
	if wait.Hinders || anyWanted(s, lines, idle) {
		c.State = "waiting"
		c.Reason = fmt.Sprintf("it keeps %s idle while other work waits; %s", nameNodes(idle, len(wait.Idle)), c.Reason)
	}
	if wait.Stuck {
		c.State = api.Stuck
	}
	if c.NeedsPerson {
		c.Remedy = wait.Remedy
	}
	if c.NeedsPerson && l.For == nil {
		c.Remedy += "; or withdraw it with: ostler lease release " + c.Name
	}
	return c
}

// anyWanted reports whether any waiting work could start now on one of some nodes, but for a lease.
func anyWanted(s *control.State, lines []control.Line, nodes []*control.Node) bool {
	for _, n := range nodes {
		load := n.Load()
		for _, line := range lines {
			if load.Wanted(line.First.Demand(s)) {
				return true
			}
		}
	}
	return false
}

func nameNodes(first []*control.Node, total int) string {
	var names []string
	for _, n := range first {
		names = append(names, n.Name)
	}
	text := strings.Join(names, ", ")
	if total > len(first) {
		text += fmt.Sprintf(" and %d more", total-len(first))
	}
	return text
}

// operationConcern names an operation by its node, since that is how people begin and stop one.
func operationConcern(op control.StuckOperation) api.Concern {
	c := api.Concern{
		About: api.AboutOperation, Name: op.Steps[0].Subject, Title: op.Owner + "'s " + op.Name, State: api.Stuck,
		Reason: op.Cause, Remedy: op.Remedy, Since: op.Began, NeedsPerson: true,
	}
	if len(op.Nodes) > 0 {
		c.Name = op.Nodes[0]
	}
	return c
}

// reimageConcern returns a concern with no state if the class can be reimaged.
func reimageConcern(class *control.Class) api.Concern {
	if !machine.CannotReimage(class) {
		return api.Concern{}
	}
	return api.Concern{
		About: api.AboutSite, Name: "reimaging of class " + class.Name, State: "failed", NeedsPerson: true,
		Reason: "it fails on every node on which it is tried, so the class's jobs cannot start",
		Remedy: "see why with: ostler events --kind run.failed; once that is mended, try it with: ostler node reimage NODE",
	}
}
