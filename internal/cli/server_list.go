package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

func (a *app) serverListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the site's servers, and say which leads",
		Example: "  ostler server list",
		Args:    takes(0, 0),
		RunE: printList(a, (*client.Client).Servers, "ADDRESS HOST STATE SEEN FILES", func(s api.Server) []string {
			files := "its own"
			if s.SharesFiles {
				files = "the site's"
			}
			return []string{strings.Join(s.Addresses, ","), s.Host, s.State, moment(s.SeenAt), files}
		}),
	}
}

func (a *app) serverForgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forget ADDRESS",
		Short:   "Forget a standby that has gone for good",
		Example: "  ostler server forget fleet2.example:7411",
		Args:    takes(1, 1),
		RunE: printOne(a, (*client.Client).ForgetServer, func(w io.Writer, s api.Server) {
			fmt.Fprintln(w, line("forgot the server on "+s.Addresses[0]))
		}),
	}
}
