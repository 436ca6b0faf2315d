package api

import (
	"maps"
	"math"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/policy/match"
)

// presentNodeTo adds, for an admin, how the node's power controller is reached. Its password is for nobody.
func presentNodeTo(c caller, s *control.State, n *control.Node) api.Node {
	shown := presentNode(s, n)
	if p := n.Inventory.Power; p != nil && c.Role.Allows(fleet.RoleAdmin) {
		shown.Power = &api.Controller{Kind: shown.Power.Kind, Address: p.Address, User: p.User, HasPassword: p.Password != "", CipherSuite: p.CipherSuite, Command: p.Command}
	}
	return shown
}

// presentNode gives what a viewer may see.
func presentNode(s *control.State, n *control.Node) api.Node {
	load := n.Load()
	shown := api.Node{
		Name: n.Name, State: string(load.State), Reachable: n.Reachable(), RevokedAt: n.Revoked(),
		Holds: each(n.Holds, func(h fleet.Hold) api.Hold {
			return api.Hold{ID: h.ID, Reason: h.Reason, By: h.By, Owner: string(h.Owner), At: h.At, Drain: h.Drain}
		}),
		Address: n.Inventory.Address, Properties: match.Properties(&n.Node), Traits: append([]string{}, n.Inventory.Traits...),
		Capabilities: make(map[string][]string), HasAgent: n.Agent != "", Runner: n.Inventory.Runner, Hypervisor: n.Facts.Hypervisor, VMs: n.VMs(),
		Kubernetes: string(n.Facts.Role), Cluster: n.Facts.Cluster,
		Hostname: n.Facts.Hostname, Platform: n.Facts.Platform, RunAs: n.Facts.RunAs,
		Capacity: presentAmount(load.Slots, load.Capacity), Used: presentAmount(load.Running, load.Used),
		MemoryLimits: api.MemoryLimits{Enforced: n.Facts.Cgroups != "" || n.Facts.InKubernetes(), Cgroups: n.Facts.Cgroups, Reason: n.Facts.NoCgroups},
		JoinedAt:     n.Joined, Devices: presentDevices(n),
		Suspicion: n.Suspicion(), Evidence: math.Round(100*s.Evidence(n, time.Now())) / 100,
	}
	maps.Copy(shown.Capabilities, n.Inventory.Capabilities)
	if p := n.Inventory.Power; p != nil {
		shown.Power = &api.Controller{Kind: "ipmi"}
		if len(p.Command) > 0 {
			shown.Power.Kind = "command"
		}
	}
	if n.ResourceClass != "" {
		shown.ResourceClass = new(n.ResourceClass)
	}
	if standing := n.Standing(); standing.Verdict != nil {
		v := standing.Verdict
		shown.Verdict = &api.Verdict{At: v.At, Reason: v.Reason, Runs: v.Runs, Phase: string(standing.Phase), Relapses: standing.Relapses}
		if standing.Phase == blame.Held {
			shown.Verdict.Until = standing.Until
		}
	}
	if !shown.Reachable {
		shown.SilentSince = n.SilentSince()
		shown.Stalled = n.StallReason()
	}
	addTenancy(n, &shown)
	return shown
}

func presentAmount(slots int, r fleet.Resources) api.Amount {
	return api.Amount{Slots: slots, CPU: float64(r.CPU) / float64(fleet.Core), MemoryBytes: int64(r.Memory), Resources: r.Devices.Map()}
}

func presentDevices(n *control.Node) (shown []api.Device) {
	if n.Facts.Devices == "" {
		return nil
	}
	users := n.DeviceUsers()
	for _, d := range n.Facts.Devices.List() {
		one := api.Device{Run: users[d]}
		one.Resource, one.ID = d.Split()
		for _, f := range n.Standing().Devices {
			if f.Device == d {
				one.Fault, one.Since, one.Convicting = f.Reason, f.At, f.Runs
			}
		}
		shown = append(shown, one)
	}
	return shown
}

// addTenancy says who has a node, and what keeps it from being given out.
func addTenancy(n *control.Node, shown *api.Node) {
	if t := n.Tenant(); t != nil {
		shown.Lease = &api.Tenancy{ID: t.Lease, Owner: t.Owner, Holder: t.Holder, Description: t.Description, Since: t.Since, ExpiresAt: t.Expires}
	}
	shown.Busy = n.Busy()
}
