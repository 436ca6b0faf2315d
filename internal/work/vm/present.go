package vm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// List returns the VMs by name, with those that are deleted and still owe clean-up.
func List(s *control.State) []api.VM {
	b, all := bookOf(s), []api.VM{}
	for _, v := range b.vms {
		all = append(all, v.present(s, b))
	}
	slices.SortFunc(all, func(a, b api.VM) int {
		return cmp.Or(fleet.CompareNames(a.Name, b.Name), a.CreatedAt.Compare(b.CreatedAt))
	})
	return all
}

// Get returns the VM that has a name or an id.
func Get(s *control.State, ref string) (api.VM, error) {
	v, err := bookOf(s).find(ref)
	if err != nil {
		return api.VM{}, err
	}
	return v.present(s, bookOf(s)), nil
}

func cores(size fleet.Resources) int { return int(size.CPU / fleet.Core) }

func (v *live) present(s *control.State, b *book) api.VM {
	g := v.Guest
	shown := api.VM{
		ID: g.ID, Name: g.Name, Owner: g.Owner, State: string(v.State), PowerState: string(v.Power), Node: v.Node, UUID: g.UUID, Adopted: g.Adopted,
		Flavor: g.Flavor, CPU: cores(g.Size), MemoryBytes: int64(g.Size.Memory), DiskBytes: int64(g.Root.Size),
		Volumes: []api.AttachedVolume{}, Owed: []api.OwedCleanUp{}, Fault: v.Fault, ReclaimAt: v.Reclaim, CreatedAt: v.Created,
	}
	if task := v.task(); task != "" {
		shown.TaskState = &task
	}
	if n, _ := s.Node(v.Node); v.Unverified && v.Node != "" || n != nil && n.Survey() == nil {
		shown.PowerState = string(fleet.PowerUnknown)
	}
	if w := v.Work; w != nil {
		shown.Operation, shown.Node = new(PresentOperation(s, *s.Operation(w.ID))), cmp.Or(v.Node, w.After.Node)
		shown.Waiting = shown.Operation.Waiting
	} else if v.waiting != "" {
		shown.Waiting = v.Node + " is being drained, and the VM cannot move yet: " + v.waiting
	}
	if g.Root.Image != nil {
		shown.Image = g.Root.Image.Name
	}
	if g.NIC != nil {
		shown.Address, _, _ = strings.Cut(g.NIC.Address, "/")
		shown.MAC = g.NIC.MAC
	}
	for _, d := range g.Volumes {
		shown.Volumes = append(shown.Volumes, api.AttachedVolume{Name: b.volumes[d.Volume].Name, Device: "/dev/disk/by-id/virtio-" + d.Volume})
	}
	for _, d := range v.Debts {
		shown.Owed = append(shown.Owed, api.OwedCleanUp{Node: d.Node, Reason: d.Why})
	}
	return shown
}

// PresentOperation returns an operation from the journal, with what only the live state knows of it.
func PresentOperation(s *control.State, op control.Operation) api.VMOperation {
	shown := api.VMOperation{ID: op.ID, VM: op.Work, Name: op.Name, State: api.State(op.State), Error: op.Result, Steps: []api.VMStep{}}
	if op.State == fleet.Succeeded {
		shown.Result, shown.Error = op.Result, ""
	}
	for _, step := range op.Steps {
		shown.Steps = append(shown.Steps, api.VMStep{Name: step.Name, Node: step.Node, State: api.State(step.State), Error: step.Result})
	}
	v := bookOf(s).vms[op.Work]
	if v == nil || v.Work == nil || v.Work.ID != op.ID || len(v.Work.Plan) == 0 {
		return shown
	}
	w := v.Work
	shown.TaskState, shown.Parked = v.task(), w.Parked != ""
	node := w.Plan[0].Node
	if w.Mishap != nil && len(w.Mishap.Unfenced) > 0 {
		node = w.Mishap.Unfenced[0]
	}
	if n, _ := s.Node(node); n != nil && n.Survey() == nil {
		why, _ := n.Unsurveyed()
		shown.Waiting = w.Name + " needs " + node + ", and " + why
	}
	return shown
}

// Unmanaged returns the domains that are not VMs. They count against their nodes' room, and are never touched.
func Unmanaged(s *control.State) []api.Domain {
	all := []api.Domain{}
	for _, d := range bookOf(s).strangers(s) {
		all = append(all, api.Domain{Node: d.node, Name: d.Name, UUID: d.UUID, PowerState: string(d.Power), CPU: cores(d.Size), MemoryBytes: int64(d.Size.Memory)})
	}
	return all
}

// Usage returns what each owner's VMs and volumes take. It is worked out from their records, so it cannot drift.
func Usage(s *control.State) []api.VMUsage {
	b, byOwner := bookOf(s), make(map[string]*api.VMUsage)
	of := func(owner string) *api.VMUsage {
		byOwner[owner] = cmp.Or(byOwner[owner], &api.VMUsage{Owner: owner})
		return byOwner[owner]
	}
	for _, v := range b.vms {
		u := of(v.Guest.Owner)
		if v.State != Deleted {
			u.VMs++
		}
		for _, size := range v.claims {
			u.CPU, u.MemoryBytes = u.CPU+cores(size), u.MemoryBytes+int64(size.Memory)
		}
	}
	for _, volume := range b.volumes {
		u := of(volume.Owner)
		u.Volumes, u.VolumeBytes = u.Volumes+1, u.VolumeBytes+int64(volume.Size)
	}
	all := []api.VMUsage{}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		all = append(all, *byOwner[owner])
	}
	return all
}
