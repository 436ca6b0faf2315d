package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) vmWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait VM",
		Short:   "Wait for a VM's operation to end",
		Example: "  ostler vm migrate web1 --detach && ostler vm wait web1 --timeout 10m",
		Args:    takes(1, 1),
	}
	timeout := timeoutFlag(cmd, "give up after this long, and leave the operation going")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		waiting, stop := timeout.bound(ctx)
		defer stop()
		err := a.awaitVM(waiting, c, args[0])
		if err != nil && ranOut(waiting) {
			return fleet.Refuse(fleet.Unavailable, "the operation on VM %s has not ended after %s", args[0], timeout).Try("wait again, or see why with: ostler vm show %s", args[0])
		}
		return err
	})
	return cmd
}

func (a *app) awaitVM(ctx context.Context, c *client.Client, ref string) error {
	v, err := c.VM(client.Patient(ctx), ref)
	switch {
	case err != nil:
		return err
	case v.Operation != nil:
		return a.seeThrough(ctx, c, *v.Operation, api.Succeeded)
	case v.Fault != "":
		return fleet.Refuse(fleet.Conflict, "VM %s is %s: %s", v.Name, v.State, v.Fault).Try("see it with: ostler vm show %s", v.Name)
	}
	return a.printVMState(v.VM)
}

// seeThrough shows an operation's steps until it ends, and then prints its VM if it has ended as was wanted.
func (a *app) seeThrough(ctx context.Context, c *client.Client, op api.VMOperation, wanted api.State) (err error) {
	show := "see it with: ostler vm show " + fleet.ShortID(op.VM)
	for shown, waiting := 0, ""; ; {
		for ; shown < len(op.Steps); shown++ {
			step := op.Steps[shown]
			a.notef("%s: %s on %s", op.Name, step.Name, step.Node)
		}
		if op.State.Ended() {
			break
		}
		if op.Parked {
			return fleet.Refuse(fleet.Unavailable, "%s; it goes on when the node is back", op.Waiting).Try("%s", show)
		}
		if op.Waiting != waiting && op.Waiting != "" {
			a.notef("%s", op.Waiting)
		}
		waiting = op.Waiting
		if op, err = c.WatchVMOperation(client.Patient(ctx), op, 2*time.Second); err != nil {
			return err
		}
	}
	switch {
	case op.State == api.Succeeded && wanted != op.State:
		return fleet.Refuse(fleet.Conflict, "the %s had come too far to be cancelled, and is done", op.Name).Try("%s", show)
	case op.State != wanted && op.Name == "delete":
		show += "; to do without what is on its node, add --force"
		fallthrough
	case op.State != wanted:
		return fleet.Refuse(fleet.Conflict, "the %s %s: %s", op.Name, outcomeOf(op.State), op.Error).Try("%s", show)
	case op.Result != "":
		a.notef("%s", op.Result)
	}
	v, err := c.VM(client.Patient(ctx), op.VM)
	if isNotFound(err) {
		v.VM, err = api.VM{ID: op.VM, State: "deleted", PowerState: string(fleet.PowerNone), Volumes: []api.AttachedVolume{}, Owed: []api.OwedCleanUp{}}, nil
	}
	if err != nil {
		return err
	}
	return a.printVMState(v.VM)
}

func (a *app) printVMState(v api.VM) error {
	for _, owed := range v.Owed {
		a.notef("clean-up is owed to %s: %s", owed.Node, owed.Reason)
	}
	return a.print(v, func(w io.Writer) {
		switch {
		case v.State == "deleted":
			fmt.Fprintln(w, "the VM is deleted")
		case v.State == "resized":
			fmt.Fprintf(w, "VM %s is resized, on %s. Keep that with `ostler vm confirm %[1]s`, or undo it with `ostler vm revert %[1]s`\n", v.Name, v.Node)
		case v.Node == "":
			fmt.Fprintf(w, "VM %s is %s\n", v.Name, v.State)
		case v.Address == "":
			fmt.Fprintf(w, "VM %s is %s, on %s\n", v.Name, v.State, v.Node)
		default:
			fmt.Fprintf(w, "VM %s is %s, on %s at %s\n", v.Name, v.State, v.Node, v.Address)
		}
	})
}
