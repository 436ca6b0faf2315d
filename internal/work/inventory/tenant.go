package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
	"github.com/ostler-fleet/ostler/internal/work/lease"
	"github.com/ostler-fleet/ostler/internal/work/report"
)

// The properties that lab tools keep up to date.
const (
	OSType     = "os_type"
	OSVersion  = "os_version"
	HostKey    = "ssh_pub_key"
	Arch       = match.CPUArch
	MACAddress = "mac_address"
	IsVM       = "is_vm"
	VMHost     = "vm_host"
	Note       = "description"
)

// installed are the properties that a reimage changes, and so the ones that a tenant may set.
var installed = []string{OSType, OSVersion, HostKey, Arch}

const (
	// Unexplained is the reason for a hold whose own is yet to come.
	Unexplained = "no reason was given"
	// afterFailure is how long a user may still mark down a node that they have released, once their job has failed on it.
	afterFailure = 10 * time.Minute
)

// An Amendment changes several things about one node together.
type Amendment struct {
	Class      *string
	Properties map[string]string // an empty value removes one
	// Lease gives the node's lease a new holder and description.
	Lease *Wording
	// Down places a hold, and Up lifts those that the user may.
	Down, Up bool
	// Reason is that of the new hold or, without Down, a better one for the user's own.
	Reason string
}

// A Wording is whom and what a lease is for.
type Wording struct{ Holder, Description string }

// Amend makes all of an amendment or none, as far as the user's role and leases allow.
// The exception is a hold that the brake forbids: braked then says why, and the rest is done.
func Amend(tx *control.Tx, user fleet.User, n *control.Node, a Amendment) (braked string, err error) {
	change := api.NodeChange{ResourceClass: a.Class}
	for name, value := range a.Properties {
		setProperty(&change, name, value)
	}
	d, problems := Changed(n.Node, change)
	if problems != nil {
		return "", fleet.RefuseProblems(problems)
	}
	a.Reason = Clip(strings.TrimSpace(strings.ReplaceAll(a.Reason, "\x00", "")), MaxReason)
	if user.Role != fleet.RoleAdmin {
		if err := cmp.Or(permitChange(user, n, d), permitHolds(tx, user, n, a)); err != nil {
			return "", err
		}
	}
	if a.Lease != nil {
		if err := lease.CheckReword(tx, user, n, a.Lease.Holder, a.Lease.Description); err != nil {
			return "", err
		}
	}
	// BringUp can still refuse, so the holds go first.
	if braked, err = amendHolds(tx, user, n, a); err != nil {
		return "", err
	}
	if tx.Describe(d.Name, d.Class, d.Inventory, user.Name); a.Lease != nil {
		err = lease.Reword(tx, user, n, a.Lease.Holder, a.Lease.Description)
	}
	return braked, err
}

func isTenant(user fleet.User, n *control.Node) bool {
	return n.Tenant() != nil && user.Manages(n.Tenant().Owner)
}

func notTenant(user fleet.User, n *control.Node) error {
	return fleet.Refuse(fleet.Forbidden, "node %s is not leased to %s", n.Name, user.Name).Try("take it first, or ask an admin")
}

func permitChange(user fleet.User, n *control.Node, d Description) error {
	rest := func(properties map[string]string) map[string]string { return merged(properties, installed, nil) }
	switch {
	case d.describes(n.Node):
		return nil
	case !isTenant(user, n):
		return notTenant(user, n)
	case d.Class != n.ResourceClass || !maps.Equal(rest(d.Inventory.Properties), rest(n.Inventory.Properties)):
		return fleet.Refuse(fleet.Forbidden, "a tenant may change only %s", strings.Join(installed, ", ")).Try("ask an admin to change the rest")
	}
	return nil
}

func permitHolds(tx *control.Tx, user fleet.User, n *control.Node, a Amendment) error {
	_, holding := n.HoldOf(user.Name, "")
	others := slices.IndexFunc(n.Holds, func(h fleet.Hold) bool { return h.Owner != fleet.HeldByTenant || h.By != user.Name })
	switch {
	case a.Up && others >= 0:
		return fleet.Refuse(fleet.Forbidden, "node %s is held by %s: %s", n.Name, n.Holds[others].By, n.Holds[others].Reason).Try("ask an admin to bring it up")
	case a.Up, holding, !a.Down && a.Reason == "", isTenant(user, n):
		return nil
	}
	if failed, err := report.FailedFor(tx.SQL, user.Name, n.Name, tx.Now.Add(-afterFailure)); err != nil || failed {
		return err
	}
	return notTenant(user, n)
}

func amendHolds(tx *control.Tx, user fleet.User, n *control.Node, a Amendment) (braked string, err error) {
	admin := user.Role == fleet.RoleAdmin
	own, holding := n.HoldOf(user.Name, Unexplained)
	switch {
	case a.Up && admin:
		_, err = tx.BringUp(n.Name, user.Name)
	case a.Up:
		tx.Retract(n, user.Name)
	case a.Reason == "" && (!a.Down || holding && !admin):
	case a.Reason != "" && holding && (!a.Down || own.Reason == Unexplained):
		tx.Explain(n, own, a.Reason)
	case admin:
		_, err = tx.MarkDown(n.Name, user.Name, cmp.Or(a.Reason, Unexplained), false)
	default:
		braked = tx.Complain(n, user.Name, cmp.Or(a.Reason, Unexplained))
	}
	return braked, err
}
