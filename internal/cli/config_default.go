package cli

import (
	"io"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/config"
)

func (a *app) configDefaultCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "default",
		Short:   "Print the default settings and the built-in categories, as a site file",
		Example: "  ostler config default > site.yaml",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			text := config.DefaultText()
			if a.format != formatJSON {
				_, err := a.stdout.Write(text) // as it is, with its comments
				return err
			}
			var value any
			if err := yaml.Unmarshal(text, &value); err != nil {
				return err
			}
			return a.print(value, func(io.Writer) {})
		},
	}
}
