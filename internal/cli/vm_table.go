package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/work/vm"
)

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
