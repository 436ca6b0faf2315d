package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

// printList makes the body of a command that prints a list, as a table with a row for each item.
func printList[T any](a *app, list func(*client.Client, context.Context) ([]T, error), header string, row func(T) []string) func(*cobra.Command, []string) error {
	return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		items, err := list(c, ctx)
		if err != nil {
			return err
		}
		return a.print(items, func(w io.Writer) {
			t := newTable(w, strings.Fields(header)...)
			for _, item := range items {
				t.row(row(item)...)
			}
			t.end()
		})
	})
}

func sizeOf(bytes int64) string { return fleet.Bytes(bytes).String() }

func taskOf(v api.VM) string { return *cmp.Or(v.TaskState, new("")) }

func (a *app) vmListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the VMs", Args: takes(0, 0),
		Example: "  ostler vm list --watch\n  ostler vm list --unmanaged",
	}
	unmanaged := cmd.Flags().Bool("unmanaged", false, "list the hypervisors' other domains instead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *unmanaged {
			return printList(a, (*client.Client).Domains, "NODE DOMAIN POWER CPU MEMORY UUID", func(d api.Domain) []string {
				return []string{d.Node, d.Name, d.PowerState, strconv.Itoa(d.CPU), sizeOf(d.MemoryBytes), d.UUID}
			})(cmd, args)
		}
		return printList(a, (*client.Client).VMs, "NAME OWNER STATE TASK POWER NODE ADDRESS CPU MEMORY IMAGE", func(v api.VM) []string {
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
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			v, err := c.VM(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(v, func(w io.Writer) { writeVM(w, v) })
		}),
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

func (a *app) vmConsoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console-log VM",
		Short:   "Print the end of what a VM has written to its serial console",
		Long:    "Print the end of what a VM has written to its serial console, on its present node.",
		Example: "  ostler vm console-log -f web1",
		Args:    takes(1, 1),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing, until interrupted")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		for offset := int64(-1); ; {
			output, err := c.Console(ctx, args[0], offset)
			for _, piece := range output.Pieces {
				if err == nil && a.format != formatTable {
					err = a.printRecord(outputRecord{Text: string(piece.Data)})
				} else if err == nil {
					_, err = a.stdout.Write(piece.Data)
				}
			}
			if err == nil && *follow && len(output.Pieces) == 0 {
				err = sleep(ctx, refresh)
			}
			if offset, ctx = output.Next, client.Patient(ctx); err != nil || !*follow {
				return err
			}
		}
	})
	return cmd
}

func (a *app) vmTableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recovery-table",
		Short:   "Print what recovery: settle makes of each interrupted operation",
		Long:    "Print what recovery: settle makes of each interrupted operation, with tabs between\nthe columns. It needs no server.",
		Example: "  ostler vm recovery-table",
		Args:    takes(0, 0),
	}
	restore := cmd.Flags().Bool("restore-mode", false, "print what restore mode makes of each power state instead")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *restore {
			return a.print(vm.RestoreTable, func(w io.Writer) {
				fmt.Fprintln(w, "power_state\trecovered_state")
				for _, row := range vm.RestoreTable {
					fmt.Fprintln(w, row.PowerState+"\t"+row.RecoveredState)
				}
			})
		}
		return a.print(vm.Table(), func(w io.Writer) { fmt.Fprint(w, vm.TableText) })
	}
	return cmd
}
