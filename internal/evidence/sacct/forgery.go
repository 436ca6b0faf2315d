package sacct

import (
	"strings"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

// DrainCommand prints a history in which no user can forge a row, with any version of Slurm.
const DrainCommand = "TZ=UTC sacct -a -D -X -P -S now-7days -E now -o JobID,Cluster,Partition,User,State,Submit,Start,End,NNodes,NodeList"

// fixedColumn matches the columns whose text Slurm writes itself, or takes from names that an admin has chosen.
// Any other may hold what a user typed, and so a line end and a row of the user's making. That goes for
// Account too, which Slurm checks only if the site enforces associations.
var fixedColumn = lazy.Regexp(`(?i)^(` +
	`JobID(Raw)?|(Original)?SLUID|DBIndex|AssocID|Cluster|Partition|User|UID|Group|GID|QOS(Raw)?|Priority|Flags|` +
	`State|Reason|Restarts|(Derived)?ExitCode|NodeList|FailedNode|` +
	`Submit|Eligible|Start|End|Suspended|(Elapsed|Timelimit|CPUTime|ConsumedEnergy)(Raw)?|(Planned|Reserved|Resv)(CPU(Raw)?)?|` +
	`(Total|User|System)CPU|N(Nodes|CPUs|Tasks)|(Alloc|Req)(Nodes|CPUs|TRES)|ReqMem|` +
	`(Ave|Max|Min)(CPU|CPUFreq|DiskRead|DiskWrite|Pages|RSS|VMSize)(Node|Task)?` +
	`)$`)

// freeText returns the first of the header's columns that may hold a user's own text, or "".
func (h *header) freeText() string {
	cells, _ := h.split(h.text)
	for _, cell := range cells {
		name := punctuation().ReplaceAllString(cell, "")
		if name != "" && !fixedColumn().MatchString(name) {
			return strings.TrimSpace(cell)
		}
	}
	return ""
}

// noteForgeable records the first reason that a user could have written some of the file's rows.
func (r *reader) noteForgeable(reason string) {
	if r.Forgeable == "" {
		r.Forgeable = reason
	}
}
