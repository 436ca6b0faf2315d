package ironic

import (
	"net/http"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

const maxTraits, maxTrait = 50, 255

// Before traits came, each method fell through to another of Ironic's routes, and so has its own status.
var traitRoutes = []route{
	{"GET /v1/nodes/{node}/traits", fleet.RoleViewer, http.StatusOK, from(sinceTraits, http.StatusNotAcceptable, ofNode(func(_ *call, n node) (any, error) {
		return object{"traits": raw(list(n.Inventory.Traits))}, nil
	}))},
	{"PUT /v1/nodes/{node}/traits", fleet.RoleAdmin, http.StatusNoContent, from(sinceTraits, http.StatusMethodNotAllowed, func(c *call) (any, error) {
		var in struct {
			Traits []string `json:"traits"`
		}
		if err := decode(c.body, &in); err != nil {
			return nil, err
		} else if in.Traits == nil {
			return nil, invalid(`send {"traits": [...]}`, "the body has no list of traits")
		}
		return c.changeTraits(api.NodeChange{ClearTraits: true, Traits: in.Traits})
	})},
	{"PUT /v1/nodes/{node}/traits/{trait}", fleet.RoleAdmin, http.StatusNoContent, from(sinceTraits, http.StatusMethodNotAllowed, func(c *call) (any, error) {
		return c.changeTraits(api.NodeChange{Traits: []string{c.PathValue("trait")}})
	})},
	{"DELETE /v1/nodes/{node}/traits", fleet.RoleAdmin, http.StatusNoContent, from(sinceTraits, http.StatusNotFound, func(c *call) (any, error) {
		return c.changeTraits(api.NodeChange{ClearTraits: true})
	})},
	{"DELETE /v1/nodes/{node}/traits/{trait}", fleet.RoleAdmin, http.StatusNoContent, from(sinceTraits, http.StatusNotFound, func(c *call) (any, error) {
		return c.changeTraits(api.NodeChange{RemoveTraits: []string{c.PathValue("trait")}})
	})},
}

// traitSyntax knows the standard traits by their families, since each release of OpenStack adds some.
var traitSyntax = lazy.Regexp(`^(CUSTOM|HW|COMPUTE|STORAGE|MISC|OWNER)_[A-Z0-9_]+$`)

func checkTraits(traits []string) error {
	if len(traits) > maxTraits {
		return invalid("keep those that are asked for", "there may be at most %d traits", maxTraits)
	}
	for _, trait := range traits {
		if len(trait) > maxTrait || !traitSyntax().MatchString(trait) {
			return invalid("use a standard trait, or CUSTOM_ and then capitals, digits and underscores, 255 in all", "%.80q cannot be a trait", trait)
		}
	}
	return nil
}

func (c *call) changeTraits(change api.NodeChange) (any, error) {
	if err := checkTraits(change.Traits); err != nil {
		return nil, err
	}
	return c.act(func(tx *control.Tx, n *control.Node) error {
		for _, trait := range change.RemoveTraits {
			if !slices.Contains(n.Inventory.Traits, trait) {
				return fleet.Refuse(fleet.NotFound, "node %s has no trait %.80q", n.Name, trait).Try("see its traits with: baremetal node trait list")
			}
		}
		if d, _ := inventory.Changed(n.Node, change); len(d.Inventory.Traits) > max(maxTraits, len(n.Inventory.Traits)) {
			return invalid("remove one first", "a node may have at most %d traits", maxTraits)
		}
		_, err := inventory.SetNode(tx, c.user.Name, n.Name, change)
		return err
	})
}
