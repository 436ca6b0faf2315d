package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

func (a *app) nodeCommand() *cobra.Command {
	cmd := group("node", "Keep the inventory of nodes, and take them out of service",
		a.nodeAddCommand(), a.nodeSetCommand(), a.nodeImportCommand(), a.nodeExportCommand(), a.nodeReportsCommand(),
		a.nodeListCommand(), a.nodeShowCommand(), a.nodeDownCommand(), a.nodeDrainCommand(), a.nodePowerCommand(), a.nodeReimageCommand(), a.nodeFreeCommand(), a.nodeUpCommand(), a.nodeRevokeCommand(), a.nodeRemoveCommand())
	cmd.Example = "  ostler node list\n  ostler node down node3 --reason 'fan is failing'\n  ostler node up node3"
	return cmd
}

func (a *app) nodeDownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "down NODE --reason TEXT",
		Short:   "Place a hold on a node, so that it takes no new work",
		Long:    "Place a hold on a node, so that it takes no new work. Its runs are left to finish.",
		Example: "  ostler node down node3 --reason 'fan is failing'",
		Args:    takes(1, 1),
	}
	reason := cmd.Flags().String("reason", "", "what is wrong, for whoever finds the node down")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		if *reason == "" {
			return usagef(cmd, "a hold needs a --reason")
		}
		return a.printNodeState(c.MarkDown(ctx, args[0], *reason))
	})
	return cmd
}

func (a *app) nodeUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up NODE",
		Short: "Lift a node's hold, and start its evidence afresh",
		Long: `Lift a node's hold, and start its evidence afresh.

If it has several holds, or a hold and a device that is out of service, they are
listed and none is lifted. --reason and --hold lift only those that they name,
and leave the evidence behind any other.`,
		Example: "  ostler node up node3\n  ostler node up node3 --reason maintenance\n  ostler node up node3 --all",
		Args:    takes(1, 1),
	}
	var which api.Lift
	cmd.Flags().StringVar(&which.Reason, "reason", "", "lift only the holds that have this reason")
	cmd.Flags().StringSliceVar(&which.Holds, "hold", nil, "lift only the hold that has this `id`, or return a device such as gpu=0")
	cmd.Flags().BoolVar(&which.All, "all", false, "lift all of its holds")
	cmd.Flags().BoolVar(&which.Provide, "provide", false, "also make it available, if it is only enrolled through Ironic's API")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		// An unset variable in a script must not turn "this hold" into "whichever it has".
		if cmd.Flags().Changed("reason") && which.Reason == "" || cmd.Flags().Changed("hold") && strings.Join(which.Holds, "") == "" {
			return usagef(cmd, "--reason and --hold cannot be empty")
		}
		return a.printNodeState(c.Lift(ctx, args[0], which))
	})
	return cmd
}

func (a *app) printNodeState(n api.Node, err error) error {
	if err != nil {
		return err
	}
	return a.print(n, func(w io.Writer) {
		fmt.Fprintf(w, "node %s is %s%s\n", n.Name, screenOf(w).state(n.State), line(because(trouble(n))))
	})
}

func (a *app) nodeRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove NODE",
		Short:   "Forget a node, and revoke its certificate",
		Long:    "Forget a node, and revoke its certificate. Its name is then free to join again.\nThe history of its runs is kept.",
		Example: "  ostler node remove node3",
		Args:    takes(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "end the node's open runs, rather than refuse")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		removed, err := c.RemoveNode(ctx, args[0], *force)
		if err != nil {
			return err
		}
		return a.print(removed, func(w io.Writer) { fmt.Fprintf(w, "node %s was removed\n", removed.Name) })
	})
	return cmd
}
