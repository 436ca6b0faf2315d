package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

func (a *app) imageCommand() *cobra.Command {
	cmd := group("image", "Manage the images that VMs start from", a.imageAddCommand(), a.imageListCommand(), a.imageRemoveCommand())
	cmd.Example = "  ostler image add debian-12 debian-12-genericcloud-amd64.qcow2\n  ostler image list"
	return cmd
}

func (a *app) imageListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the images, snapshots and backups, oldest first",
		Example: "  ostler image list",
		Args:    takes(0, 0),
	}
	images := byOwner(cmd, "images", (*client.Client).Images, func(i api.Image) string { return i.Owner })
	cmd.RunE = printList(a, images, "NAME ID KIND OWNER SIZE VM CREATED", func(i api.Image) []string {
		if i.Missing {
			i.Kind += ",missing"
		}
		return []string{i.Name, fleet.ShortID(i.ID), i.Kind, i.Owner, sizeOf(i.SizeBytes), i.VM, moment(i.CreatedAt)}
	})
	return cmd
}

func (a *app) imageRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove IMAGE",
		Short:   "Forget an image; VMs that have it go on",
		Example: "  ostler image remove debian-12",
		Args:    takes(1, 1),
		RunE:    printOne(a, (*client.Client).RemoveImage, func(w io.Writer, i api.Image) { fmt.Fprintf(w, "%s %s was removed\n", i.Kind, i.Name) }),
	}
}

func (a *app) imageAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add NAME FILE",
		Short:   "Send a qcow2 or raw disk to the server, as an image",
		Long:    "Send a qcow2 or raw disk to the server, as an image. Any user may boot an admin's.\nWith --kernel, that is booted directly, and the disk needs no boot loader.",
		Example: "  ostler image add debian-12 debian-12-genericcloud-amd64.qcow2",
		Args:    takes(2, 2),
	}
	var ask api.NewImage
	kernel, initrd := cmd.Flags().String("kernel", "", "a kernel's file"), cmd.Flags().String("initrd", "", "its initial RAM disk")
	cmd.Flags().StringVar(&ask.Cmdline, "cmdline", "", "its command line")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		// What can be refused is, before gigabytes are sent. The disk goes first, since it takes longest.
		ask.Name = args[0]
		files := []struct {
			path string
			sum  *string
		}{{args[1], &ask.Disk}, {*kernel, &ask.Kernel}, {*initrd, &ask.Initrd}}
		err := vm.CheckImage(fleet.Image{Name: ask.Name, Kernel: *kernel, Initrd: *initrd, Cmdline: ask.Cmdline})
		for i, f := range files {
			if f.path != "" || i == 0 {
				d, unreadable := blob.Inspect(f.path)
				if unreadable != nil {
					err = errors.Join(err, disk.Unreadable(f.path, unreadable))
				} else if i == 0 && d.Unfit != "" {
					err = errors.Join(err, vm.UnfitImage(f.path, d.Unfit))
				}
			}
		}
		for _, f := range files {
			if err == nil && f.path != "" {
				*f.sum, err = a.sendFile(ctx, c, f.path)
			}
		}
		if err != nil {
			return err
		}
		image, err := c.AddImage(ctx, ask)
		if err != nil {
			return err
		}
		return a.print(image, func(w io.Writer) {
			fmt.Fprintf(w, "image %s was added: %s, of %s\n", image.Name, image.Format, sizeOf(image.SizeBytes))
		})
	})
	return cmd
}

func (a *app) sendFile(ctx context.Context, c *client.Client, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", disk.Unreadable(path, err)
	}
	defer file.Close()
	a.notef("sending %s", path)
	return c.SendFile(ctx, file)
}
