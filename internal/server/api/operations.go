package api

import (
	"context"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

func (h *handler) operationRoutes() {
	route(h, operation{"reimage", "POST /nodes/{node}/reimage", fleet.RoleUser, "Begin to reimage a node"}, h.reimage)
	route(h, operation{"power", "POST /nodes/{node}/power", fleet.RoleUser, "Begin to switch a node's power, or to read it"}, h.power)
	route(h, operation{"free-node", "POST /nodes/{node}/free", fleet.RoleAdmin, "Stop the steps against a node, and vouch that they have ended"}, h.freeNode)
	route(h, operation{"get-operation", "GET /operations/{operation}", fleet.RoleViewer, "Get an operation, or wait for it to end"}, h.getOperation)
}

func (h *handler) beginOperation(ctx context.Context, c caller, request any, begin func(*control.Tx) (*control.Operation, error)) (api.Operation, error) {
	return write(ctx, h, c, request, func(tx *control.Tx) (api.Operation, error) {
		op, err := begin(tx)
		if err != nil {
			return api.Operation{}, err
		}
		return presentOperation(tx.SQL, *op)
	})
}

func (h *handler) reimage(ctx context.Context, c caller, in *struct {
	NodeRef
	Body api.Reimage
}) (api.Operation, error) {
	image := machine.Image{OS: in.Body.OSType, Version: in.Body.OSVersion, SSHKey: strings.TrimSpace(in.Body.SSHKey)}
	if problems := image.Check(); problems != nil {
		return api.Operation{}, fleet.RefuseProblems(problems)
	}
	return h.beginOperation(ctx, c, in, func(tx *control.Tx) (*control.Operation, error) {
		return machine.BeginReimage(tx, c.User, in.Node, image)
	})
}

func (h *handler) power(ctx context.Context, c caller, in *struct {
	NodeRef
	Body api.PowerRequest
}) (api.Operation, error) {
	return h.beginOperation(ctx, c, in, func(tx *control.Tx) (*control.Operation, error) {
		return machine.BeginPower(tx, c.User, in.Node, in.Body.Action)
	})
}

func (h *handler) freeNode(ctx context.Context, c caller, in *struct {
	NodeRef
	Force bool `query:"force" doc:"Stop steps on runners that answer too, rather than refuse."`
}) (api.Node, error) {
	return h.changeNode(ctx, c, in, func(tx *control.Tx) (*control.Node, error) { return tx.Free(in.Node, c.Name, in.Force) })
}

func (h *handler) getOperation(ctx context.Context, _ caller, in *struct {
	Operation string `path:"operation" doc:"Its whole id."`
	Waiting
}) (api.Operation, error) {
	shown, err := await(ctx, h, control.OperationTopic(in.Operation), in.Waiting, func() (api.Operation, bool, error) {
		shown, err := read(ctx, h, func(r store.Reader) (api.Operation, error) {
			op, err := control.FindOperation(r, in.Operation)
			if err != nil {
				return api.Operation{}, err
			}
			return presentOperation(r, op)
		})
		return shown, shown.State.Ended(), err
	})
	if err != nil {
		return shown, err
	}
	return view(h, func(s *control.State) (api.Operation, error) {
		if op := s.Operation(shown.ID); op != nil {
			shown.Waiting = s.WhyWaiting(op, s.Loads())
		}
		return shown, nil
	})
}

// presentOperation leaves out its steps' launches, which may hold a BMC's password.
func presentOperation(r store.Reader, op control.Operation) (api.Operation, error) {
	shown := api.Operation{ID: op.ID, Name: op.Name, Owner: op.Owner, State: api.State(op.State), Runs: []api.Run{}}
	for _, step := range op.Steps {
		if run, found, err := store.Run(r, step.Run); err != nil {
			return shown, err
		} else if found {
			shown.Runs, shown.Result = append(shown.Runs, presentRun(run)), strings.TrimSpace(step.Result)
		}
	}
	return shown, nil
}
