package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

func taskOf(v api.VM) string { return *cmp.Or(v.TaskState, new("")) }

func (a *app) vmListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the VMs", Args: takes(0, 0),
		Example: "  ostler vm list --watch\n  ostler vm list --unmanaged",
	}
	unmanaged := cmd.Flags().Bool("unmanaged", false, "list the hypervisors' other domains instead")
	vms := byOwner(cmd, "VMs", (*client.Client).VMs, func(v api.VM) string { return v.Owner })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *unmanaged && cmd.Flag("owner").Value.String() != "" {
			return usagef(cmd, "--unmanaged lists domains, which have no owner")
		} else if *unmanaged {
			return printList(a, (*client.Client).Domains, "NODE DOMAIN POWER CPU MEMORY UUID", func(d api.Domain) []string {
				return []string{d.Node, d.Name, d.PowerState, strconv.Itoa(d.CPU), sizeOf(d.MemoryBytes), d.UUID}
			})(cmd, args)
		}
		return printList(a, vms, "NAME OWNER STATE TASK POWER NODE ADDRESS CPU MEMORY IMAGE", func(v api.VM) []string {
			return []string{v.Name, v.Owner, v.State, taskOf(v), v.PowerState, v.Node, v.Address, strconv.Itoa(v.CPU), sizeOf(v.MemoryBytes), v.Image}
		})(cmd, args)
	}
	return cmd
}

func (a *app) vmUsageCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "usage",
		Short:   "Sum up each owner's VMs and volumes",
		Example: "  ostler vm usage",
		Args:    takes(0, 0),
		RunE: printList(a, (*client.Client).VMUsage, "OWNER VMS CPU MEMORY VOLUMES VOLUME-SIZE", func(u api.VMUsage) []string {
			return []string{u.Owner, strconv.Itoa(u.VMs), strconv.Itoa(u.CPU), sizeOf(u.MemoryBytes), strconv.Itoa(u.Volumes), sizeOf(u.VolumeBytes)}
		}),
	}
}

func (a *app) vmShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show VM",
		Short:   "Show a VM, its states, and its operation",
		Example: "  ostler vm show web1",
		Args:    takes(1, 1),
		RunE:    printOne(a, (*client.Client).VM, writeVM),
	}
}

func writeVM(w io.Writer, v api.VMDetail) {
	t := newTable(w)
	t.field("VM", v.Name+" ("+v.ID+")")
	t.field("vm_state", v.State)
	t.field("task_state", cmp.Or(taskOf(v.VM), "-"))
	t.field("power_state", v.PowerState)
	t.field("Waiting", v.Waiting)
	t.field("Fault", v.Fault)
	t.field("Node", v.Node)
	t.field("Address", strings.TrimSpace(v.Address+" "+v.MAC))
	t.field("Image", v.Image)
	t.field("Flavor", v.Flavor)
	size := count(v.CPU, "core") + ", " + sizeOf(v.MemoryBytes) + " of memory"
	if t.field("Domain", v.UUID); v.Adopted {
		t.field("Size", size+", and disks of its own")
	} else {
		t.field("Size", size+", "+sizeOf(v.DiskBytes)+" of disk")
	}
	for _, volume := range v.Volumes {
		t.field("Volume", volume.Name+" as "+volume.Device)
	}
	for _, owed := range v.Owed {
		t.field("Clean-up", "owed to "+owed.Node+": "+owed.Reason)
	}
	t.field("Deleted at", moment(v.ReclaimAt))
	t.field("Created", moment(v.CreatedAt)+" by "+v.Owner)
	t.end()
	if op := v.Operation; op != nil && len(op.Steps) > 0 {
		fmt.Fprintf(w, "\nIts %s, %s:\n", op.Name, op.ID)
		t = newTable(w, "STEP", "NODE", "STATE", "ERROR")
		for _, step := range op.Steps {
			t.row(step.Name, step.Node, string(step.State), step.Error)
		}
		t.end()
	}
	if failed := slices.DeleteFunc(v.Boots, func(r api.Run) bool { return r.State != api.Failed }); len(failed) > 0 {
		fmt.Fprintln(w, "\nFailed boots:")
		for _, r := range failed {
			fmt.Fprintf(w, "  on %s, %s (blame: %s)\n", r.Node, categoryName(r.Category, r.Subcategory), r.Blame)
			writeMessage(w, "    ", r.Message, r.Hint)
		}
	}
}
