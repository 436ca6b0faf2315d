package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

// VMs lists the VMs, by name.
func (c *Client) VMs(ctx context.Context) ([]api.VM, error) {
	return get[[]api.VM](ctx, c, "/vms", nil)
}

// VM returns a VM. Here and elsewhere, ref is its name, its id, or a unique prefix of that.
func (c *Client) VM(ctx context.Context, ref string) (api.VMDetail, error) {
	return get[api.VMDetail](ctx, c, "/vms"+segment(ref), nil)
}

// BootVM begins to boot a new VM.
func (c *Client) BootVM(ctx context.Context, ask api.VMBoot) (api.VMOperation, error) {
	return write[api.VMOperation](ctx, c, http.MethodPost, "/vms", ask)
}

// ActOnVM begins an operation on a VM.
func (c *Client) ActOnVM(ctx context.Context, ref string, action api.VMAction) (api.VMOperation, error) {
	return write[api.VMOperation](ctx, c, http.MethodPost, "/vms"+segment(ref)+"/operations", action)
}

// WatchVMOperation returns an operation once it has ended or begun a further step, or else as it is after the wait.
func (c *Client) WatchVMOperation(ctx context.Context, op api.VMOperation, wait time.Duration) (api.VMOperation, error) {
	return get[api.VMOperation](ctx, c, "/vm-operations"+segment(op.ID), url.Values{"steps": {strconv.Itoa(len(op.Steps))}, "wait": {min(wait, longPoll).String()}})
}

// Console reads a VM's console log from an offset on, or for -1 the end of it.
func (c *Client) Console(ctx context.Context, ref string, offset int64) (api.Output, error) {
	return get[api.Output](ctx, c, "/vms"+segment(ref)+"/console", url.Values{"offset": {strconv.FormatInt(offset, 10)}})
}

// VMUsage sums up each owner's VMs and volumes.
func (c *Client) VMUsage(ctx context.Context) ([]api.VMUsage, error) {
	return get[[]api.VMUsage](ctx, c, "/vm-usage", nil)
}

// Domains lists the hypervisors' domains that are not VMs.
func (c *Client) Domains(ctx context.Context) ([]api.Domain, error) {
	return get[[]api.Domain](ctx, c, "/domains", nil)
}

// AdoptDomain takes over a domain where it is.
func (c *Client) AdoptDomain(ctx context.Context, ask api.VMAdoption) (api.VM, error) {
	return write[api.VM](ctx, c, http.MethodPost, "/domains/adopt", ask)
}
