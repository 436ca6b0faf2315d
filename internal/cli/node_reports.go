package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

func (a *app) nodeReportsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reports [NODE]",
		Short:   "List the jobs that teuthology has reported, newest first",
		Example: "  ostler node reports smithi001.example.com",
		Args:    takes(0, 1),
	}
	var limit int
	cappedLimitFlag(cmd, &limit, usualLimit, client.PageSize, "jobs to show")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		reports, err := c.Reports(ctx, strings.Join(args, ""), limit)
		if err != nil {
			return err
		}
		return a.print(reports, func(w io.Writer) {
			t := newTable(w, "JOB", "STATUS", "OWNER", "NODES", "UPDATED", "REASON")
			for _, r := range reports {
				t.row(r.Name, r.Status, r.Owner, strings.Join(r.Nodes, ","), moment(r.UpdatedAt), r.Reason)
			}
			t.end()
		})
	})
	return cmd
}
