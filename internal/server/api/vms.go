package api

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

func (h *handler) vmRoutes() {
	route(h, operation{"list-vms", "GET /vms", fleet.RoleViewer, "List VMs"}, listing(h, vm.List))
	route(h, operation{"boot-vm", "POST /vms", fleet.RoleUser, "Begin to boot a new VM"}, creating(h, vm.Boot))
	route(h, operation{"get-vm", "GET /vms/{vm}", fleet.RoleViewer, "Get a VM"}, h.getVM)
	route(h, operation{"act-on-vm", "POST /vms/{vm}/operations", fleet.RoleUser, "Begin an operation on a VM"}, h.actOnVM)
	route(h, operation{"read-console", "GET /vms/{vm}/console", fleet.RoleUser, "Read a VM's console log from its node"}, h.readConsole)
	route(h, operation{"get-vm-operation", "GET /vm-operations/{operation}", fleet.RoleViewer, "Get an operation on a VM, or wait for its next step"}, h.getVMOperation)
	route(h, operation{"get-vm-usage", "GET /vm-usage", fleet.RoleViewer, "Sum up each owner's VMs and volumes"}, listing(h, vm.Usage))
	route(h, operation{"list-domains", "GET /domains", fleet.RoleViewer, "List the hypervisors' domains that are not VMs"}, listing(h, vm.Unmanaged))
	route(h, operation{"adopt-domain", "POST /domains/adopt", fleet.RoleAdmin, "Take over a domain where it is"}, creating(h, vm.Adopt))
}

// VMRef is the parameter that names a VM.
type VMRef struct {
	VM string `path:"vm" doc:"Its name, its id, or a unique prefix of that."`
}

func (h *handler) getVM(ctx context.Context, _ caller, in *VMRef) (detail api.VMDetail, err error) {
	if detail.VM, err = view(h, func(s *control.State) (api.VM, error) { return vm.Get(s, in.VM) }); err != nil {
		return detail, err
	}
	runs, err := read(ctx, h, func(r store.Reader) ([]fleet.Run, error) {
		return store.Runs(r, store.RunFilter{Work: detail.ID, Limit: 100})
	})
	detail.Boots = each(runs, presentRun)
	return detail, err
}

func (h *handler) actOnVM(ctx context.Context, c caller, in *struct {
	VMRef
	Body api.VMAction
}) (api.VMOperation, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.VMOperation, error) { return vm.Act(tx, c.User, in.VM, in.Body) })
}

func (h *handler) getVMOperation(ctx context.Context, _ caller, in *struct {
	Operation string `path:"operation" doc:"Its whole id."`
	Steps     int    `query:"steps" minimum:"0" doc:"With wait: hold the request while it is running, and has begun no more steps than this."`
	Waiting
}) (api.VMOperation, error) {
	return await(ctx, h, control.OperationTopic(in.Operation), in.Waiting, func() (api.VMOperation, bool, error) {
		op, err := read(ctx, h, func(r store.Reader) (control.Operation, error) { return control.FindOperation(r, in.Operation) })
		if err != nil {
			return api.VMOperation{}, false, err
		} else if op.Kind != vm.Kind {
			return api.VMOperation{}, false, fleet.Refuse(fleet.NotFound, "operation %s is not on a VM", op.ID).Try("get it from /operations")
		}
		shown, err := view(h, func(s *control.State) (api.VMOperation, error) { return vm.PresentOperation(s, op), nil })
		return shown, shown.State.Ended() || len(shown.Steps) > in.Steps, err
	})
}

func (h *handler) readConsole(ctx context.Context, c caller, in *struct {
	VMRef
	Offset int64 `query:"offset" default:"-1" minimum:"-1" doc:"-1 is for the end of the log."`
}) (api.Output, error) {
	var agent, id string
	if err := h.Writer.View(func(s *control.State) (err error) { agent, id, err = vm.Console(s, c.User, in.VM); return err }); err != nil {
		return api.Output{}, err
	}
	output, answered := h.Hub.Read(ctx, agent, link.Read{Run: id, Console: true, Offset: in.Offset})
	if !answered {
		output.Error = "it does not answer"
	}
	if output.Error != "" {
		return api.Output{}, fleet.Refuse(fleet.Unavailable, "the console log cannot be read from the VM's node: %s", output.Error).Try("try again when the node is back")
	}
	return api.Output{Skipped: output.Skipped, Pieces: each(output.Pieces, func(p link.Piece) api.Piece { return api.Piece(p) }), Next: output.Next}, nil
}
