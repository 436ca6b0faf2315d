package machine

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// CannotReimage reports whether reimaging fails throughout a class. A class that has one node in service
// has no other to tell an outage by, but its jobs get nowhere all the same once that has failed twice in a row.
func CannotReimage(class *control.Class) bool {
	var records blame.Imaging
	for _, n := range class.Nodes {
		if len(n.Holds) == 0 {
			records = append(records, n.Standing().Reimages)
		}
	}
	return records.Outage() || len(records) == 1 && len(records[0].Runs()) > 1
}
