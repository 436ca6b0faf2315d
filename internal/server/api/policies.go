package api

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

func (h *handler) policyRoutes() {
	route(h, operation{"list-retry-policies", "GET /retry-policies", fleet.RoleViewer, "List retry policies, which apply creates and updates"}, h.listPolicies)
	route(h, operation{"get-retry-policy", "GET /retry-policies/{policy}", fleet.RoleViewer, "Get a retry policy"}, h.getPolicy)
	route(h, operation{"remove-retry-policy", "DELETE /retry-policies/{policy}", fleet.RoleAdmin, "Remove a retry policy"}, h.removePolicy)
}

// PolicyRef is the parameter that names a retry policy.
type PolicyRef struct {
	Policy string `path:"policy"`
}

func (h *handler) listPolicies(ctx context.Context, _ caller, _ *struct{}) ([]api.RetryPolicy, error) {
	policies, err := read(ctx, h, job.Policies)
	return each(policies, presentPolicy), err
}

func (h *handler) getPolicy(ctx context.Context, _ caller, in *PolicyRef) (api.RetryPolicy, error) {
	p, err := read(ctx, h, func(r store.Reader) (retry.Policy, error) { return job.FindPolicy(r, in.Policy) })
	return presentPolicy(p), err
}

func (h *handler) removePolicy(ctx context.Context, c caller, in *PolicyRef) (api.RetryPolicy, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.RetryPolicy, error) {
		p, err := job.RemovePolicy(tx, c.Name, in.Policy)
		return presentPolicy(p), err
	})
}

// presentPolicy gives a policy that can be applied again, and is then unchanged.
func presentPolicy(p retry.Policy) api.RetryPolicy {
	return api.RetryPolicy{
		Name: p.Name, RetryLimit: p.Limit, DefaultAction: string(p.Default), Rules: each(p.Rules, presentRule),
		Backoff: api.Backoff{Initial: fleet.FormatDuration(p.Backoff.Initial), Max: fleet.FormatDuration(p.Backoff.Max)},
	}
}

func presentRule(r retry.Rule) api.RetryRule {
	shown := api.RetryRule{Action: string(r.Action), OnCategory: r.Category, OnSubcategory: r.Subcategory}
	shown.Mutate.Affinity.AvoidSameNode = r.Avoid
	if g := r.Memory; g != (retry.Growth{}) {
		shown.Mutate.Resources.Memory = &api.MemoryGrowth{Factor: g.Factor, Static: g.Static.Exact(), Max: g.Max.Exact()}
	}
	return shown
}
