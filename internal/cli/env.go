package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

func (a *app) envCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the variables that point a shell or a script at the site",
		Example: `  eval "$(ostler env)"; curl -H "Authorization: Bearer $OSTLER_TOKEN" $OSTLER_URL/api/v1/nodes`,
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			p, err := client.FindProfile()
			if err != nil {
				return err
			}
			return a.print(p, func(w io.Writer) {
				fmt.Fprintf(w, "export OSTLER_URL=%s\nexport OSTLER_TOKEN=%s\n", shellWord(p.URL), shellWord(p.Token))
				if p.CA != "" {
					fmt.Fprintf(w, "export OSTLER_CA=%s\n", shellWord(p.CA))
				}
			})
		},
	}
}
