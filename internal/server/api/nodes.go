package api

import (
	"context"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
)

func (h *handler) nodeRoutes() {
	route(h, operation{"list-nodes", "GET /nodes", fleet.RoleViewer, "List nodes"}, h.listNodes)
	route(h, operation{"get-node", "GET /nodes/{node}", fleet.RoleViewer, "Get a node with what runs on it"}, h.getNode)
	route(h, operation{"mark-down", "POST /nodes/{node}/down", fleet.RoleAdmin, "Place a hold on a node"}, h.markDown)
	route(h, operation{"bring-up", "POST /nodes/{node}/up", fleet.RoleAdmin, "Lift a node's holds"}, h.bringUp)
	route(h, operation{"remove-node", "DELETE /nodes/{node}", fleet.RoleAdmin, "Forget a node and revoke its certificate"}, h.removeNode)
	route(h, operation{"enrol-agent", "POST /agents", fleet.RoleAgent, "Exchange a join token for an agent's certificate"}, h.enrol)
}

// NodeRef is the parameter that names a node.
type NodeRef struct {
	Node string `path:"node"`
}

func (h *handler) listNodes(context.Context, caller, *struct{}) ([]api.Node, error) {
	nodes, err := view(h, func(s *control.State) ([]api.Node, error) {
		return each(slices.Collect(s.Nodes()), func(n *control.Node) api.Node { return presentNode(s, n) }), nil
	})
	slices.SortFunc(nodes, func(a, b api.Node) int { return fleet.CompareNames(a.Name, b.Name) })
	return nodes, err
}

func (h *handler) getNode(ctx context.Context, _ caller, in *NodeRef) (api.NodeDetail, error) {
	detail, err := view(h, func(s *control.State) (api.NodeDetail, error) {
		n, err := s.Node(in.Node)
		if err != nil {
			return api.NodeDetail{}, err
		}
		runs := each(n.Runs(), func(r *fleet.Run) api.Run { return presentRun(*r) })
		return api.NodeDetail{Node: presentNode(s, n), Runs: runs, Convicting: []api.Run{}, UnknownRuns: append([]string{}, n.Strays()...)}, nil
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
		return presentNode(tx.State, n), nil
	})
}

func (h *handler) markDown(ctx context.Context, c caller, in *struct {
	NodeRef
	Body api.HoldRequest
}) (api.Node, error) {
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) { return tx.MarkDown(in.Node, c.Name, in.Body.Reason) })
}

func (h *handler) bringUp(ctx context.Context, c caller, in *NodeRef) (api.Node, error) {
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) { return tx.BringUp(in.Node, c.Name) })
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
