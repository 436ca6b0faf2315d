// Package insight answers an operator's questions across all kinds of work: what is
// broken, whose fault that is, and which failures have no rule yet.
//
// Each answer reads a bounded amount, however long the history.
package insight

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/lease"
	"github.com/ostler-fleet/ostler/internal/work/secret"
	"github.com/ostler-fleet/ostler/internal/work/service"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

// maxConcerns keeps a lost rack to a list that can be read.
const maxConcerns = 50

// Status returns the fleet at a glance, with one user's notices. The writer waits while it is copied, so it is sorted afterwards.
func Status(w *control.Writer, servers []api.Server, webhooks map[string]store.Webhook, notices []api.LeaseNotice, cells bool, now time.Time) (status api.Status, err error) {
	status = api.Status{Concerns: []api.Concern{}, Classes: []api.Class{}}
	note := func(c api.Concern) {
		if c.State != "" {
			status.Concerns = append(status.Concerns, c)
		}
	}
	if trouble := w.Trouble(); trouble != nil {
		note(api.Concern{About: api.AboutSite, Name: "database", State: "failed", Reason: trouble.Error(), NeedsPerson: true})
	}
	for _, s := range servers {
		if s.State == api.ServerSilent {
			note(api.Concern{About: api.AboutSite, Name: "server " + s.Addresses[0], State: string(fleet.NodeUnreachable), Since: s.SeenAt, NeedsPerson: true,
				Reason: "it cannot take over; start it, or run: ostler server forget " + s.Addresses[0]})
		}
	}
	for _, h := range webhooks {
		if h.Reported {
			note(api.Concern{About: api.AboutSite, Name: "webhook " + h.Name, State: "failed", Reason: "it takes no events; see: ostler webhook list", Since: h.FailingSince, NeedsPerson: true})
		}
	}
	for _, n := range notices {
		note(api.Concern{About: api.AboutLease, Name: fleet.ShortID(n.Lease), State: "expiring", NeedsPerson: true,
			Reason: "you have " + n.Nodes + " until " + n.ExpiresAt.UTC().Format(time.RFC3339)})
	}
	err = w.View(func(s *control.State) error {
		if trouble := secret.KeyTrouble(s); trouble != nil {
			note(api.Concern{About: api.AboutSite, Name: "secret key", State: "failed", Reason: trouble.Cause + "; " + trouble.Remedy, NeedsPerson: true})
		}
		if mode := s.RestoreMode(); mode != nil {
			note(api.Concern{About: api.AboutSite, Name: "restore mode", State: "restoring", Reason: mode.Cause + "; see: ostler restore status", Since: mode.Since, NeedsPerson: true})
		}
		for _, c := range s.Classes() {
			status.Classes = append(status.Classes, classOf(c, cells))
			note(reimageConcern(c))
			for _, n := range c.Nodes {
				note(nodeConcern(n))
			}
		}
		services, vms := service.List(s, now), vm.List(s)
		leases := lease.Forecast(s)
		outlook := place.NewOutlook(s.Loads(), leases.Kept)
		obstacles := service.FindStuck(s, outlook)
		stuck, unlisted := stuckWork(s, leases, outlook)
		status.MoreConcerns = unlisted
		for _, c := range stuck {
			note(c)
		}
		for _, one := range services {
			note(serviceConcern(one, obstacles[one.Name]))
		}
		stranded := vm.Stranded(s, now)
		for _, one := range vms {
			note(vmConcern(one, stranded[one.ID]))
		}
		status.Work = api.Work{Services: len(services), VMs: len(vms)}
		status.Work.Jobs, status.Work.QueuedTasks, status.Work.RunningTasks = job.Count(s)
		return nil
	})
	for _, c := range status.Classes {
		slices.SortFunc(c.Nodes, func(a, b api.Cell) int { return fleet.CompareNames(a.Name, b.Name) })
	}
	slices.SortFunc(status.Concerns, func(a, b api.Concern) int {
		return cmp.Or(cmp.Compare(urgency(a), urgency(b)), b.Since.Compare(a.Since), fleet.CompareNames(a.Name, b.Name))
	})
	if more := len(status.Concerns) - maxConcerns; more > 0 {
		status.Concerns = status.Concerns[:maxConcerns]
		status.MoreConcerns += more
	}
	return status, err
}

// urgency puts what is rare before what may come by the hundred.
func urgency(c api.Concern) int {
	return slices.Index([]bool{
		c.About == api.AboutSite, c.NeedsPerson && c.About != api.AboutNode, c.NeedsPerson && c.State != string(fleet.NodeUnreachable), c.NeedsPerson, c.About != api.AboutNode, true,
	}, true)
}

func classOf(c *control.Class, cells bool) api.Class {
	shown := api.Class{
		Name: c.Name, Up: c.States[fleet.NodeUp], Suspect: c.States[fleet.NodeSuspect], Down: c.States[fleet.NodeDown], Unreachable: c.States[fleet.NodeUnreachable],
		Leased: c.Leased, Slots: c.Slots, Running: c.Running, Brake: api.Brake{Held: c.Held, Limit: c.Limit, Braked: c.Braked},
	}
	if cells {
		shown.Nodes = make([]api.Cell, len(c.Nodes))
		for i, n := range c.Nodes {
			shown.Nodes[i] = api.Cell{Name: n.Name, State: string(n.Condition()), Running: n.Running(), VMs: n.VMs(), Leased: n.Tenant() != nil}
		}
	}
	return shown
}

// The four that follow return a concern with no state if nothing is wrong.

func nodeConcern(n *control.Node) api.Concern {
	state := n.Condition()
	if state == fleet.NodeUp {
		return deviceConcern(n)
	}
	c := api.Concern{About: api.AboutNode, Name: n.Name, State: string(state)}
	if v := n.Standing().Verdict; v != nil && n.Standing().Phase != "" {
		c.Convicting, c.Since = len(v.Runs), v.At
	}
	switch {
	case state == fleet.NodeDown:
		var reasons []string
		for _, h := range n.Holds {
			// A convicted node is tried again by itself, but nothing has mended it.
			if chosen := h.Owner == fleet.HeldByPerson || h.Owner == fleet.HeldByCordon; chosen {
				reasons = append(reasons, h.Reason+" ("+h.By+")")
			} else {
				reasons, c.NeedsPerson = append(reasons, h.Reason), true
			}
		}
		c.Reason, c.Since = strings.Join(reasons, "; "), n.Holds[0].At
	case state == fleet.NodeUnreachable:
		c.Reason = cmp.Or(n.StallReason(), "its agent does not answer")
		c.Since = n.SilentSince()
		c.NeedsPerson = true
		if n.Facts.NotReady {
			c.Reason = "Kubernetes says that it is not ready"
		}
	case n.Braked():
		c.State, c.Reason, c.NeedsPerson = "braked", n.Suspicion(), true
	default:
		c.Reason = n.Suspicion()
	}
	return c
}

func deviceConcern(n *control.Node) (c api.Concern) {
	var reasons []string
	for _, f := range n.Standing().Devices {
		reasons = append(reasons, f.Device.String()+" "+f.Reason)
		c = api.Concern{About: api.AboutNode, Name: n.Name, State: "degraded", Reason: strings.Join(reasons, "; "), Since: f.At, NeedsPerson: true}
	}
	return c
}

func serviceConcern(s api.Service, obstacle place.Obstacle) api.Concern {
	c := api.Concern{About: api.AboutService, Name: s.Name, Reason: s.Message, NeedsPerson: s.State == api.ServiceFailed}
	for _, role := range s.Roles {
		for _, v := range role.Waiting {
			if v.Stuck {
				c.Reason, c.NeedsPerson = cmp.Or(c.Reason, v.Reason), true
			}
		}
		if role.Paused != "" {
			c.Reason, c.NeedsPerson = "role "+role.Name+" is paused: "+role.Paused, true
		}
	}
	if !c.NeedsPerson && obstacle.Cause != "" {
		return api.Concern{About: c.About, Name: c.Name, State: api.Stuck, Reason: obstacle.Cause, Remedy: obstacle.Remedy, NeedsPerson: true}
	}
	if c.NeedsPerson || s.State == api.ServiceDegraded {
		c.State, c.Reason = s.State, cmp.Or(c.Reason, "some of its instances are not ready")
	}
	return c
}

func vmConcern(v api.VM, stranded bool) api.Concern {
	c := api.Concern{About: api.AboutVM, Name: v.Name, Reason: v.Fault, NeedsPerson: true}
	switch op := v.Operation; {
	case op != nil && op.Parked:
		c.State, c.Reason = "parked", op.Name+" waits: "+op.Waiting
	case v.State == "error":
		c.State = v.State
	case v.PowerState == "CRASHED":
		c.State = "crashed"
	case stranded:
		c.State = api.Stuck
		c.Reason = v.Waiting
		c.Remedy = "make room for it on another hypervisor, or end the drain with: ostler node up " + v.Node
	}
	return c
}
