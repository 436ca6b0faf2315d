package inventory

import (
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// InMaintenance is the reason of a hold that a bare metal client placed without one.
const InMaintenance = "in maintenance"

// MaxObject bounds a JSON object that is kept for a client, in bytes.
const MaxObject = 16 << 10

var (
	aliasSyntax   = lazy.Regexp(`^[A-Za-z0-9._~@-]{1,255}$`)
	reservedNames = []string{"detail", "maintenance", "management", "states", "validate", "vendor_passthru", ".", ".."}
)

// CheckAlias refuses what cannot be a name in Ironic's API. To have none is allowed.
func CheckAlias(what, name string) error {
	if _, isUUID := ParseUUID(name); name != "" && (isUUID || !aliasSyntax().MatchString(name) || slices.Contains(reservedNames, name)) {
		return fleet.Refuse(fleet.Invalid, "%.80q cannot be the name of %s", name, what).
			Try("use letters, digits and the marks . _ ~ -, and neither a UUID nor one of: %s", strings.Join(reservedNames, " "))
	}
	return nil
}

// CheckEnrolment checks the enrolment of a node that is to have a driver.
func CheckEnrolment(e fleet.Enrolment, driver string) []fleet.Problem {
	var c checker
	if !slices.Contains(Drivers, driver) {
		c.refuse("driver", "use one of: "+strings.Join(Drivers, ", "), "there is no driver %.80q", driver)
	}
	if max(len(e.Extra), len(e.DriverInfo), len(e.InstanceInfo)) > MaxObject {
		c.refuse("extra", "keep large values elsewhere", "extra, driver_info and instance_info may each have %d bytes", MaxObject)
	}
	if len(e.Description) > maxValue || max(len(e.Alias), len(e.Owner), len(e.Group)) > maxWord {
		c.refuse("description", "shorten it", "a description may have %d bytes, and a name, owner or conductor_group %d", maxValue, maxWord)
	}
	return c.problems
}
