package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/holds"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

func (h *handler) nodeRoutes() {
	route(h, operation{"list-nodes", "GET /nodes", fleet.RoleViewer, "List nodes"}, h.listNodes)
	route(h, operation{"get-node", "GET /nodes/{node}", fleet.RoleViewer, "Get a node with what runs on it"}, h.getNode)
	route(h, operation{"add-node", "POST /nodes", fleet.RoleAdmin, "Add a node, which needs no agent"}, h.addNode)
	route(h, operation{"set-node", "PATCH /nodes/{node}", fleet.RoleAdmin, "Change part of what is said of a node"}, h.setNode)
	route(h, operation{"import-nodes", "PATCH /nodes", fleet.RoleAdmin, "Add or change many nodes, all or none"}, h.importNodes)
	route(h, operation{"export-nodes", "GET /inventory", fleet.RoleAdmin, "List what admins have said of each node, without passwords"}, h.exportNodes)
	route(h, operation{"list-reports", "GET /reports", fleet.RoleViewer, "List the jobs that another scheduler has reported, newest first"}, h.listReports)
	route(h, operation{"mark-down", "POST /nodes/{node}/down", fleet.RoleAdmin, "Place a hold on a node"}, h.markDown)
	route(h, operation{"bring-up", "POST /nodes/{node}/up", fleet.RoleAdmin, "Lift a node's only hold, or those that are chosen"}, h.bringUp)
	route(h, operation{"revoke-node", "POST /nodes/{node}/revoke", fleet.RoleAdmin, "Revoke a node's certificate, and keep the node"}, h.revokeNode)
	route(h, operation{"remove-node", "DELETE /nodes/{node}", fleet.RoleAdmin, "Forget a node and revoke its certificate"}, h.removeNode)
	route(h, operation{"enrol-agent", "POST /agents", fleet.RoleAgent, "Exchange a join token for an agent's certificate"}, h.enrol)
}

// NodeRef is the parameter that names a node.
type NodeRef struct {
	Node string `path:"node"`
}

func (h *handler) listNodes(_ context.Context, c caller, in *struct {
	ResourceClass string `query:"resource_class" doc:"Only the nodes of this class."`
	Sort          string `query:"sort" doc:"name, state or resource_class. By default, and among equals, name."`
}) ([]api.Node, error) {
	key, known := nodeOrders[cmp.Or(in.Sort, "name")]
	if !known {
		return nil, fleet.Refuse(fleet.Invalid, "nodes cannot be sorted by %.80q", in.Sort).Try("sort by name, state or resource_class")
	}
	nodes, err := view(h, func(s *control.State) ([]api.Node, error) {
		nodes := []api.Node{}
		for n := range s.Nodes() {
			if in.ResourceClass == "" || in.ResourceClass == n.ResourceClass {
				nodes = append(nodes, presentNodeTo(c, s, n))
			}
		}
		return nodes, nil
	})
	slices.SortFunc(nodes, func(a, b api.Node) int {
		return cmp.Or(strings.Compare(key(a), key(b)), fleet.CompareNames(a.Name, b.Name))
	})
	return nodes, err
}

// nodeOrders gives the text by which each order sorts before it comes to names.
var nodeOrders = map[string]func(api.Node) string{
	"name":  func(api.Node) string { return "" },
	"state": func(n api.Node) string { return n.State },
	"resource_class": func(n api.Node) string {
		if n.ResourceClass == nil {
			return ""
		}
		return *n.ResourceClass
	},
}

func (h *handler) addNode(ctx context.Context, c caller, in *body[api.NodeEntry]) (api.Node, error) {
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) { return inventory.AddNode(tx, c.Name, in.Body) })
}

func (h *handler) setNode(ctx context.Context, c caller, in *struct {
	NodeRef
	Body api.NodeChange
}) (api.Node, error) {
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) { return inventory.SetNode(tx, c.Name, in.Node, in.Body) })
}

func (h *handler) importNodes(ctx context.Context, c caller, in *body[api.Import]) ([]api.Applied, error) {
	if n := len(in.Body.Nodes); n > MaxResources {
		return nil, fleet.Refuse(fleet.Invalid, "%d nodes are over the limit of %d at once", n, MaxResources).Try("import them in parts")
	}
	if in.Body.DryRun {
		c.key = "" // so that the real request can have it
	}
	return write(ctx, h, c, in, func(tx *control.Tx) ([]api.Applied, error) { return inventory.Import(tx, c.Name, in.Body) })
}

func (h *handler) exportNodes(context.Context, caller, *struct{}) ([]api.NodeSpec, error) {
	return view(h, func(s *control.State) ([]api.NodeSpec, error) { return inventory.Export(s), nil })
}

func (h *handler) getNode(ctx context.Context, c caller, in *NodeRef) (api.NodeDetail, error) {
	detail, err := view(h, func(s *control.State) (api.NodeDetail, error) {
		n, err := s.Node(in.Node)
		if err != nil {
			return api.NodeDetail{}, err
		}
		runs := each(n.Runs(), func(r *fleet.Run) api.Run { return presentRun(*r) })
		return api.NodeDetail{Node: presentNodeTo(c, s, n), Runs: runs, Convicting: []api.Run{}, UnknownRuns: append([]string{}, n.Strays()...)}, nil
	})
	if err != nil || detail.Verdict == nil {
		return detail, err
	}
	return read(ctx, h, func(r store.Reader) (api.NodeDetail, error) {
		for _, id := range detail.Verdict.Runs {
			if run, found, err := store.Run(r, id); err != nil {
				return detail, err
			} else if found {
				detail.Convicting = append(detail.Convicting, presentRun(run))
			}
		}
		return detail, nil
	})
}

// changeNode runs a command that answers with the node that it changed.
func (h *handler) changeNode(ctx context.Context, c caller, request any, change func(*control.Tx) (*control.Node, error)) (api.Node, error) {
	return write(ctx, h, c, request, func(tx *control.Tx) (api.Node, error) {
		n, err := change(tx)
		if err != nil {
			return api.Node{}, err
		}
		return presentNodeTo(c, tx.State, n), nil
	})
}

func (h *handler) markDown(ctx context.Context, c caller, in *struct {
	NodeRef
	Body api.HoldRequest
}) (api.Node, error) {
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) {
		return tx.MarkDown(in.Node, c.Name, in.Body.Reason, in.Body.Drain)
	})
}

func (h *handler) bringUp(ctx context.Context, c caller, in *struct {
	NodeRef
	api.Lift
}) (api.Node, error) {
	choice := holds.Choice{All: in.All, Reason: in.Reason, IDs: in.Holds, Shown: in.Shown, Provide: in.Provide}
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) { return tx.LiftHolds(in.Node, c.Name, choice) })
}

func (h *handler) removeNode(ctx context.Context, c caller, in *struct {
	NodeRef
	Force bool `query:"force" doc:"End the node's open runs, rather than refuse."`
}) (api.Removed, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Removed, error) {
		return api.Removed{Name: in.Node}, tx.RemoveNode(in.Node, c.Name, in.Force)
	})
}

func (h *handler) enrol(ctx context.Context, c caller, in *body[api.Enrolment]) (api.Enrolled, error) {
	key, err := auth.ParseAgentKey(in.Body.PublicKey)
	if err != nil {
		return api.Enrolled{}, err
	}
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Enrolled, error) {
		agent, err := tx.Enrol(in.Body.Name, link.Fingerprint(in.Body.PublicKey), c.ID)
		if err != nil {
			return api.Enrolled{}, err
		}
		cert, err := h.Authority.AgentCertificate(agent, key, tx.Now)
		return api.Enrolled{Certificate: cert, CA: h.Authority.PEM()}, err
	})
}

func (h *handler) revokeNode(ctx context.Context, c caller, in *NodeRef) (api.Node, error) {
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) { return tx.RevokeNode(in.Node, c.Name) })
}
