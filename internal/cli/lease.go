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
	cmd := group("lease", "Take whole nodes, and give them back", a.leaseTakeCommand(), a.leaseListCommand(), a.leaseShowCommand(), a.leaseRenewCommand(), a.leaseReleaseCommand())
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
	limitFlag(cmd, &filter.Limit, 0, "leases")
	ownerFlag(cmd, &filter.Owner, "leases")
	cmd.Flags().BoolVar(&filter.Ended, "all", false, "those that have ended too")
	return cmd
}

func (a *app) leaseShowCommand() *cobra.Command {
	find := func(c *client.Client, ctx context.Context, ref string) (api.Lease, error) {
		return c.Lease(ctx, ref, 0)
	} //nolint:revive // it stands for a method
	return &cobra.Command{
		Use:     "show LEASE",
		Short:   "Show a lease, its nodes, and why it waits",
		Example: "  ostler lease show 3f2a9c1e",
		Args:    takes(1, 1),
		RunE:    printOne(a, find, writeLease),
	}
}

func writeLease(w io.Writer, l api.Lease) {
	t := newTable(w)
	t.field("Lease", l.ID)
	t.field("State", l.State)
	t.field("Waiting", l.Waiting)
	t.field("Nodes", strings.Join(l.Nodes, " "))
	t.field("Description", l.Description)
	t.field("Job", l.Job)
	t.field("Asked", moment(l.AskedAt)+" by "+ownerFor(l.Owner, l.Holder))
	t.field("Granted", moment(l.GrantedAt))
	t.field("Expires", moment(l.ExpiresAt))
	t.field("Ended", moment(l.EndedAt))
	t.end()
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
