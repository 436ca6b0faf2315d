package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) envCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the variables that point a shell or a script at the site",
		Example: `  eval "$(ostler env)"; curl -H "Authorization: Bearer $OSTLER_TOKEN" $OSTLER_URL/api/v1/nodes`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := client.FindProfile()
			if a.site != "" { // these variables are about to take the place of any that are set
				p, err = client.SiteProfile(a.site)
			}
			if err != nil {
				return err
			}
			err = p.CheckLocalServer(cmd.Context())
			if err != nil {
				return err
			}
			p = knownServersOf(p).addTo(p)
			return a.print(p, func(w io.Writer) {
				fmt.Fprintf(w, "export OSTLER_URL=%s\nexport OSTLER_TOKEN=%s\n", fleet.ShellWords(p.URL), fleet.ShellWords(p.Token))
				if p.CA != "" {
					fmt.Fprintf(w, "export OSTLER_CA=%s\n", fleet.ShellWords(p.CA))
				}
				if p.TLSName != "" {
					fmt.Fprintf(w, "export OSTLER_TLS_NAME=%s\n", fleet.ShellWords(p.TLSName))
				}
				if len(p.Servers) > 0 {
					fmt.Fprintf(w, "export OSTLER_SERVERS=%s\n", fleet.ShellWords(strings.Join(p.Servers, ",")))
				}
			})
		},
	}
}
