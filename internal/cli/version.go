package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print which version this program is, and what it was built from",
		Example: "  ostler version\n  ostler version -o json",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			v := version.Own()
			return a.print(v, func(w io.Writer) { writeVersion(w, v) })
		},
	}
}

func writeVersion(w io.Writer, v version.Info) {
	commit := v.Commit
	if !v.CommitTime.IsZero() {
		commit += " of " + v.CommitTime.UTC().Format(time.RFC3339)
	}
	switch {
	case v.Dirty == nil:
		commit = "not recorded; go build records it in a git clone, unless -buildvcs=false"
	case *v.Dirty:
		commit += ", with changes that were not committed"
	}
	fmt.Fprintln(w, "ostler", line(v.Version))
	t := newTable(w)
	t.field("Build", v.Build)
	t.field("Commit", commit)
	t.field("Go", v.Go)
	t.field("Platform", v.Platform)
	t.end()
}

// addVersionFlag makes --version the same as the command. Cobra's own would ignore -o, and be worked out at every start.
func addVersionFlag(root *cobra.Command) {
	asked, otherwise := root.Flags().Bool("version", false, "the same as: ostler version"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *asked {
			return subcommand(root, "version").RunE(cmd, nil)
		}
		return otherwise(cmd, args)
	}
}
