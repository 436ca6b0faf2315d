package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

func (a *app) workloadCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the workloads, those with the most failures first", Args: takes(0, 0),
		Example: "  ostler workload list --limit 10",
	}
	var most, latest int
	cappedLimitFlag(list, &most, usualLimit, client.PageSize, "workloads to show")
	list.RunE = printList(a, func(c *client.Client, ctx context.Context) ([]api.Workload, error) { return c.Workloads(ctx, most) }, //nolint:revive // it stands for a method
		"WORKLOAD CLUSTER SUCCEEDED FAILED FAILED-NODES CATEGORY", func(w api.Workload) []string {
			return []string{w.Name, w.Cluster, strconv.Itoa(w.Succeeded), strconv.Itoa(w.Failed), strconv.Itoa(w.FailedNodes), categoryName(w.Category, w.Subcategory)}
		})

	show := &cobra.Command{Use: "show WORKLOAD", Short: "Show a workload's latest failures, and whose fault they were", Args: takes(1, 1), Example: "  ostler workload show shop/Deployment/web"}
	cappedLimitFlag(show, &latest, shownRuns, client.PageSize, "failures to show")
	show.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		runs, err := c.WorkloadFailures(ctx, args[0], latest)
		if err != nil {
			return err
		}
		return a.print(runs, func(w io.Writer) { writePodFailures(w, runs) })
	})
	cmd := group("workload", "See how the pods on guarded Kubernetes clusters fail", list, show)
	cmd.Example = "  ostler workload list\n  ostler workload show shop/Deployment/web"
	return cmd
}

func writePodFailures(w io.Writer, runs []api.Run) {
	if len(runs) == 0 {
		fmt.Fprintln(w, "none of its pods has failed")
		return
	}
	t := newTable(w, "POD", "NODE", "ENDED", "CATEGORY", "BLAME")
	for _, r := range runs {
		t.row(r.Pod, r.Node, moment(r.EndedAt), categoryName(r.Category, r.Subcategory), r.Blame)
	}
	t.end()
	if latest := runs[0]; latest.Message+latest.Hint != "" {
		fmt.Fprintln(w, "\nLatest:")
		writeMessage(w, "  ", latest.Message, latest.Hint)
	}
}
