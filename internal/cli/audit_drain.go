package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/evidence/sacct"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// admitForDrains refuses a file in which a user could have forged the failures of any node.
// It returns the file without the advice to add JobName, which would make it such a file.
func admitForDrains(f auditedFile) (auditedFile, error) {
	if f.forgeable != "" {
		return f, fleet.Refuse(fleet.Invalid, "--scontrol cannot trust %s: %s", f.Name, f.forgeable).
			Try("give it the output of: %s, or of: %s", sacct.JSONCommand, sacct.DrainCommand)
	}
	f.Lacks = slices.DeleteFunc(f.Lacks, func(column string) bool { return column == "JobName" })
	return f, nil
}

// writeDrains writes a command for each node that is marked down at the end of the history.
func (a *app) writeDrains(w io.Writer, r auditResult) {
	for _, m := range r.MarkedDown {
		if !m.Until.IsZero() {
			continue
		}
		command := "scontrol"
		namesCluster := r.severalClusters && m.Cluster != ""
		if namesCluster {
			command += " --clusters=" + fleet.ShellWords(line(m.Cluster))
		}
		if meansSeveral(m.Node) || namesCluster && meansSeveral(m.Cluster) {
			a.notef("warning: there is no command for node %q of cluster %q, which scontrol would take for several; check where the history came from", m.Node, m.Cluster)
			continue
		}
		reason := fmt.Sprintf("ostler: %s (%s)", m.Reason, someRuns(m.Runs, 3))
		fmt.Fprintf(w, "%s update NodeName=%s State=DRAIN Reason=%s\n", command, fleet.ShellWords(m.Node), fleet.ShellWords(line(reason)))
	}
}

// meansSeveral reports whether scontrol reads a name as a list, or as its keyword for every node or cluster.
func meansSeveral(name string) bool {
	return strings.EqualFold(name, "ALL") || strings.ContainsAny(name, ",[")
}
