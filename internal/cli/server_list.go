package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

func (a *app) serverListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the site's servers, and say which leads",
		Example: "  ostler server list",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			servers, err := c.Servers(ctx)
			if err != nil {
				return err
			}
			return a.print(servers, func(w io.Writer) {
				t := newTable(w, "ADDRESS", "HOST", "STATE", "SEEN", "FILES")
				for _, s := range servers {
					files := "its own"
					if s.SharesFiles {
						files = "the site's"
					}
					t.row(strings.Join(s.Addresses, ","), s.Host, s.State, moment(s.SeenAt), files)
				}
				t.end()
			})
		}),
	}
}

func (a *app) serverForgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forget ADDRESS",
		Short:   "Forget a standby that has gone for good",
		Example: "  ostler server forget fleet2.example:7411",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			s, err := c.ForgetServer(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(s, func(w io.Writer) { fmt.Fprintln(w, line("forgot the server on "+s.Addresses[0])) })
		}),
	}
}
