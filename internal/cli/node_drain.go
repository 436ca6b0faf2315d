package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) nodeDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain NODE",
		Short:   "Place a hold on a node, and wait for its work to end",
		Long:    "Place a hold on a node, and wait for its work to end. Nothing is stopped. The\nhold stays until `ostler node up`, even if the wait is interrupted.",
		Example: "  ostler node drain node3 --reason 'kernel upgrade' && ssh node3 reboot",
		Args:    takes(1, 1),
	}
	reason := cmd.Flags().String("reason", "drained", "why, for whoever finds the node down")
	timeout := cmd.Flags().Duration("timeout", 0, "give up waiting after this long")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		n, err := c.MarkDown(ctx, args[0], *reason)
		if err != nil {
			return err
		}
		for start, told := time.Now(), 0; n.Used.Slots > 0; {
			runs := count(n.Used.Slots, "run")
			switch {
			case len(n.Holds) == 0:
				return fleet.Refuse(fleet.Conflict, "node %s was brought up while it was draining", n.Name).Try("see by whom with: ostler events --node %s", n.Name)
			case *timeout > 0 && time.Since(start) >= *timeout:
				return fleet.Refuse(fleet.Unavailable, "node %s still has %s after %s", n.Name, runs, *timeout).Try("wait again, or find and cancel them with: ostler node show %s", n.Name)
			case told != n.Used.Slots:
				told = n.Used.Slots
				a.notef("waiting for %s on %s", runs, n.Name)
			}
			select {
			case <-time.After(refresh):
			case <-ctx.Done():
				return ctx.Err()
			}
			detail, err := c.Node(client.Patient(ctx), n.Name)
			if err != nil {
				return err
			}
			n = detail.Node
		}
		return a.printNodeState(n, nil)
	})
	return cmd
}
