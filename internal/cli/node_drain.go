package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) nodeDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drain NODE",
		Short:   "Place a hold on a node, move its instances and VMs, and wait for its jobs",
		Long:    "Place a hold on a node, move its instances and VMs to other nodes, and wait for\nits jobs to end. No job is stopped. The hold stays until `ostler node up`, even if\nthe wait is interrupted.",
		Example: "  ostler node drain node3 --reason 'kernel upgrade' && ssh node3 reboot",
		Args:    takes(1, 1),
	}
	reason := cmd.Flags().String("reason", "drained", "why, for whoever finds the node down")
	timeout := timeoutFlag(cmd, "give up waiting after this long")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		n, err := c.Drain(ctx, args[0], *reason)
		if err != nil {
			return err
		}
		waiting, stop := timeout.bound(client.Patient(ctx))
		defer stop()
		if n, err = a.awaitDrained(waiting, c, n); err != nil && ranOut(waiting) {
			return fleet.Refuse(fleet.Unavailable, "node %s still has %s after %s", n.Name, workOn(n), timeout).Try("wait again, or find and cancel them with: ostler node show %s", n.Name)
		}
		return a.printNodeState(n, err)
	})
	return cmd
}

// awaitDrained returns a node once it has no work, or with an error as it was last seen to have some.
func (a *app) awaitDrained(ctx context.Context, c *client.Client, n api.Node) (api.Node, error) {
	for tell, noted := a.teller(), make(map[string]string); n.Used.Slots+n.VMs > 0; {
		if len(n.Holds) == 0 {
			return n, fleet.Refuse(fleet.Conflict, "node %s was brought up while it was draining", n.Name).Try("see by whom with: ostler events --node %s", n.Name)
		}
		tell("waiting for %s on %s", workOn(n), n.Name)
		if err := sleep(ctx, refresh); err != nil {
			return n, err
		}
		detail, err := c.Node(ctx, n.Name)
		if err != nil {
			return n, err
		}
		if err := cmp.Or(a.noteUnmoved(ctx, c, detail.Runs, noted), a.noteUnmovedVMs(ctx, c, detail.Node, noted)); err != nil {
			return n, err
		}
		n = detail.Node
	}
	return n, nil
}

func workOn(n api.Node) string {
	runs := count(n.Used.Slots, "run")
	if n.VMs == 0 {
		return runs
	}
	return strings.TrimPrefix(runs+" and ", "0 runs and ") + count(n.VMs, "VM")
}

// noteUnmoved says why each of a node's instances has yet to move, unless it has said so.
func (a *app) noteUnmoved(ctx context.Context, c *client.Client, runs []api.Run, noted map[string]string) error {
	if !slices.ContainsFunc(runs, func(r api.Run) bool { return r.Service != "" }) {
		return nil
	}
	services, err := c.Services(ctx)
	for _, s := range services {
		for _, role := range s.Roles {
			for _, w := range role.Waiting {
				name := instanceName(role.Name, w.Index)
				here := slices.ContainsFunc(runs, func(r api.Run) bool { return r.Service == s.Name && r.Instance == name })
				if which := name + " of " + s.Name; here && noted[which] != w.Reason {
					noted[which] = w.Reason
					a.notef("%s cannot move yet: %s", which, w.Reason)
				}
			}
		}
	}
	return err
}

func (a *app) noteUnmovedVMs(ctx context.Context, c *client.Client, n api.Node, noted map[string]string) error {
	if n.VMs == 0 {
		return nil
	}
	vms, err := c.VMs(ctx)
	for _, v := range vms {
		why := v.Waiting
		if v.State == "resized" && v.Node != n.Name {
			why = "its resize has yet to be confirmed, so it may have an old copy here"
		} else if v.Node != n.Name {
			continue
		}
		if why != "" && noted[v.ID] != why {
			noted[v.ID] = why
			a.notef("VM %s: %s", v.Name, why)
		}
	}
	return err
}
