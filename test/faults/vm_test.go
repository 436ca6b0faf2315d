package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/test/faults/check"
)

// actions are what may be asked of a VM in each state.
var actions = map[string][]string{
	"active":    {"live-migrate", "live-migrate", "live-migrate", "migrate", "resize", "stop", "reboot", "pause", "suspend", "shelve", "delete"},
	"stopped":   {"start"},
	"paused":    {"unpause"},
	"suspended": {"resume"},
	"resized":   {"confirm", "revert"},
	"shelved":   {"unshelve"},
	"error":     {"delete"},
}

// A tenant has one VM at a time, and writes to its disk between operations.
type tenant struct {
	vm          api.VM
	wrote, boot string
}

func (t *tenant) step(u *user) {
	call, action := check.Call{Verb: check.Operate, Name: t.vm.Name}, api.VMAction{Action: "boot"}
	if choices := actions[t.vm.State]; choices != nil {
		action.Action = choices[u.IntN(len(choices))]
	} else {
		*t, call.Name = tenant{}, u.newName()
	}
	if action.Action == "resize" {
		action.Memory = fmt.Sprint(t.vm.MemoryBytes>>20+1, "Mi")
	}
	var op api.VMOperation
	if !u.call(&call, func(ctx context.Context, c *client.Client) (err error) {
		if action.Action == "boot" {
			op, err = c.BootVM(ctx, api.VMBoot{Name: call.Name, Image: "base", VMSize: api.VMSize{Memory: "64Mi"}})
		} else {
			op, err = c.ActOnVM(ctx, t.vm.ID, action)
		}
		return err
	}) {
		return
	}
	succeeded, err := t.await(u, op)
	if err != nil {
		if u.ctx.Err() == nil {
			u.trouble("%s of VM %s was acknowledged, and then: %v", action.Action, call.Name, err)
		}
		*t = tenant{}
		return
	}
	sighting := check.Sighting{Action: action.Action, Succeeded: succeeded, VM: t.vm, Wrote: t.wrote, Boot: t.boot}
	if t.vm.UUID != "" {
		sighting.Guests = u.guests(t.vm.UUID)
	}
	u.note(func(h *check.History) { h.Sightings = append(h.Sightings, sighting) })
	t.use(u)
}

// await waits until an operation has ended, and its VM is at rest.
func (t *tenant) await(u *user, op api.VMOperation) (succeeded bool, err error) {
	ended, err := until(u, func(ctx context.Context, c *client.Client) (api.VMOperation, error) {
		return c.WatchVMOperation(ctx, op, time.Second)
	}, func(now api.VMOperation) bool { op = now; return now.State.Ended() })
	if err != nil {
		return false, err
	}
	v, err := until(u, func(ctx context.Context, c *client.Client) (api.VMDetail, error) { return c.VM(ctx, op.VM) }, func(v api.VMDetail) bool { return atRest(v.VM) })
	if refusal := (*api.Error)(nil); errors.As(err, &refusal) && refusal.Status == http.StatusNotFound {
		v.VM, err = api.VM{Name: t.vm.Name, UUID: t.vm.UUID, State: "deleted"}, nil
	}
	t.vm = v.VM
	return ended.State == api.Succeeded, err
}

func atRest(v api.VM) bool {
	return v.Operation == nil && len(v.Owed) == 0 && v.PowerState != "NOSTATE"
}

// use has a running guest write to its disk. To revert a resize would rightly undo that.
func (t *tenant) use(u *user) {
	h := u.hypervisors[t.vm.Node]
	if h == nil {
		return
	}
	t.boot = h.BootID(t.vm.UUID)
	if marker := u.newName(); t.vm.State == "active" && t.vm.PowerState == string(fleet.PowerRunning) && h.Write(t.vm.UUID, "vda", marker) == nil {
		t.wrote = marker
	}
}
