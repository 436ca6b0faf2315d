package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/config"
)

func (a *app) configCommand() *cobra.Command {
	cmd := group("config", "Check, show and reload the site's settings and categories",
		a.configCheckCommand(), a.configDefaultCommand(), a.configShowCommand(), a.configReloadCommand())
	cmd.Example = "  ostler config default > site.yaml\n  ostler config check site.yaml\n  ostler config reload site.yaml"
	return cmd
}

func (a *app) configShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show",
		Short:   "Print the site file that is in force",
		Example: "  ostler config show > site.yaml",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			file, err := c.Config(ctx)
			if err != nil {
				return err
			}
			return a.print(file, func(w io.Writer) { fmt.Fprint(w, file.Text) })
		}),
	}
}

func (a *app) configReloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reload [FILE]",
		Short: "Put new settings and categories in force",
		Long: `Have the server read its --config file again, or send it a file from here.
A file with mistakes leaves the old settings in force.`,
		Example: "  ostler config reload\n  ostler config default | ostler config reload -",
		Args:    takes(0, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
			var request api.Reload
			if len(args) > 0 {
				if request.Name, request.File, err = a.readFile(args[0], config.MaxFileSize); err != nil {
					return err
				}
			}
			loaded, err := c.Reload(ctx, request)
			if err != nil {
				return err
			}
			return a.print(loaded, func(w io.Writer) {
				fmt.Fprintf(w, "loaded %s, with %s\n", line(loaded.Source), count(loaded.Rules, "rule"))
			})
		}),
	}
}
