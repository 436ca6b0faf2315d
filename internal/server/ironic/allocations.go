package ironic

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/baremetal"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

type allocation = fleet.Allocation

func allocating(serve func(*call) (any, error)) func(*call) (any, error) {
	return from(sinceAllocations, http.StatusNotFound, serve)
}

var allocationRoutes = []route{
	{"GET /v1/allocations", fleet.RoleViewer, http.StatusOK, allocating(listAllocations)},
	{"POST /v1/allocations", fleet.RoleUser, http.StatusCreated, allocating(createAllocation)},
	{"GET /v1/allocations/{allocation}", fleet.RoleViewer, http.StatusOK, allocating(showAllocation)},
	{"PATCH /v1/allocations/{allocation}", fleet.RoleUser, http.StatusOK, from(sinceRenaming, http.StatusMethodNotAllowed, patchAllocation)},
	{"DELETE /v1/allocations/{allocation}", fleet.RoleUser, http.StatusNoContent, allocating(func(c *call) (any, error) {
		return deallocate(c, c.PathValue("allocation"))
	})},
	{"GET /v1/nodes/{node}/allocation", fleet.RoleViewer, http.StatusOK, ofAllocation(allocations.show)},
	{"DELETE /v1/nodes/{node}/allocation", fleet.RoleUser, http.StatusNoContent, ofAllocation(func(c *call, a allocation) (any, error) {
		return deallocate(c, a.UUID)
	})},
}

var allocations = resource[allocation]{
	name: "allocations",
	uuid: func(a allocation) string { return a.UUID },
	order: func(a, b allocation) int {
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.UUID, b.UUID))
	},
	fields: map[string]field[allocation]{
		"uuid":            {1, func(_ *call, a allocation) any { return a.UUID }},
		"name":            {1, func(_ *call, a allocation) any { return text(a.Name) }},
		"state":           {1, func(_ *call, a allocation) any { return allocationState(a) }},
		"node_uuid":       {1, func(_ *call, a allocation) any { return text(a.Node) }},
		"last_error":      {1, func(_ *call, a allocation) any { return text(a.Error) }},
		"resource_class":  {1, func(_ *call, a allocation) any { return text(a.Class) }},
		"traits":          {1, func(_ *call, a allocation) any { return list(a.Traits) }},
		"candidate_nodes": {1, func(_ *call, a allocation) any { return list(a.Candidates) }},
		"extra":           {1, func(_ *call, a allocation) any { return inventory.ValuesOf(a.Extra) }},
		"created_at":      {1, func(_ *call, a allocation) any { return instant(a.Created) }},
		"updated_at":      {1, func(_ *call, a allocation) any { return instant(a.Updated) }},
	},
	filters: map[string]filter[allocation]{
		"resource_class": equal(1, func(a allocation) string { return a.Class }),
		"state":          equal(1, allocationState, "allocating", "active", "error"),
	},
}

func allocationState(a allocation) string {
	switch {
	case a.Error != "":
		return "error"
	case a.Node != "":
		return "active"
	}
	return "allocating"
}

func (c *call) allAllocations() (all []allocation, among []node, err error) {
	if among, err = c.allNodes(); err == nil {
		err = c.site.DB.Read(c.Context(), func(r store.Reader) error { all, err = baremetal.Allocations(r, among); return err })
	}
	return all, among, err
}

func listAllocations(c *call) (any, error) {
	all, among, err := c.allAllocations()
	if err != nil {
		return nil, err
	}
	r := allocations
	r.filters = maps.Clone(r.filters)
	r.filters["node"] = filter[allocation]{1, func(ref string) (func(allocation) bool, error) {
		i := slices.IndexFunc(among, func(n node) bool { return ref != "" && n.Alias() == ref || strings.EqualFold(n.UUID(), ref) })
		if i < 0 {
			return nil, invalid("see the nodes with: baremetal node list", "there is no node %.80q", ref)
		}
		id := among[i].UUID()
		return func(a allocation) bool { return a.Node == id }, nil
	}}
	return r.page(c, all, false)
}

func showAllocation(c *call) (any, error) {
	all, _, err := c.allAllocations()
	if err != nil {
		return nil, err
	}
	a, err := baremetal.Pick(all, c.PathValue("allocation"))
	if err != nil {
		return nil, err
	}
	return allocations.show(c, a)
}

// ofAllocation serves the allocation of the node that the path names.
func ofAllocation(serve func(*call, allocation) (any, error)) func(*call) (any, error) {
	return allocating(ofNode(func(c *call, n node) (any, error) {
		if a := n.Use().Allocation; a != nil {
			return serve(c, *a)
		}
		return nil, fleet.Refuse(fleet.NotFound, "node %s has no allocation", n.Name).Try("see them with: baremetal allocation list")
	}))
}

// allocationLabels are what may be changed of an allocation.
type allocationLabels struct {
	Name  string `json:"name"`
	Extra object `json:"extra"`
}

func createAllocation(c *call) (any, error) {
	var in struct {
		allocationLabels
		UUID       string   `json:"uuid"`
		Class      string   `json:"resource_class"`
		Traits     []string `json:"traits"`
		Candidates []string `json:"candidate_nodes"`
		Node       string   `json:"node"`
	}
	if err := decode(c.body, &in); err != nil {
		return nil, err
	} else if err := checkTraits(in.Traits); err != nil {
		return nil, err
	} else if in.Node != "" && c.version < sinceBackfill {
		return nil, invalid("ask for version "+versionName(sinceBackfill), "an allocation cannot name its node in version 1.%d", c.version)
	}
	asked := allocation{UUID: in.UUID, Name: in.Name, Class: in.Class, Traits: in.Traits, Candidates: in.Candidates, Extra: in.Extra.Object()}
	a, err := write(c, func(tx *control.Tx) (allocation, error) { return baremetal.Allocate(tx, c.user, asked, in.Node) })
	if err != nil {
		return nil, err
	}
	// The API answers with the request as it was accepted, and clients read the outcome next.
	if in.Node == "" {
		a.Node, a.Error, a.Updated = "", "", time.Time{}
	}
	return allocations.created(c, a), nil
}

func patchAllocation(c *call) (any, error) {
	var edits []edit
	if err := decode(c.body, &edits); err != nil {
		return nil, err
	}
	a, err := write(c, func(tx *control.Tx) (allocation, error) {
		return baremetal.ChangeAllocation(tx, c.user, c.PathValue("allocation"), func(a *allocation) error {
			labels, err := patched(allocationLabels{a.Name, inventory.ValuesOf(a.Extra)}, edits)
			a.Name, a.Extra = labels.Name, labels.Extra.Object()
			return err
		})
	})
	return allocations.present(c, a, nil), err
}

func deallocate(c *call, ref string) (any, error) {
	return nil, c.site.Writer.Do(c.Context(), func(tx *control.Tx) error { return baremetal.Deallocate(tx, c.user, ref) })
}
