package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

// MaxResources bounds one apply, which is one commit that all others wait for.
const MaxResources = 10_000

func (h *handler) applyRoutes() {
	route(h, operation{"apply", "POST /apply", fleet.RoleUser, "Create or update resources, all or none"}, h.apply)
}

func (h *handler) apply(ctx context.Context, c caller, in *body[api.Apply]) ([]api.Applied, error) {
	b, err := checkBatch(in.Body.Resources)
	if err != nil {
		return nil, err
	}
	if len(b.policyNames) > 0 && !c.Role.Allows(fleet.RoleAdmin) {
		return nil, fleet.Refuse(fleet.Forbidden, "a retry policy needs the role admin, and the token of %s has the role %s", c.Name, c.Role).
			Try("ask an admin to apply it, and name it in your job with retryPolicy")
	}
	if in.Body.DryRun {
		c.key = "" // so that the real request can have it
	}
	return write(ctx, h, c, in, func(tx *control.Tx) ([]api.Applied, error) {
		if err := b.admit(tx); err != nil {
			return nil, err
		}
		if in.Body.DryRun {
			return b.valid(), nil
		}
		return b.apply(tx, c.Name)
	})
}

// A batch is the resources of one apply, checked.
type batch struct {
	resources   []resource
	policyNames []string
}

// A resource has one field set.
type resource struct {
	job    *job.Spec
	policy *retry.Policy
}

func checkBatch(in []api.Resource) (*batch, error) {
	if len(in) > MaxResources {
		return nil, fleet.Refuse(fleet.Invalid, "%d resources are over the limit of %d at once", len(in), MaxResources).Try("apply them in parts, or use an array")
	}
	b := &batch{resources: make([]resource, len(in))}
	return b, checkEach(len(in), func(i int) []fleet.Problem {
		switch r := in[i]; {
		case (r.Job == nil) == (r.RetryPolicy == nil):
			return []fleet.Problem{{Field: "job", Cause: "a resource must hold exactly one thing", Remedy: "give it a job or a retryPolicy"}}
		case r.Job != nil:
			spec, problems := job.Check(*r.Job)
			b.resources[i].job = &spec
			return problems
		default:
			p, problems := job.CheckPolicy(*r.RetryPolicy)
			if slices.Contains(b.policyNames, p.Name) {
				problems = append(problems, fleet.Problem{Field: "name", Cause: fmt.Sprintf("retry policy %.80q is given twice", p.Name), Remedy: "keep one of the two, or rename it"})
			}
			b.resources[i].policy, b.policyNames = &p, append(b.policyNames, p.Name)
			return problems
		}
	})
}

// admit refuses a batch that does not suit the site, before anything is changed.
func (b *batch) admit(tx *control.Tx) error {
	return checkEach(len(b.resources), func(i int) []fleet.Problem {
		if spec := b.resources[i].job; spec != nil {
			return job.Admit(tx, *spec, b.policyNames)
		}
		return nil
	})
}

func (b *batch) valid() []api.Applied {
	return each(b.resources, func(r resource) api.Applied {
		if r.policy != nil {
			return api.Applied{Kind: "RetryPolicy", Name: r.policy.Name, Result: "valid"}
		}
		return api.Applied{Kind: "Job", Name: r.job.Name, Result: "valid"}
	})
}

// apply puts the policies first, so that a job may name one that is written after it.
func (b *batch) apply(tx *control.Tx, user string) (applied []api.Applied, err error) {
	applied = b.valid()
	for i, r := range b.resources {
		if r.policy != nil {
			if applied[i].Result, err = job.PutPolicy(tx, user, *r.policy); err != nil {
				return nil, err
			}
		}
	}
	for i, r := range b.resources {
		if r.job != nil {
			j, err := job.Submit(tx, user, *r.job)
			if err != nil {
				return nil, err
			}
			applied[i].ID, applied[i].Result = j.ID, "submitted"
		}
	}
	return applied, nil
}

// checkEach refuses a request with the problems of all of its resources, if they have any.
func checkEach(resources int, check func(i int) []fleet.Problem) error {
	var all []fleet.Problem
	for i := range resources {
		for _, p := range check(i) {
			p.Resource = i
			all = append(all, p)
		}
	}
	if all != nil {
		return fleet.RefuseProblems(all)
	}
	return nil
}
