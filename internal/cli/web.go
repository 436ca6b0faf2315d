package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

func (a *app) webCommand() *cobra.Command {
	type result struct {
		URL       string    `json:"url"`
		ExpiresAt time.Time `json:"expires_at"`
	}
	return &cobra.Command{
		Use:   "web",
		Short: "Print a link that signs a browser in to the dashboard",
		Long: `Print a link that signs one browser in to the dashboard, as your token's user.
It works once, within an hour.`,
		Example: "  ostler web\n  xdg-open \"$(ostler web)\"",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			address, link, err := c.SignInLink(ctx)
			if err != nil {
				return err
			}
			return a.print(result{address, link.ExpiresAt}, func(w io.Writer) { fmt.Fprintln(w, line(address)) })
		}),
	}
}
