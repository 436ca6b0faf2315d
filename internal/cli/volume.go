package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) volumeCommand() *cobra.Command {
	cmd := group("volume", "Manage the disks that outlive VMs",
		a.volumeCreateCommand(), a.volumeListCommand(), a.volumeAttachCommand(), a.volumeDetachCommand(), a.volumeDeleteCommand())
	cmd.Example = "  ostler volume create data --size 20Gi\n  ostler volume attach data web1"
	return cmd
}

func (a *app) volumeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the volumes",
		Example: "  ostler volume list",
		Args:    takes(0, 0),
	}
	volumes := byOwner(cmd, "volumes", (*client.Client).Volumes, func(v api.Volume) string { return v.Owner })
	cmd.RunE = printList(a, volumes, "NAME OWNER SIZE VM CREATED DOUBT", func(v api.Volume) []string {
		return []string{v.Name, v.Owner, sizeOf(v.SizeBytes), v.VM, moment(v.CreatedAt), v.Doubt}
	})
	return cmd
}

func (a *app) volumeAttachCommand() *cobra.Command {
	return a.operating(&cobra.Command{
		Use:     "attach VOLUME VM",
		Short:   "Give a volume to a VM, running or stopped",
		Example: "  ostler volume attach data web1",
		Args:    takes(2, 2),
	}, func(ctx context.Context, c *client.Client, args []string) (api.VMOperation, error) {
		return c.ActOnVM(ctx, args[1], api.VMAction{Action: "attach", Volume: args[0]})
	})
}

func (a *app) volumeDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delete VOLUME",
		Short:   "Delete a volume that no VM has, and its data",
		Example: "  ostler volume delete data",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			v, err := c.DeleteVolume(ctx, args[0])
			return a.printVolume(v, "deleted", err)
		}),
	}
}

func (a *app) printVolume(v api.Volume, done string, err error) error {
	if err != nil {
		return err
	}
	return a.print(v, func(w io.Writer) { fmt.Fprintf(w, "volume %s, of %s, was %s\n", v.Name, sizeOf(v.SizeBytes), done) })
}

func (a *app) volumeCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME --size SIZE", Short: "Make an empty volume", Args: takes(1, 1),
		Example: "  ostler volume create data --size 20Gi",
	}
	size := cmd.Flags().String("size", "", "how large, as 20Gi")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		if *size == "" {
			return usagef(cmd, "the volume needs --size")
		}
		v, err := c.CreateVolume(ctx, api.NewVolume{Name: args[0], Size: *size})
		return a.printVolume(v, "created", err)
	})
	return cmd
}

func (a *app) volumeDetachCommand() *cobra.Command {
	return a.operating(&cobra.Command{
		Use:     "detach VOLUME [VM]",
		Short:   "Take a volume from its VM, and keep it on the server",
		Long:    "Take a volume from its VM, and keep it on the server. Unmount it in the guest first.",
		Example: "  ostler volume detach data",
		Args:    takes(1, 2),
	}, func(ctx context.Context, c *client.Client, args []string) (api.VMOperation, error) {
		volumes, err := c.Volumes(ctx)
		if err != nil {
			return api.VMOperation{}, err
		}
		named := slices.ContainsFunc(volumes, func(v api.Volume) bool { return v.Name == args[0] }) // which comes before an id
		for _, v := range volumes {
			if v.VM != "" && (v.Name == args[0] || !named && len(args[0]) >= fleet.ShortIDLength && strings.HasPrefix(v.ID, args[0])) {
				args = append(args, v.VM)
			}
		}
		if len(args) < 2 {
			return api.VMOperation{}, fleet.Refuse(fleet.NotFound, "no VM has a volume named %.80q", args[0]).Try("see the volumes with: ostler volume list")
		}
		return c.ActOnVM(ctx, args[1], api.VMAction{Action: "detach", Volume: args[0]})
	})
}
