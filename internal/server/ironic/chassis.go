package ironic

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/baremetal"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

type chassis = baremetal.Chassis

var chassisRoutes = []route{
	{"GET /v1/chassis", fleet.RoleViewer, http.StatusOK, func(c *call) (any, error) { return listChassis(c, false) }},
	{"GET /v1/chassis/detail", fleet.RoleViewer, http.StatusOK, func(c *call) (any, error) { return listChassis(c, true) }},
	{"GET /v1/chassis/{chassis}", fleet.RoleViewer, http.StatusOK, ofChassis(allChassis.show)},
	{"GET /v1/chassis/{chassis}/nodes", fleet.RoleViewer, http.StatusOK, ofChassis(func(c *call, ch chassis) (any, error) {
		all, err := c.allNodes()
		if err != nil {
			return nil, err
		}
		return nodes.page(c, slices.DeleteFunc(all, func(n node) bool { return n.Enrolment.Chassis != ch.UUID }), false)
	})},
	{"POST /v1/chassis", fleet.RoleAdmin, http.StatusCreated, createChassis},
	{"PATCH /v1/chassis/{chassis}", fleet.RoleAdmin, http.StatusOK, patchChassis},
	{"DELETE /v1/chassis/{chassis}", fleet.RoleAdmin, http.StatusNoContent, func(c *call) (any, error) {
		return nil, c.site.Writer.Do(c.Context(), func(tx *control.Tx) error { return baremetal.RemoveChassis(tx, c.user.Name, c.PathValue("chassis")) })
	}},
}

var allChassis = resource[chassis]{
	name:  "chassis",
	uuid:  func(ch chassis) string { return ch.UUID },
	order: func(a, b chassis) int { return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.UUID, b.UUID)) },
	brief: []string{"uuid", "description"},
	fields: map[string]field[chassis]{
		"uuid":        {1, func(_ *call, ch chassis) any { return ch.UUID }},
		"description": {1, func(_ *call, ch chassis) any { return text(ch.Description) }},
		"extra":       {1, func(_ *call, ch chassis) any { return inventory.ValuesOf(ch.Extra) }},
		"created_at":  {1, func(_ *call, ch chassis) any { return instant(ch.Created) }},
		"updated_at":  {1, func(_ *call, ch chassis) any { return instant(ch.Updated) }},
		"nodes":       {1, func(c *call, ch chassis) any { return c.links("chassis/" + ch.UUID + "/nodes") }},
	},
}

func listChassis(c *call, detail bool) (_ any, err error) {
	var all []chassis
	if err := c.site.DB.Read(c.Context(), func(r store.Reader) error { all, err = baremetal.AllChassis(r); return err }); err != nil {
		return nil, err
	}
	return allChassis.page(c, all, detail)
}

// ofChassis serves the chassis that the path names.
func ofChassis(show func(*call, chassis) (any, error)) func(*call) (any, error) {
	return func(c *call) (_ any, err error) {
		var ch chassis
		if err := c.site.DB.Read(c.Context(), func(r store.Reader) error { ch, err = baremetal.FindChassis(r, c.PathValue("chassis")); return err }); err != nil {
			return nil, err
		}
		return show(c, ch)
	}
}

// chassisLabels are what may be changed of a chassis.
type chassisLabels struct {
	Description string `json:"description"`
	Extra       object `json:"extra"`
}

func createChassis(c *call) (any, error) {
	var in struct {
		chassisLabels
		UUID string `json:"uuid"`
	}
	if err := decode(c.body, &in); err != nil {
		return nil, err
	}
	ch, err := write(c, func(tx *control.Tx) (chassis, error) {
		return baremetal.AddChassis(tx, c.user.Name, chassis{UUID: in.UUID, Description: in.Description, Extra: in.Extra.Object()})
	})
	if err != nil {
		return nil, err
	}
	return allChassis.created(c, ch), nil
}

func patchChassis(c *call) (any, error) {
	var edits []edit
	if err := decode(c.body, &edits); err != nil {
		return nil, err
	}
	ch, err := write(c, func(tx *control.Tx) (chassis, error) {
		ch, err := baremetal.FindChassis(tx.SQL, c.PathValue("chassis"))
		if err != nil {
			return ch, err
		}
		labels, err := patched(chassisLabels{ch.Description, inventory.ValuesOf(ch.Extra)}, edits)
		if err != nil {
			return ch, err
		}
		ch.Description, ch.Extra, ch.Updated = labels.Description, labels.Extra.Object(), tx.Now
		return ch, baremetal.PutChassis(tx, c.user.Name, ch)
	})
	return allChassis.present(c, ch, nil), err
}
