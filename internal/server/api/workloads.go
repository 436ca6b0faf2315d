package api

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

func (h *handler) workloadRoutes() {
	route(h, operation{"list-workloads", "GET /workloads", fleet.RoleViewer, "List the workloads that guards have seen, those with the most failures first"},
		func(ctx context.Context, _ caller, in *Most) ([]api.Workload, error) {
			return read(ctx, h, func(r store.Reader) ([]api.Workload, error) { return workload.List(r, in.Limit) })
		})
	route(h, operation{"list-workload-failures", "GET /workloads/failures", fleet.RoleViewer, "List a workload's latest failures"},
		func(ctx context.Context, _ caller, in *struct {
			Workload string `query:"workload" example:"shop/Deployment/web"`
			Most
		}) ([]api.Run, error) {
			runs, err := read(ctx, h, func(r store.Reader) ([]fleet.Run, error) { return workload.Failures(r, in.Workload, in.Limit) })
			return each(runs, presentRun), err
		})
}
