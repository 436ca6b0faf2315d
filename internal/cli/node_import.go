package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/textfile"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

func (a *app) nodeImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add and update nodes from a spreadsheet, or from another program's list",
		Long: `Add and update nodes from a spreadsheet that was saved as CSV. - is standard input.

It needs a column headed Name, Node, Host or Hostname, and knows Class or Machine Type, CPUs,
RAM (GB), Disk (GB), Address, Traits, Capabilities, Runner, BMC, BMC user and BMC password.
Other columns become properties. An empty cell clears its field, but keeps a stored password;
what the sheet has no column for is left as it is. If any row has a mistake, nothing changes.

It also reads the JSON of teuthology-lock --list --all, with its locks and down nodes,
and of baremetal node list --long -f json, with its instances and maintenance.
It releases no lease and lifts no hold.`,
		Example: "  ostler node import lab.csv --dry-run",
		Args:    takes(1, 1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would become of each node, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, sheet, err := a.readSheet(args[0])
		if err != nil {
			return err
		}
		return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			applied, err := c.ImportNodes(ctx, api.Import{Nodes: sheet.Nodes, DryRun: *dryRun})
			if refusal, ok := errors.AsType[*api.Error](err); ok && len(refusal.Problems) > 0 {
				var mistakes config.Mistakes
				for _, p := range refusal.Problems {
					mistakes = append(mistakes, config.Mistake{File: name, Line: sheet.Lines[p.Resource], Cause: p.Message, Remedy: p.Remedy})
				}
				return mistakes.Err()
			} else if err != nil {
				return err
			}
			if *dryRun {
				a.notef("this is a dry run, so nothing has changed")
			}
			return a.print(applied, func(w io.Writer) {
				t := newTable(w, "NODE", "RESULT")
				for _, n := range applied {
					t.row(n.Name, n.Result)
				}
				t.end()
			})
		})(cmd, nil)
	}
	return cmd
}

// readSheet reads a spreadsheet, and refuses it with every mistake that can be found without a server.
func (a *app) readSheet(path string) (name string, sheet *inventory.Sheet, err error) {
	name, data, err := a.readFile(path, config.MaxFileSize)
	if err != nil {
		return name, nil, err
	}
	text, err := textfile.SheetText(name, data)
	if err != nil {
		return name, nil, err
	}
	if inventory.IsListing(text) {
		if sheet, err = readListing(name, text); err != nil {
			return name, nil, err
		}
	} else {
		sheet = inventory.ReadSheet(string(text))
	}
	for _, r := range sheet.Skipped {
		a.notef("%s:%d: skipped %s", name, r.Line, r.Cause)
	}
	var mistakes config.Mistakes
	for _, r := range sheet.Mistakes {
		mistakes = append(mistakes, config.Mistake{File: name, Line: r.Line, Cause: r.Cause, Remedy: r.Remedy})
	}
	return name, sheet, mistakes.Err()
}

// readListing reads the JSON in which another program lists its nodes.
func readListing(name string, text []byte) (*inventory.Sheet, error) {
	documents, err := textfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	var items []inventory.Item
	for _, document := range documents {
		values, nodes := []textfile.Value{document}, []*yaml.Node{document.Tree()}
		if document.IsList() {
			if values, nodes = nil, nodes[0].Content; document.Decode(&values) != nil || len(values) != len(nodes) {
				return nil, textfile.Mistake{File: name, Cause: "this is not a list of nodes", Remedy: "save the program's output as it is"}
			}
		}
		for i, v := range values {
			item := inventory.Item{Line: nodes[i].Line, Decode: v.Decode}
			for k := 0; nodes[i].Kind == yaml.MappingNode && k < len(nodes[i].Content); k += 2 {
				item.Keys = append(item.Keys, nodes[i].Content[k].Value)
			}
			items = append(items, item)
		}
	}
	return inventory.ReadListing(items), nil
}
