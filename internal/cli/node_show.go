package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) nodeShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NODE",
		Short:   "Show a node, its inventory, its holds and its runs",
		Example: "  ostler node show node3",
		Args:    takes(1, 1),
		RunE:    printOne(a, (*client.Client).Node, writeNode),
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
	t.field("Stalled", n.Stalled)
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
