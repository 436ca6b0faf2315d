package api

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

// MaxResources bounds one apply, which is one commit that all others wait for.
const MaxResources = 10_000

func (h *handler) applyRoutes() {
	route(h, operation{"apply", "POST /apply", fleet.RoleUser, "Create resources, all or none"}, h.apply)
}

func (h *handler) apply(ctx context.Context, c caller, in *body[api.Apply]) ([]api.Applied, error) {
	resources := in.Body.Resources
	if len(resources) > MaxResources {
		return nil, fleet.Refuse(fleet.Invalid, "%d resources are over the limit of %d at once", len(resources), MaxResources).Try("apply them in parts, or use an array")
	}
	specs := make([]job.Spec, len(resources))
	if err := checkEach(len(resources), func(i int) (problems []fleet.Problem) {
		if resources[i].Job == nil {
			return []fleet.Problem{{Field: "job", Cause: "the resource is empty", Remedy: "give it a job"}}
		}
		specs[i], problems = job.Check(*resources[i].Job)
		return problems
	}); err != nil {
		return nil, err
	}
	return write(ctx, h, c, in, func(tx *control.Tx) ([]api.Applied, error) {
		if err := checkEach(len(specs), func(i int) []fleet.Problem { return job.Admit(tx.State, specs[i]) }); err != nil {
			return nil, err
		}
		applied := make([]api.Applied, len(specs))
		for i, spec := range specs {
			applied[i] = api.Applied{Kind: "Job", Name: spec.Name, Result: "valid"}
			if in.Body.DryRun {
				continue
			}
			j, err := job.Submit(tx, c.Name, spec)
			if err != nil {
				return nil, err
			}
			applied[i].ID, applied[i].Result = j.ID, "submitted"
		}
		return applied, nil
	})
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
