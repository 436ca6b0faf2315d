package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

func (a *app) nodeCommand() *cobra.Command {
	cmd := group("node", "Keep the inventory of nodes, and take them out of service",
		a.nodeAddCommand(), a.nodeSetCommand(), a.nodeImportCommand(), a.nodeExportCommand(), a.nodeReportsCommand(),
		a.nodeListCommand(), a.nodeShowCommand(), a.nodeDownCommand(), a.nodeDrainCommand(), a.nodePowerCommand(), a.nodeReimageCommand(), a.nodeFreeCommand(), a.nodeUpCommand(), a.nodeRevokeCommand(), a.nodeRemoveCommand())
	cmd.Example = "  ostler node list\n  ostler node down node3 --reason 'fan is failing'\n  ostler node up node3"
	return cmd
}

func (a *app) nodeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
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
	if !n.Reachable && n.SilentSince.IsZero() {
		reasons = append(reasons, "not ready, Kubernetes says")
	} else if !n.Reachable {
		reasons = append(reasons, "silent since "+moment(n.SilentSince))
	}
	return strings.Join(reasons, "; ")
}

func (a *app) nodeShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NODE",
		Short:   "Show a node, its inventory, its holds and its runs",
		Example: "  ostler node show node3",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			n, err := c.Node(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(n, func(w io.Writer) { writeNode(w, n) })
		}),
	}
}

func writeNode(w io.Writer, n api.NodeDetail) {
	t := newTable(w)
	t.field("Node", n.Name)
	t.field("State", n.State)
	if !n.RevokedAt.IsZero() {
		t.field("Revoked", moment(n.RevokedAt)+"; it needs --join with a newer join token")
	}
	t.field("Kubernetes", n.Kubernetes)
	t.field("Cluster", n.Cluster)
	for _, h := range n.Holds {
		t.field("Hold", fmt.Sprintf("%s (by %s, at %s)", h.Reason, h.By, moment(h.At)))
	}
	if l := n.Lease; l != nil {
		t.field("Lease", occupant(l, "")+because(l.Description))
		t.field("Lease expires", moment(l.ExpiresAt))
	}
	t.field("Busy", n.Busy)
	t.field("Suspect", n.Suspicion)
	if v := n.Verdict; v != nil {
		t.field("Verdict", fmt.Sprintf("%s (at %s)", v.Reason, moment(v.At)))
		if v.Relapses > 0 {
			t.field("Relapses", strconv.Itoa(v.Relapses))
		}
		t.field("Probation from", moment(v.Until))
	}
	if n.Evidence > 0 {
		t.field("Evidence", fmt.Sprintf("%.0f%% of what would convict it", 100*n.Evidence))
	}
	t.field("Silent since", moment(n.SilentSince))
	writeInventory(t, n.Node)
	writeAgent(t, n.Node)
	for name, count := range fleet.CountsOf(n.Capacity.Resources).All {
		t.field("Resource", fmt.Sprintf("%s: %d of %d free", name, max(count-n.Used.Resources[name], 0), count))
	}
	for _, d := range n.Devices {
		if d.Fault != "" {
			t.field("Device down", fmt.Sprintf("%s %s %s (at %s)", d.Resource, d.ID, d.Fault, moment(d.Since)))
		}
	}
	t.field("Unknown runs", strings.Join(n.UnknownRuns, " "))
	t.end()
	if len(n.Runs) > 0 {
		fmt.Fprintln(w)
		t = newTable(w, "JOB", "TASK", "ATTEMPT", "SINCE")
		for _, r := range n.Runs {
			t.row(workOf(r.Job, r.Service), cmp.Or(r.Instance, strconv.Itoa(r.Task)), strconv.Itoa(r.Attempt), moment(r.AssignedAt))
		}
		t.end()
	}
	if len(n.Convicting) > 0 {
		fmt.Fprintln(w, "\nThe runs behind the verdict:")
		t = newTable(w, "RUN", "JOB", "TASK", "ENDED", "CATEGORY")
		for _, r := range n.Convicting {
			t.row(fleet.ShortID(r.ID), workOf(r.Job, r.Service), cmp.Or(r.Instance, strconv.Itoa(r.Task)), moment(r.EndedAt), categoryName(r.Category, r.Subcategory))
		}
		t.end()
	}
}

func writeInventory(t table, n api.Node) {
	t.field("Class", classOf(n))
	t.field("Address", n.Address)
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		t.field("Property", name+"="+n.Properties[name])
	}
	for _, name := range slices.Sorted(maps.Keys(n.Capabilities)) {
		t.field("Capability", name+"="+strings.Join(n.Capabilities[name], ","))
	}
	t.field("Traits", strings.Join(n.Traits, " "))
	if n.Runner {
		t.field("Runner", "yes, so it takes no ordinary jobs")
	}
	if p := n.Power; p != nil {
		t.field("Power", strings.TrimSpace(p.Kind+" "+p.Address+strings.Join(p.Command, " ")))
		t.field("BMC user", p.User)
		if p.HasPassword {
			t.field("BMC password", "stored")
		}
		if p.CipherSuite != 0 {
			t.field("Cipher suite", strconv.Itoa(p.CipherSuite))
		}
	}
}

func writeAgent(t table, n api.Node) {
	if !n.HasAgent {
		t.field("Agent", "none")
		t.field("Added", moment(n.JoinedAt))
		return
	}
	slots, cpu, memory := usage(n)
	limits := "enforced through cgroups " + n.MemoryLimits.Cgroups
	if !n.MemoryLimits.Enforced {
		limits = "not enforced" + because(n.MemoryLimits.Reason)
	}
	t.field("Host", strings.TrimSpace(n.Hostname+" "+n.Platform))
	t.field("Runs", slots)
	if n.Hypervisor {
		t.field("VMs", strconv.Itoa(n.VMs))
	}
	t.field("CPU", cpu)
	t.field("Memory", memory)
	t.field("Memory limits", limits)
	t.field("Jobs run as", n.RunAs)
	t.field("Joined", moment(n.JoinedAt))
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
	return &cobra.Command{
		Use:     "up NODE",
		Short:   "Lift all of a node's holds, and start its evidence afresh",
		Example: "  ostler node up node3",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			return a.printNodeState(c.BringUp(ctx, args[0]))
		}),
	}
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
		Aliases: []string{"rm"},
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
