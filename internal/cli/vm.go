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

func (a *app) vmCommand() *cobra.Command {
	cmd := group("vm", "Boot, change and move virtual machines",
		a.vmBootCommand(), a.vmListCommand(), a.vmShowCommand(), a.vmConsoleCommand(), a.vmWaitCommand(), a.vmUsageCommand(), a.vmAdoptCommand(), a.vmTableCommand())
	cmd.AddCommand(a.vmOperationCommands()...)
	cmd.Long = "Boot, change and move virtual machines.\n\nA command waits for its operation and shows each step, unless given --detach.\nInterrupting it leaves the operation going."
	cmd.Example = "  ostler vm boot web1 --image debian-12 --flavor small\n  ostler vm list\n  ostler vm migrate web1 --live"
	return cmd
}

// operating gives a command its body: it begins an operation on a VM, and unless told otherwise sees it through.
func (a *app) operating(cmd *cobra.Command, begin func(context.Context, *client.Client, []string) (api.VMOperation, error)) *cobra.Command {
	detach := cmd.Flags().BoolP("detach", "d", false, "print the operation's id, and do not wait")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		op, err := begin(ctx, c, args)
		if err != nil {
			return err
		} else if *detach {
			return a.print(op, func(w io.Writer) { fmt.Fprintln(w, op.ID) })
		}
		if cmd.Name() == "cancel" {
			return a.seeThrough(ctx, c, op, api.Cancelled)
		}
		return a.seeThrough(ctx, c, op, api.Succeeded)
	})
	return cmd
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

func (a *app) vmWaitCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "wait VM",
		Short:   "Wait for a VM's operation to end",
		Example: "  ostler vm migrate web1 --detach && ostler vm wait web1",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			v, err := c.VM(client.Patient(ctx), args[0])
			switch {
			case err != nil:
				return err
			case v.Operation != nil:
				return a.seeThrough(ctx, c, *v.Operation, api.Succeeded)
			case v.Fault != "":
				return fleet.Refuse(fleet.Conflict, "VM %s is %s: %s", v.Name, v.State, v.Fault).Try("see it with: ostler vm show %s", v.Name)
			}
			return a.printVMState(v.VM)
		}),
	}
}

func sizeFlags(cmd *cobra.Command, size *api.VMSize) {
	cmd.Flags().StringVar(&size.Flavor, "flavor", "", "a flavor, which gives it a size and says what its node must have")
	cmd.Flags().StringVar(&size.CPU, "cpu", "", "how many cores, in place of the flavor's")
	cmd.Flags().StringVar(&size.Memory, "memory", "", "how much memory, as 4Gi")
	cmd.Flags().StringVar(&size.Disk, "disk", "", "how large a disk, as 20Gi")
}

func (a *app) vmBootCommand() *cobra.Command {
	var ask api.VMBoot
	cmd := &cobra.Command{
		Use:     "boot NAME --image IMAGE",
		Short:   "Make a VM, and start it",
		Long:    "Make a VM, and start it. With no flavor it has one core, 1Gi of memory, and a disk\nas large as its image.",
		Example: "  ostler vm boot web1 --image debian-12 --flavor small --volume data",
		Args:    takes(1, 1),
	}
	sizeFlags(cmd, &ask.VMSize)
	cmd.Flags().StringVar(&ask.Image, "image", "", "the image that its disk starts from")
	cmd.Flags().StringArrayVar(&ask.Volumes, "volume", nil, "a volume to attach; may be given several times")
	cmd.Flags().StringVar(&ask.On, "on", "", "the only node that will do")
	keyFile := cmd.Flags().String("ssh-key", "", "a public key's file, for cloud-init (default: your own, in ~/.ssh)")
	keyed := keyFlag(cmd)
	return a.operating(cmd, func(ctx context.Context, c *client.Client, args []string) (op api.VMOperation, err error) {
		if ask.Name = args[0]; ask.Image == "" {
			return op, usagef(cmd, "the VM needs --image")
		}
		if ask.SSHKey, err = publicKey(*keyFile); err != nil {
			return op, err
		}
		return c.BootVM(keyed(ctx), ask)
	})
}

func (a *app) vmAdoptCommand() *cobra.Command {
	var ask api.VMAdoption
	cmd := &cobra.Command{
		Use:     "adopt NODE DOMAIN",
		Short:   "Take over a libvirt domain where it is",
		Long:    "Take over a libvirt domain, by its name or UUID, and leave it running as it is.\n`ostler vm list --unmanaged` shows those that there are.",
		Example: "  ostler vm adopt host1 legacy-db --name db1",
		Args:    takes(2, 2),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			ask.Node, ask.Domain = args[0], args[1]
			v, err := c.AdoptDomain(ctx, ask)
			if err != nil {
				return err
			} else if v.Operation != nil {
				return a.seeThrough(ctx, c, *v.Operation, api.Succeeded)
			}
			return a.printVMState(v)
		}),
	}
	cmd.Flags().StringVar(&ask.Name, "name", "", "the VM's name (default: the domain's)")
	cmd.Flags().StringVar(&ask.Owner, "owner", "", "the user that it is to belong to (default: you)")
	return cmd
}
