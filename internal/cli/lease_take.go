package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

func (a *app) leaseTakeCommand() *cobra.Command {
	var request api.LeaseRequest
	cmd := &cobra.Command{
		Use:   "take (--flavor F | --resource-class C | NODE...)",
		Short: "Take whole nodes, all or none",
		Long: `Take whole nodes, all or none. If they are not free it fails at once with the
reason, or with --wait queues for them. An admin may name a node that is down.`,
		Example: "  ostler lease take --resource-class smithi --count 2 --ttl 8h --description 'bisecting a hang'",
	}
	keyed := keyFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&request.Flavor, "flavor", "", "take nodes that match this flavor")
	flags.StringVar(&request.ResourceClass, "resource-class", "", "take nodes of this class")
	flags.IntVar(&request.Count, "count", 0, "how many (default: one, or all that are named)")
	flags.StringVar(&request.Description, "description", "", "what they are for")
	flags.StringVar(&request.Holder, "holder", "", "whom they are for, as free text")
	flags.StringVar(&request.TTL, "ttl", "", "release them after this long, as 8h, unless renewed")
	timeout := waitFlags(cmd, &request.Wait, "queue for the nodes; interrupting it, or giving up, leaves the queue")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, names []string) error {
		if request.Nodes = names; flags.Changed("count") {
			if err := checkRange(cmd, "count", request.Count, lease.MaxNodes); err != nil {
				return err
			}
		}
		// An interrupt must not lose the id of a lease that it is to give up.
		l, err := c.TakeLease(keyed(context.WithoutCancel(ctx)), request)
		if err != nil {
			return err
		}
		if l, err = a.awaitLease(ctx, c, l, timeout); err != nil {
			return err
		}
		a.warnOfHolds(ctx, c, names)
		return a.printLeases(l, l)
	})
	return cmd
}

// awaitLease returns a lease once it is granted. If the wait ends first, it takes the lease out of the queue.
func (a *app) awaitLease(ctx context.Context, c *client.Client, l api.Lease, timeout *patience) (api.Lease, error) {
	waiting, stop := timeout.bound(ctx)
	defer stop()
	id, short := l.ID, fleet.ShortID(l.ID)
	for tell, wait := a.teller(), time.Duration(0); l.State == string(lease.Waiting); wait = time.Minute {
		var err error
		if l, err = c.Lease(client.Patient(waiting), id, wait); waiting.Err() != nil {
			if _, err := c.ReleaseLease(context.WithoutCancel(ctx), id); err != nil {
				return l, fleet.Refuse(fleet.Unavailable, "lease %s is still in the queue: %s", id, err).Try("take it out with: ostler lease release %s", id)
			} else if ranOut(waiting) {
				return l, fleet.Refuse(fleet.Unavailable, "lease %s was not granted within %s, and has left the queue", short, timeout).Try("ask again, or see who has the nodes with: ostler lease list")
			}
			return l, exitInterrupted
		} else if err != nil {
			return l, err
		}
		if l.Waiting != "" {
			tell("lease %s is waiting: %s", short, l.Waiting)
		}
	}
	if l.State != string(lease.Active) {
		return l, fleet.Refuse(fleet.Conflict, "lease %s was %s", short, l.State).Try("take another")
	}
	return l, nil
}

func (a *app) warnOfHolds(ctx context.Context, c *client.Client, names []string) {
	for _, name := range names {
		if n, err := c.Node(ctx, name); err == nil && len(n.Holds) > 0 {
			a.notef("warning: %s is down, and stays so: %s", name, n.Holds[0].Reason)
		}
	}
}
