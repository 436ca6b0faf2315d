package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) queueCommand() *cobra.Command {
	cmd := group("queue", "See and remove the queues that apply has made", a.queueListCommand(), a.queueShowCommand(), a.queueRemoveCommand())
	cmd.Example = "  echo '{kind: Queue, name: ml, weight: 3}' | ostler apply -f -\n  ostler queue list"
	return cmd
}

func (a *app) queueListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the queues, with their shares of the fleet and their use",
		Long: `List the queues. SHARE is a queue's due when all are busy, and USE the largest
part that it has now of any of the fleet's resources, slots included.`,
		Example: "  ostler queue list",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			queues, err := c.Queues(ctx)
			if err != nil {
				return err
			}
			return a.print(queues, func(w io.Writer) {
				t := newTable(w, "NAME", "WEIGHT", "SHARE", "DUE", "USE", "RUNNING", "QUEUED", "OLDEST", "LIMITS", "MEMBERS")
				for _, q := range queues {
					oldest := ""
					if q.Queued > 0 {
						oldest = fleet.FormatDuration(time.Duration(q.OldestWaitSeconds) * time.Second)
					}
					t.row(q.Name, fmt.Sprint(*q.Weight), percent(q.Share), percent(q.Due), percent(q.Use), strconv.Itoa(q.Running), strconv.Itoa(q.Queued), oldest,
						q.Limits.String(), clip(strings.Join(q.Members, ","), 40))
				}
				t.end()
			})
		}),
	}
}

func (a *app) queueShowCommand() *cobra.Command {
	type document struct {
		Kind string `json:"kind"`
		api.QueueSpec
	}
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a queue; with -o yaml, as a file to edit and apply",
		Example: "  ostler queue show default -o yaml > queue.yaml",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			q, err := c.Queue(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(document{"Queue", q.QueueSpec}, func(w io.Writer) {
				t := newTable(w)
				t.field("Name", q.Name)
				t.field("Weight", fmt.Sprintf("%v, for a share of %s when all are busy, and %s now", *q.Weight, percent(q.Share), percent(q.Due)))
				t.field("Use", fmt.Sprintf("%s, with %s running and %d queued", percent(q.Use), count(q.Running, "task"), q.Queued))
				t.field("Limits", q.Limits.String())
				t.field("Members", strings.Join(q.Members, " "))
				t.field("Retry policy", q.RetryPolicy)
				t.field("Priority classes", strings.Join(q.PriorityClasses, " "))
				t.end()
			})
		}),
	}
}

func (a *app) queueRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a queue that has no unfinished job",
		Example: "  ostler queue remove ml",
		Args:    takes(1, 1),
		RunE:    printOne(a, (*client.Client).RemoveQueue, writeRemoved("queue")),
	}
}
