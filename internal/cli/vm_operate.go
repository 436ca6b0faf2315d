package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

// vmOperationCommands returns a command for each operation on a VM that exists.
func (a *app) vmOperationCommands() (commands []*cobra.Command) {
	// add's command takes an image's name too, if its usage has room for one.
	// Each of its examples is what follows the VM's name.
	add := func(use, short string, examples ...string) (*cobra.Command, *api.VMAction) {
		words := strings.Fields(use)
		cmd, action := &cobra.Command{Use: use, Short: short, Args: takes(len(words)-1, len(words)-1)}, &api.VMAction{}
		if examples == nil {
			examples = []string{""}
		}
		for i, rest := range examples {
			examples[i] = strings.TrimRight("  ostler vm "+words[0]+" web1 "+rest, " ")
		}
		cmd.Example = strings.Join(examples, "\n")
		commands = append(commands, a.operating(cmd, func(ctx context.Context, c *client.Client, args []string) (api.VMOperation, error) {
			if action.Action = words[0]; len(args) > 1 {
				action.Name = args[1]
			}
			for _, variant := range []string{"soft", "live"} {
				if chosen, _ := cmd.Flags().GetBool(variant); chosen {
					action.Action = variant + "-" + action.Action
				}
			}
			return c.ActOnVM(ctx, args[0], *action)
		}))
		return cmd, action
	}
	const hard, to = "cut the power at once, rather than ask the guest to shut down", "the node to go to (default: the placer's choice)"

	add("start VM", "Start a VM that is stopped")
	cmd, action := add("stop VM", "Shut a VM down", "", "--hard")
	cmd.Flags().BoolVar(&action.Hard, "hard", false, hard)
	cmd, action = add("reboot VM", "Shut a VM down, and start it again", "", "--hard")
	cmd.Flags().BoolVar(&action.Hard, "hard", false, hard)
	add("pause VM", "Freeze a VM in memory")
	add("unpause VM", "Let a paused VM run on")
	add("suspend VM", "Save a VM's memory to its node's disk, and stop it")
	add("resume VM", "Let a suspended VM run on")

	cmd, action = add("delete VM", "Delete a VM and its disk, and keep its volumes", "", "--soft")
	cmd.Flags().Bool("soft", false, "only stop it, and delete it later unless it is restored")
	cmd.Flags().BoolVar(&action.Force, "force", false, "give up any operation, and what has been written to its volumes")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("soft") && cmd.Flags().Changed("force") {
			return usagef(cmd, "--soft can be undone, and --force cannot; give only one")
		}
		return nil
	}
	add("cancel VM", "Stop a VM's operation, and roll it back")
	add("restore VM", "Undo a soft delete")

	cmd, action = add("rescue VM", "Boot a VM from a fresh disk, with its own attached", "--image debian-12")
	cmd.Flags().StringVar(&action.Image, "image", "", "the image to boot (default: the VM's own)")
	add("unrescue VM", "Boot a rescued VM from its own disk again")
	cmd, action = add("rebuild VM", "Replace a VM's disk with a fresh one, and keep its address and volumes", "--image before-upgrade")
	cmd.Flags().StringVar(&action.Image, "image", "", "an image, a snapshot or a backup (default: the VM's own image)")

	add("snapshot VM IMAGE", "Make an image of a VM's disk", "before-upgrade")
	cmd, action = add("backup VM", "Make an image of a VM's disk, and remove the oldest such", "--series daily --rotation 7")
	cmd.Flags().StringVar(&action.Name, "name", "", "the image's name (default: the VM's, with the time)")
	cmd.Flags().StringVar(&action.Series, "series", "", "which backups are rotated together, as daily or weekly")
	cmd.Flags().IntVar(&action.Rotation, "rotation", 0, "how many of the series to keep (default: as many as last time, or 7)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if rotation, _ := cmd.Flags().GetInt("rotation"); cmd.Flags().Changed("rotation") && rotation < 1 {
			return usagef(cmd, "--rotation must be 1 or more, not %d", rotation)
		}
		return nil
	}

	cmd, action = add("resize VM", "Restart a VM with another size, until that is confirmed or reverted", "--memory 8Gi")
	sizeFlags(cmd, &action.VMSize)
	cmd.Flags().StringVar(&action.To, "to", "", "the node to go to (default: its own, if that has room)")
	add("confirm VM", "Keep a resize, and drop the old copy")
	add("revert VM", "Undo a resize, and what has been written to the disk since")
	cmd, action = add("migrate VM", "Move a VM to another node", "", "--live --to host2")
	cmd.Flags().Bool("live", false, "keep it running, rather than shut it down")
	cmd.Flags().StringVar(&action.To, "to", "", to)
	add("shelve VM", "Stop a VM, and keep its disks on the server rather than on a node")
	cmd, action = add("unshelve VM", "Start a shelved VM", "", "--to host2")
	cmd.Flags().StringVar(&action.To, "to", "", to)
	return commands
}
