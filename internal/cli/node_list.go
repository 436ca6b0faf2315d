package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

func (a *app) nodeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List nodes",
		Example: "  ostler node list --sort state\n  ostler node list --resource-class smithi --watch",
		Args:    takes(0, 0),
	}
	var filter client.NodeFilter
	cmd.Flags().StringVar(&filter.ResourceClass, "resource-class", "", "only the nodes of this `class`")
	cmd.Flags().StringVar(&filter.Sort, "sort", "name", "the `order`: name, state or resource_class")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		nodes, err := c.FindNodes(ctx, filter)
		if err != nil {
			return err
		}
		for _, n := range nodes {
			if n.State == string(fleet.NodeSuspect) && n.Verdict != nil && n.Verdict.Phase == string(blame.Braked) {
				a.notef("warning: the brake is on: %s has been convicted, and stays in service because too few nodes would be left", n.Name)
			}
		}
		return a.print(nodes, func(w io.Writer) {
			t := newTable(w, "NODE", "STATE", "CLASS", "RUNS", "CPU", "MEMORY", "LEASE", "REASON")
			for _, n := range nodes {
				slots, cpu, memory := usage(n)
				t.row(n.Name, n.State, classOf(n), slots, cpu, memory, occupant(n.Lease, n.Busy), trouble(n))
			}
			t.end()
		})
	})
	return cmd
}

func classOf(n api.Node) string {
	if n.ResourceClass == nil {
		return ""
	}
	return *n.ResourceClass
}

// occupant says who has a node and for how long, or else what keeps it busy.
func occupant(lease *api.Tenancy, busy string) string {
	if lease == nil {
		return busy
	}
	return fmt.Sprintf("%s (%s, %s)", fleet.ShortID(lease.ID), ownerFor(lease.Owner, lease.Holder), leaseAge(lease))
}

func leaseAge(lease *api.Tenancy) string {
	age := max(time.Since(lease.Since), 0)
	for _, step := range []struct{ from, unit time.Duration }{{48 * time.Hour, 24 * time.Hour}, {time.Minute, time.Minute}} {
		if age >= step.from {
			return fleet.FormatDuration(age.Truncate(step.unit))
		}
	}
	return fleet.FormatDuration(age.Truncate(time.Second))
}

// usage is empty for a node with no agent, which has no runs of its own.
func usage(n api.Node) (slots, cpu, memory string) {
	if !n.HasAgent && n.Cluster == "" || n.Kubernetes == string(fleet.Guard) {
		return "", "", ""
	}
	return fmt.Sprintf("%d/%d", n.Used.Slots, n.Capacity.Slots),
		fmt.Sprintf("%g/%g", n.Used.CPU, n.Capacity.CPU),
		fmt.Sprintf("%s/%s", fleet.Bytes(n.Used.MemoryBytes), fleet.Bytes(n.Capacity.MemoryBytes))
}

// trouble says why a node takes no work, or takes it warily.
func trouble(n api.Node) string {
	var reasons []string
	for _, h := range n.Holds {
		reasons = append(reasons, fmt.Sprintf("%s (%s)", h.Reason, h.By))
	}
	if n.Suspicion != "" {
		reasons = append(reasons, n.Suspicion)
	}
	switch {
	case n.Reachable:
	case n.Stalled != "":
		reasons = append(reasons, n.Stalled)
	case n.SilentSince.IsZero():
		reasons = append(reasons, "not ready, Kubernetes says")
	default:
		reasons = append(reasons, "silent since "+moment(n.SilentSince))
	}
	return strings.Join(reasons, "; ")
}
