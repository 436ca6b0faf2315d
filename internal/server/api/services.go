package api

import (
	"context"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/service"
)

func (h *handler) serviceRoutes() {
	route(h, operation{"list-services", "GET /services", fleet.RoleViewer, "List services"},
		listing(h, func(s *control.State) []api.Service { return service.List(s, time.Now()) }))
	route(h, operation{"get-service", "GET /services/{service}", fleet.RoleViewer, "Get a service with its instances"}, h.getService)
	route(h, operation{"get-registry", "GET /services/{service}/config", fleet.RoleViewer, "Get a service's endpoints, or wait for them to change"}, h.getRegistry)
	route(h, operation{"list-service-runs", "GET /services/{service}/runs", fleet.RoleViewer, "List a service's latest runs, newest first"}, h.listServiceRuns)
	route(h, operation{"stop-service", "POST /services/{service}/stop", fleet.RoleUser, "Stop a service's instances, and keep its data and history"}, h.changeService(service.Freeze))
	route(h, operation{"start-service", "POST /services/{service}/start", fleet.RoleUser, "Start a service, and resume its paused roles"}, h.changeService(service.Thaw))
	route(h, operation{"restart-service", "POST /services/{service}/restart", fleet.RoleUser, "Stop every instance, and start it again"}, h.changeService(service.Restart))
	route(h, operation{"delete-service", "DELETE /services/{service}", fleet.RoleUser, "Stop a service, and forget it"}, h.changeService(service.Remove))
	route(h, operation{"scale-service", "POST /services/{service}/roles/{role}/scale", fleet.RoleUser, "Set a role's count"}, h.scaleService)
	route(h, operation{"release-instance", "POST /services/{service}/roles/{role}/release", fleet.RoleUser,
		"Let a strict instance start without its data, or as an admin say that a singleton is dead"}, h.releaseInstance)
}

// ServiceRef is the parameter that names a service.
type ServiceRef struct {
	Service string `path:"service"`
}

func (h *handler) getService(_ context.Context, _ caller, in *ServiceRef) (api.Service, error) {
	return view(h, func(s *control.State) (api.Service, error) { return service.Get(s, in.Service, time.Now()) })
}

func (h *handler) getRegistry(ctx context.Context, _ caller, in *struct {
	ServiceRef
	Waiting
	After int `query:"after" minimum:"0" doc:"With wait: hold the request while the registry has this version."`
}) (api.Registry, error) {
	return await(ctx, h, service.Topic(in.Service), in.Waiting, func() (api.Registry, bool, error) {
		r, err := view(h, func(s *control.State) (api.Registry, error) { return service.Registry(s, in.Service) })
		return r, r.Version != in.After, err
	})
}

func (h *handler) listServiceRuns(ctx context.Context, _ caller, in *struct {
	ServiceRef
	InState
	Role  string `query:"role" doc:"With index: only that instance's runs."`
	Index int    `query:"index" minimum:"0"`
	Most
}) ([]api.Run, error) {
	filter, err := view(h, func(s *control.State) (store.RunFilter, error) { return service.Runs(s, in.Service, in.Role, in.Index) })
	if err != nil {
		return nil, err
	}
	filter.State, filter.Limit, filter.Newest = fleet.State(in.State), in.Limit, true
	runs, err := read(ctx, h, func(r store.Reader) ([]fleet.Run, error) { return store.Runs(r, filter) })
	return each(runs, presentRun), err
}

func (h *handler) changeService(change func(*control.Tx, fleet.User, string) (api.Service, error)) func(context.Context, caller, *ServiceRef) (api.Service, error) {
	return func(ctx context.Context, c caller, in *ServiceRef) (api.Service, error) {
		return write(ctx, h, c, in, func(tx *control.Tx) (api.Service, error) { return change(tx, c.User, in.Service) })
	}
}

func (h *handler) scaleService(ctx context.Context, c caller, in *struct {
	ServiceRef
	Role string `path:"role"`
	Body api.Scale
}) (api.Service, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Service, error) {
		return service.Scale(tx, c.User, in.Service, in.Role, in.Body)
	})
}

func (h *handler) releaseInstance(ctx context.Context, c caller, in *struct {
	ServiceRef
	Role  string `path:"role"`
	Index int    `query:"index" minimum:"0"`
}) (api.Service, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Service, error) {
		return service.LetGo(tx, c.User, in.Service, in.Role, in.Index)
	})
}
