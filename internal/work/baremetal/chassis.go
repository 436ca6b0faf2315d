package baremetal

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

const maxChassisDescription = 255

// A Chassis is a label that nodes may share. Its JSON is a stored format.
type Chassis struct {
	UUID        string       `json:"uuid"`
	Description string       `json:"description,omitempty"`
	Extra       fleet.Object `json:"extra,omitempty"`
	Created     time.Time    `json:"created"`
	Updated     time.Time    `json:"updated,omitzero"`
}

// AllChassis returns every chassis.
func AllChassis(r store.Reader) ([]Chassis, error) {
	return store.Select(r, store.JSONColumn[Chassis], `SELECT chassis FROM chassis`)
}

// FindChassis returns the chassis that has a UUID.
func FindChassis(r store.Reader, ref string) (Chassis, error) {
	id, isUUID := inventory.ParseUUID(ref)
	c, found, err := store.First(r, store.JSONColumn[Chassis], `SELECT chassis FROM chassis WHERE uuid = $1`, id)
	if err == nil && (!found || !isUUID) {
		err = fleet.Refuse(fleet.NotFound, "there is no chassis %.80q", ref).Try("see them with: baremetal chassis list")
	}
	return c, err
}

// AddChassis adds a chassis.
func AddChassis(tx *control.Tx, actor string, c Chassis) (_ Chassis, err error) {
	if c.UUID, err = newUUID(c.UUID); err != nil {
		return c, err
	} else if _, err := FindChassis(tx.SQL, c.UUID); err == nil {
		return c, fleet.Refuse(fleet.Conflict, "there is already a chassis with the UUID %s", c.UUID).Try("leave the UUID out")
	}
	c.Created = tx.Now
	return c, PutChassis(tx, actor, c)
}

// PutChassis stores a chassis.
func PutChassis(tx *control.Tx, actor string, c Chassis) error {
	if len([]rune(c.Description)) > maxChassisDescription || len(c.Extra) > inventory.MaxObject {
		return fleet.Refuse(fleet.Invalid, "a chassis's description may have %d characters, and its extra %d bytes", maxChassisDescription, inventory.MaxObject).Try("shorten them")
	}
	tx.SQL.Exec(`INSERT INTO chassis (uuid, chassis) VALUES ($1, $2) ON CONFLICT (uuid) DO UPDATE SET chassis = excluded.chassis`, c.UUID, store.JSON(&c))
	tx.Emit(fleet.Event{Kind: "chassis.set", Actor: actor, Message: c.UUID})
	return nil
}

// RemoveChassis removes a chassis that has no nodes.
func RemoveChassis(tx *control.Tx, actor, ref string) error {
	c, err := FindChassis(tx.SQL, ref)
	if err != nil {
		return err
	}
	for n := range tx.Nodes() {
		if n.Enrolment.Chassis == c.UUID {
			return fleet.Refuse(fleet.Invalid, "chassis %s still has node %s", c.UUID, n.Name).Try("take its nodes out of it first")
		}
	}
	tx.SQL.Exec(`DELETE FROM chassis WHERE uuid = $1`, c.UUID)
	tx.Emit(fleet.Event{Kind: "chassis.removed", Actor: actor, Message: c.UUID})
	return nil
}
