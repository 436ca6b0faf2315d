package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ostler-fleet/ostler/api"
)

// Services lists the services, by name. One is created or updated with Apply.
func (c *Client) Services(ctx context.Context) ([]api.Service, error) {
	return get[[]api.Service](ctx, c, "/services", nil)
}

// Service returns a service with its instances.
func (c *Client) Service(ctx context.Context, name string) (api.Service, error) {
	return get[api.Service](ctx, c, "/services"+segment(name), nil)
}

// Registry returns a service's endpoints.
func (c *Client) Registry(ctx context.Context, name string) (api.Registry, error) {
	return get[api.Registry](ctx, c, "/services"+segment(name)+"/config", nil)
}

// WaitRegistry returns a service's endpoints once they no longer have the given version. It waits out outages of the server.
func (c *Client) WaitRegistry(ctx context.Context, name string, version int) (r api.Registry, err error) {
	for r.Version = version; err == nil && r.Version == version; {
		r, err = get[api.Registry](Patient(ctx), c, "/services"+segment(name)+"/config", url.Values{"after": {strconv.Itoa(version)}, "wait": {longPoll.String()}})
	}
	return r, err
}

// A ServiceRunFilter picks a service's runs. With no Role it picks those of every instance.
type ServiceRunFilter struct {
	Role  string
	Index int
	State api.State
	Limit int
}

// ServiceRuns lists a service's latest runs, newest first.
func (c *Client) ServiceRuns(ctx context.Context, name string, f ServiceRunFilter) ([]api.Run, error) {
	return get[[]api.Run](ctx, c, "/services"+segment(name)+"/runs",
		url.Values{"role": {f.Role}, "index": {strconv.Itoa(f.Index)}, "state": {string(f.State)}, "limit": {limitOf(f.Limit)}})
}

// StopService stops a service's instances, and keeps its data and history.
func (c *Client) StopService(ctx context.Context, name string) (api.Service, error) {
	return write[api.Service](ctx, c, http.MethodPost, "/services"+segment(name)+"/stop", nil)
}

// StartService starts a service, and resumes its paused roles.
func (c *Client) StartService(ctx context.Context, name string) (api.Service, error) {
	return write[api.Service](ctx, c, http.MethodPost, "/services"+segment(name)+"/start", nil)
}

// RestartService stops every instance, and starts it again.
func (c *Client) RestartService(ctx context.Context, name string) (api.Service, error) {
	return write[api.Service](ctx, c, http.MethodPost, "/services"+segment(name)+"/restart", nil)
}

// DeleteService stops a service. It is gone once its instances are.
func (c *Client) DeleteService(ctx context.Context, name string) (api.Service, error) {
	return write[api.Service](ctx, c, http.MethodDelete, "/services"+segment(name), nil)
}

// Scale sets a role's count.
func (c *Client) Scale(ctx context.Context, name, role string, to api.Scale) (api.Service, error) {
	return write[api.Service](ctx, c, http.MethodPost, "/services"+segment(name)+"/roles"+segment(role)+"/scale", to)
}

// ReleaseInstance lets a strict instance start without its data, and says of a singleton on a silent node that it is dead.
func (c *Client) ReleaseInstance(ctx context.Context, name, role string, index int) (api.Service, error) {
	return write[api.Service](ctx, c, http.MethodPost, "/services"+segment(name)+"/roles"+segment(role)+"/release?index="+strconv.Itoa(index), nil)
}
