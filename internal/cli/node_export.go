package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

// A nodeDocument is a node with its kind, so that what is printed can be applied.
type nodeDocument struct {
	Kind string `json:"kind"`
	api.NodeSpec
}

func (a *app) nodeExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print the inventory as a file to edit and apply",
		Long: `Print what admins have said of each node, as YAML that apply reads. It has no holds, no
leases and no BMC passwords; applying it keeps those that the site has.`,
		Example: "  ostler node export > nodes.yaml",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			specs, err := c.ExportNodes(ctx)
			if err != nil {
				return err
			}
			documents := make([]nodeDocument, len(specs))
			for i, spec := range specs {
				documents[i] = nodeDocument{"Node", spec}
			}
			if a.format == formatTable {
				a.format = formatYAML
			}
			return a.print(documents, nil)
		}),
	}
}
