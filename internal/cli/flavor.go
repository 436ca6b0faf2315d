package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

func (a *app) flavorCommand() *cobra.Command {
	cmd := group("flavor", "See and remove the flavors that apply has made", a.flavorListCommand(), a.flavorShowCommand(), a.flavorRemoveCommand())
	cmd.Example = "  ostler flavor list\n  ostler flavor show gold"
	return cmd
}

// A flavorDocument is a flavor with its kind, so that what is printed can be applied.
type flavorDocument struct {
	Kind string `json:"kind"`
	api.Flavor
}

func (a *app) flavorListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List flavors; with -o yaml, as a file to edit and apply",
		Example: "  ostler flavor list\n  ostler flavor list -o yaml > flavors.yaml",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			flavors, err := c.Flavors(ctx)
			if err != nil {
				return err
			}
			documents := make([]flavorDocument, len(flavors))
			for i, f := range flavors {
				documents[i] = flavorDocument{"Flavor", f}
			}
			return a.print(documents, func(w io.Writer) {
				t := newTable(w, "NAME", "CLASS", "CPU", "MEMORY", "NEEDS")
				for _, f := range flavors {
					t.row(f.Name, flavorClass(f), f.CPU, f.Memory, flavorNeeds(f))
				}
				t.end()
			})
		}),
	}
}

func flavorClass(f api.Flavor) string {
	return strings.Join(slices.Collect(maps.Keys(f.Resources)), "")
}

func flavorNeeds(f api.Flavor) string {
	var needs []string
	for _, name := range slices.Sorted(maps.Keys(f.Capabilities)) {
		needs = append(needs, name+": "+f.Capabilities[name])
	}
	for _, trait := range f.Traits {
		needs = append(needs, "trait "+trait)
	}
	for _, trait := range f.ForbiddenTraits {
		needs = append(needs, "no trait "+trait)
	}
	return strings.Join(needs, "; ")
}

func (a *app) flavorShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a flavor, the nodes that match it, and why each other does not",
		Example: "  ostler flavor show gold",
		Args:    takes(1, 1),
		RunE:    printOne(a, (*client.Client).Flavor, writeFlavor),
	}
}

func writeFlavor(w io.Writer, f api.FlavorDetail) {
	t := newTable(w)
	t.field("Flavor", f.Name)
	t.field("Class", flavorClass(f.Flavor))
	t.field("CPU", f.CPU)
	t.field("Memory", f.Memory)
	t.field("Disk (GB)", f.Disk)
	t.field("Needs", flavorNeeds(f.Flavor))
	t.end()
	if len(f.Nodes) == 0 {
		fmt.Fprintln(w, "\nNo node matches.")
	} else {
		fmt.Fprintln(w)
		t = newTable(w, "MATCHES", "STATE", "LEASE")
		for _, n := range f.Nodes {
			t.row(n.Name, n.State, occupant(n.Lease, n.Busy))
		}
		t.end()
	}
	if len(f.Others) > 0 {
		fmt.Fprintln(w)
		t = newTable(w, "OTHERS", "WHY NOT")
		for _, n := range f.Others {
			t.row(n.Name, n.Reason)
		}
		t.end()
	}
}

func (a *app) flavorRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a flavor; work that has asked for it keeps it",
		Example: "  ostler flavor remove gold",
		Args:    takes(1, 1),
		RunE:    printOne(a, (*client.Client).RemoveFlavor, writeRemoved("flavor")),
	}
}
