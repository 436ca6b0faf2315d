package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

func (a *app) vmConsoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console-log VM",
		Aliases: []string{"logs"},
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
