package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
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
	keyed := keyFlag(cmd)
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		op, err := begin(keyed(ctx), c, args)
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
	return a.operating(cmd, func(ctx context.Context, c *client.Client, args []string) (op api.VMOperation, err error) {
		if ask.Name = args[0]; ask.Image == "" {
			return op, usagef(cmd, "the VM needs --image")
		}
		if ask.SSHKey, err = publicKey(*keyFile); err != nil {
			return op, err
		}
		return c.BootVM(ctx, ask)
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
