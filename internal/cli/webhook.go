package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) webhookCommand() *cobra.Command {
	cmd := group("webhook", "See and test the receivers of events that the site file names", a.webhookListCommand(), a.webhookTestCommand(), a.webhookSkipCommand())
	cmd.Example = "  ostler webhook list\n  ostler webhook test ops"
	return cmd
}

func (a *app) webhookListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List webhooks, with their backlogs and last errors",
		Example: "  ostler webhook list\n  ostler webhook list -o json   # with the kinds that each gets, and its next event",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			hooks, err := c.Webhooks(ctx)
			if err != nil {
				return err
			}
			err = a.print(hooks, func(w io.Writer) {
				t := newTable(w, "NAME", "HOST", "FORMAT", "STATE", "BACKLOG", "LAST DELIVERY", "LAST ERROR")
				for _, h := range hooks {
					t.row(h.Name, h.Host, h.Format, h.State, strconv.Itoa(h.Backlog), moment(h.DeliveredAt), h.LastError)
				}
				t.end()
			})
			if a.format == formatTable {
				a.adviseOnWebhooks(hooks)
			}
			return err
		}),
	}
}

func (a *app) adviseOnWebhooks(hooks []api.Webhook) {
	if len(hooks) == 0 {
		a.notef("hint: add webhooks to the site file; for their form, see: ostler config default")
	}
	for _, h := range hooks {
		if !h.FailingSince.IsZero() && h.Next != nil {
			a.notef("%s has been failing since %s, on the %s event of %s", h.Name, moment(h.FailingSince), h.Next.Kind, moment(h.Next.At))
			a.notef("hint: mend it and run `ostler webhook test %s`, or give that event up with `ostler webhook skip %[1]s`", h.Name)
		}
	}
}

func (a *app) webhookTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test NAME",
		Short: "Send a webhook one message, and say what came of it",
		Long: `Have the server send a webhook.tested event now, ahead of any backlog. It exits 0
only if the receiver takes it, and the backlog then follows at once.`,
		Example: "  ostler webhook test ops",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			test, err := c.TestWebhook(ctx, args[0])
			if err != nil {
				return err
			}
			err = a.print(test, func(w io.Writer) {
				if test.Delivered {
					fmt.Fprintf(w, "webhook %s took the message\n", test.Name)
				}
			})
			if err == nil && !test.Delivered {
				return fleet.Refuse(fleet.Unavailable, "webhook %s failed, since %s", test.Name, test.Error).Try("%s", test.Remedy)
			}
			return err
		}),
	}
}

func (a *app) webhookSkipCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skip NAME",
		Short: "Give up the event on which a webhook is failing",
		Long: `Give up the one event on which a webhook is failing, so that those behind it can
go. It stays in the event log. ostler never gives one up by itself.`,
		Example: "  ostler webhook skip ops",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			e, err := c.SkipWebhookEvent(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(e, func(w io.Writer) {
				fmt.Fprintf(w, "webhook %s goes without the %s event of %s: %s\n", line(args[0]), e.Kind, moment(e.At), line(eventText(e)))
			})
		}),
	}
}
