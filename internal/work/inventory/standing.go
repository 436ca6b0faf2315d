package inventory

import (
	"errors"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

// MaxReason is the longest reason for a hold, in bytes.
const MaxReason = 1000

// checkStanding checks an entry's hold and lease.
func checkStanding(tx *control.Tx, actor string, entry api.NodeEntry, d Description) []fleet.Problem {
	var c checker
	if entry.Hold != "" {
		c.reason(entry.Hold)
	}
	if entry.Lease == nil {
		return c.problems
	}
	n, _ := tx.Node(entry.Name)
	if d.Inventory.Runner {
		c.refuse("lease", "leave the node out, or its lease", "node %s is a runner, which cannot be leased", d.Name)
	} else if r, bad := errors.AsType[*fleet.Refusal](lease.CheckCarry(tx.State, n, actor, *entry.Lease)); bad {
		c.refuse("lease", r.Remedy, "%s", r.Cause)
	}
	return c.problems
}

func (c *checker) reason(reason string) {
	if strings.TrimSpace(reason) == "" || len(reason) > MaxReason {
		c.refuse("hold", "say in a line what is wrong", "a hold needs a reason, of at most %d bytes", MaxReason)
	}
}

func lacksHold(n *control.Node, reason string) bool {
	return reason != "" && !slices.ContainsFunc(n.Holds, func(h fleet.Hold) bool { return h.Reason == reason })
}

// hasStanding reports whether a node has its entry's hold and lease already.
func hasStanding(tx *control.Tx, entry api.NodeEntry) bool {
	n, err := tx.Node(entry.Name)
	return err == nil && hasEnrolment(n, entry) && !lacksHold(n, entry.Hold) && (entry.Lease == nil || lease.Carried(n, *entry.Lease))
}

// putStanding only adds, since a listing that is out of date must not free a node.
func putStanding(tx *control.Tx, actor string, entry api.NodeEntry, n *control.Node) (err error) {
	if entry.Lease != nil {
		lease.Carry(tx, n, actor, *entry.Lease)
	}
	putEnrolment(tx, actor, entry, n)
	if lacksHold(n, entry.Hold) {
		_, err = tx.MarkDown(n.Name, actor, entry.Hold, false)
	}
	return err
}
