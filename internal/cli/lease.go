package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

func (a *app) leaseCommand() *cobra.Command {
	cmd := group("lease", "Take whole nodes, and give them back", a.leaseTakeCommand(), a.leaseListCommand(), a.leaseRenewCommand(), a.leaseReleaseCommand())
	cmd.Example = "  ostler lease take --resource-class smithi --count 2 --ttl 8h\n  ostler lease list\n  ostler lease release 3f2a9c1e"
	return cmd
}

// warnOfExpiry has a command say, once for each, which of its user's leases are about to expire.
func (a *app) warnOfExpiry(cmd *cobra.Command) {
	var told sync.Map
	cmd.SetContext(client.OnLeaseExpiring(cmd.Context(), func(n api.LeaseNotice) {
		if _, before := told.LoadOrStore(n.String(), true); !before {
			renew := []string{"ostler", "lease", "renew", fleet.ShortID(n.Lease)}
			if a.site != "" {
				renew = append(renew, "--site", a.site)
			}
			a.notef("warning: your lease of %s expires in %s; to keep it: %s", n.Nodes, lease.TimeLeft(n.ExpiresAt, time.Now()), fleet.ShellWords(renew...))
		}
	}))
}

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
	flags.BoolVar(&request.Wait, "wait", false, "queue for the nodes; interrupting leaves the queue")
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
		if l, err = a.awaitLease(ctx, c, l); err != nil {
			return err
		}
		a.warnOfHolds(ctx, c, names)
		return a.printLeases(l, l)
	})
	return cmd
}

func (a *app) awaitLease(ctx context.Context, c *client.Client, l api.Lease) (api.Lease, error) {
	id := l.ID
	for told, wait := "", time.Duration(0); l.State == string(lease.Waiting); wait = time.Minute {
		var err error
		if l, err = c.Lease(client.Patient(ctx), id, wait); ctx.Err() != nil {
			if _, err := c.ReleaseLease(context.WithoutCancel(ctx), id); err != nil {
				return l, fleet.Refuse(fleet.Unavailable, "lease %s is still in the queue: %s", id, err).Try("take it out with: ostler lease release %s", id)
			}
			return l, exitInterrupted
		} else if err != nil {
			return l, err
		}
		if l.Waiting != "" && l.Waiting != told {
			told = l.Waiting
			a.notef("lease %s is waiting: %s", fleet.ShortID(id), told)
		}
	}
	if l.State != string(lease.Active) {
		return l, fleet.Refuse(fleet.Conflict, "lease %s was %s", fleet.ShortID(id), l.State).Try("take another")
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

func ownerFor(owner, holder string) string {
	return strings.TrimSuffix(owner+" for "+holder, " for ")
}

func (a *app) printLeases(value any, leases ...api.Lease) error {
	return a.print(value, func(w io.Writer) {
		t := newTable(w, "LEASE", "OWNER", "STATE", "NODES", "SINCE", "EXPIRES", "DESCRIPTION")
		for _, l := range leases {
			description := l.Description
			if l.Waiting != "" {
				description = strings.TrimSpace(fmt.Sprintf("%s (%s)", description, l.Waiting))
			}
			t.row(fleet.ShortID(l.ID), ownerFor(l.Owner, l.Holder), l.State, strings.Join(l.Nodes, ","), moment(l.GrantedAt), moment(l.ExpiresAt), description)
		}
		t.end()
	})
}

func (a *app) leaseListCommand() *cobra.Command {
	var filter client.LeaseFilter
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the leases that are active or waiting, newest first",
		Example: "  ostler lease list\n  ostler lease list --owner alice --all",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			leases, err := client.Collect(c.Leases(ctx, filter))
			if err != nil {
				return err
			}
			return a.printLeases(leases, leases...)
		}),
	}
	cmd.Flags().StringVar(&filter.Owner, "owner", "", "only this user's leases")
	cmd.Flags().BoolVar(&filter.Ended, "all", false, "those that have ended too")
	return cmd
}

func (a *app) leaseRenewCommand() *cobra.Command {
	var request api.Renewal
	cmd := &cobra.Command{
		Use:     "renew LEASE",
		Short:   "Have a lease last longer",
		Example: "  ostler lease renew 3f2a9c1e --ttl 8h",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			l, err := c.RenewLease(ctx, args[0], request)
			if err != nil {
				return err
			}
			return a.printLeases(l, l)
		}),
	}
	cmd.Flags().StringVar(&request.TTL, "ttl", "", "how long from now, as 8h (default: as long as it was last given)")
	return cmd
}

func (a *app) leaseReleaseCommand() *cobra.Command {
	var nodes []string
	cmd := &cobra.Command{
		Use:     "release LEASE",
		Short:   "Give a lease's nodes back",
		Long:    "Give a lease's nodes back, or take it out of the queue. It is safe to repeat.",
		Example: "  ostler lease release 3f2a9c1e",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			release := c.ReleaseLease
			if slices.Contains(nodes, "") { // which would ask for them all
				return fleet.Refuse(fleet.Invalid, "--node names no node").Try("give a name, or leave the flag out to release them all")
			} else if len(nodes) > 0 {
				release = func(ctx context.Context, ref string) (api.Lease, error) { return c.ReleaseNodes(ctx, ref, nodes) }
			}
			l, err := release(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(l, func(w io.Writer) { fmt.Fprintf(w, "lease %s is %s\n", fleet.ShortID(l.ID), l.State) })
		}),
	}
	cmd.Flags().StringArrayVar(&nodes, "node", nil, "give back only this `node`, and keep the rest; may be repeated")
	return cmd
}
