package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

func (h *handler) flavorRoutes() {
	route(h, operation{"list-flavors", "GET /flavors", fleet.RoleViewer, "List flavors, which apply creates and updates"}, h.listFlavors)
	route(h, operation{"get-flavor", "GET /flavors/{flavor}", fleet.RoleViewer, "Get a flavor, the nodes that match, and why the others do not"}, h.getFlavor)
	route(h, operation{"remove-flavor", "DELETE /flavors/{flavor}", fleet.RoleAdmin, "Remove a flavor"}, h.removeFlavor)
}

// FlavorRef is the parameter that names a flavor.
type FlavorRef struct {
	Flavor string `path:"flavor"`
}

func (h *handler) listFlavors(ctx context.Context, _ caller, _ *struct{}) ([]api.Flavor, error) {
	flavors, err := read(ctx, h, store.Flavors)
	return each(flavors, presentFlavor), err
}

func (h *handler) getFlavor(ctx context.Context, _ caller, in *FlavorRef) (api.FlavorDetail, error) {
	f, err := read(ctx, h, func(r store.Reader) (*fleet.Flavor, error) { return store.Flavor(r, in.Flavor) })
	if err != nil {
		return api.FlavorDetail{}, err
	}
	return view(h, func(s *control.State) (api.FlavorDetail, error) {
		detail := api.FlavorDetail{Flavor: presentFlavor(*f), Nodes: []api.Match{}, Others: []api.Mismatch{}}
		for _, n := range slices.SortedFunc(s.Nodes(), func(a, b *control.Node) int { return fleet.CompareNames(a.Name, b.Name) }) {
			if why := whyNot(f, n); why != "" {
				detail.Others = append(detail.Others, api.Mismatch{Name: n.Name, Reason: why})
				continue
			}
			shown := presentNode(s, n)
			detail.Nodes = append(detail.Nodes, api.Match{Name: n.Name, State: shown.State, Lease: shown.Lease, Busy: shown.Busy})
		}
		return detail, nil
	})
}

// whyNot says why a flavor cannot land on a node, or "" if it can once the node is free.
func whyNot(f *fleet.Flavor, n *control.Node) string {
	switch why := match.Why(f, &n.Node); {
	case why != "":
		return why
	case len(n.Holds) > 0:
		return "is down: " + n.Holds[0].Reason
	case !n.Reachable():
		return "is unreachable"
	}
	return ""
}

func (h *handler) removeFlavor(ctx context.Context, c caller, in *FlavorRef) (api.Removed, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Removed, error) {
		return api.Removed{Name: in.Flavor}, inventory.RemoveFlavor(tx, c.Name, in.Flavor)
	})
}

// presentFlavor gives a flavor that can be applied again, and is then unchanged.
func presentFlavor(f fleet.Flavor) api.Flavor {
	shown := api.Flavor{Name: f.Name, Memory: f.Size.Memory.Exact(), Capabilities: f.Capabilities, Traits: f.RequiredTraits, ForbiddenTraits: f.ForbiddenTraits}
	if f.Class != "" {
		shown.Resources = map[string]string{f.Class: "1"}
	}
	if f.Size.CPU > 0 {
		shown.CPU = f.Size.CPU.String()
	}
	if f.DiskGB > 0 {
		shown.Disk = strconv.Itoa(f.DiskGB)
	}
	return shown
}
