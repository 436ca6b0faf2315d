package api

import (
	"context"
	"fmt"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/queue"
	"github.com/ostler-fleet/ostler/internal/work/service"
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
	if err := b.permit(c); err != nil {
		return nil, err
	}
	if in.Body.DryRun {
		c.key = "" // so that the real request can have it
	}
	return write(ctx, h, c, in, func(tx *control.Tx) ([]api.Applied, error) {
		if err := b.admit(tx, c.User); err != nil {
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
	resources []resource
	pending   job.Batch
	named     map[identity]bool // all but the jobs, whose names need not differ
}

type identity struct{ kind, name string }

// A resource has its identity, and one other field set.
type resource struct {
	identity
	job     *job.Spec
	service *service.Spec
	policy  *retry.Policy
	node    *inventory.Description
	flavor  *fleet.Flavor
	queue   *fleet.Queue
}

// kindNouns are the kinds whose names must differ, as a sentence has them.
var kindNouns = map[string]string{"Service": "service", "RetryPolicy": "retry policy", "Node": "node", "Flavor": "flavor", "Queue": "queue"}

func checkBatch(in []api.Resource) (*batch, error) {
	if len(in) > MaxResources {
		return nil, fleet.Refuse(fleet.Invalid, "%d resources are over the limit of %d at once", len(in), MaxResources).Try("apply them in parts, or use an array")
	}
	b := &batch{resources: make([]resource, len(in)), named: make(map[identity]bool), pending: job.Batch{Queues: make(map[string]fleet.Queue), Jobs: make(map[string]int)}}
	return b, fleet.CheckEach(len(in), func(i int) []fleet.Problem {
		r, problems := checkResource(in[i])
		if noun := kindNouns[r.kind]; noun != "" {
			if b.named[r.identity] {
				problems = append(problems, inventory.Twice(noun, r.name))
			}
			b.named[r.identity] = true
		}
		switch _, seen := b.pending.Jobs[r.name]; {
		case r.policy != nil:
			b.pending.Policies = append(b.pending.Policies, r.name)
		case r.node != nil:
			b.pending.Nodes = append(b.pending.Nodes, r.name)
		case r.queue != nil:
			b.pending.Queues[r.name] = *r.queue
		case r.job != nil && r.name != "" && !seen:
			b.pending.Jobs[r.name] = i
		}
		b.resources[i] = r
		return problems
	})
}

func checkResource(in api.Resource) (resource, []fleet.Problem) {
	switch {
	case in.Job != nil && in == api.Resource{Job: in.Job}:
		spec, problems := job.Check(*in.Job)
		return resource{identity: identity{"Job", spec.Name}, job: &spec}, problems
	case in.Service != nil && in == api.Resource{Service: in.Service}:
		spec, problems := service.Check(*in.Service)
		return resource{identity: identity{"Service", spec.Name}, service: &spec}, problems
	case in.RetryPolicy != nil && in == api.Resource{RetryPolicy: in.RetryPolicy}:
		p, problems := job.CheckPolicy(*in.RetryPolicy)
		return resource{identity: identity{"RetryPolicy", p.Name}, policy: &p}, problems
	case in.Node != nil && in == api.Resource{Node: in.Node}:
		d, problems := inventory.CheckNode(*in.Node)
		return resource{identity: identity{"Node", d.Name}, node: &d}, problems
	case in.Flavor != nil && in == api.Resource{Flavor: in.Flavor}:
		f, problems := inventory.CheckFlavor(*in.Flavor)
		return resource{identity: identity{"Flavor", f.Name}, flavor: &f}, problems
	case in.Queue != nil && in == api.Resource{Queue: in.Queue}:
		q, problems := queue.Check(*in.Queue)
		return resource{identity: identity{"Queue", q.Name}, queue: &q}, problems
	}
	return resource{}, []fleet.Problem{{Field: "job", Cause: "a resource must hold exactly one thing", Remedy: "give it a job, a service, a retryPolicy, a node, a flavor or a queue"}}
}

// permit refuses a batch that has more than jobs and services, unless it is an admin's.
func (b *batch) permit(c caller) error {
	for _, r := range b.resources {
		if r.job != nil {
			if err := r.job.Permit(c.User); err != nil {
				return err
			}
		}
		if r.job != nil || r.service != nil || c.Role.Allows(fleet.RoleAdmin) {
			continue
		}
		remedy := "ask an admin to apply it"
		if r.policy != nil {
			remedy += ", and name it in your job with retryPolicy"
		}
		return fleet.Refuse(fleet.Forbidden, "a %s needs the role admin, and the token of %s has the role %s", kindNouns[r.kind], c.Name, c.Role).Try("%s", remedy)
	}
	return nil
}

// admit refuses a batch that does not suit the site, before anything is changed.
func (b *batch) admit(tx *control.Tx, user fleet.User) error {
	for _, r := range b.resources {
		if r.job != nil {
			if err := job.Allow(tx.State, user, *r.job); err != nil {
				return err
			}
		}
	}
	return fleet.CheckEach(len(b.resources), func(i int) []fleet.Problem {
		if spec := b.resources[i].job; spec != nil {
			b.pending.Place = i
			return append(job.Admit(tx, user.Name, *spec, b.pending), b.admitFlavor(tx, "flavor", spec.FlavorName)...)
		} else if q := b.resources[i].queue; q != nil {
			return queue.Admit(tx, *q, b.pending.Policies)
		}
		spec := b.resources[i].service
		if spec == nil {
			return nil
		}
		problems := service.Admit(tx.State, user, *spec)
		for j, role := range spec.Roles {
			problems = append(problems, b.admitFlavor(tx, fmt.Sprintf("roles[%d].flavor", j), role.FlavorName)...)
			for _, p := range tx.SecretProblems(service.OwnerFor(tx.State, spec.Name, user.Name), role.Secrets) {
				p.Field = fmt.Sprintf("roles[%d].%s", j, p.Field)
				problems = append(problems, p)
			}
		}
		return problems
	})
}

// admitFlavor refuses a flavor that neither the batch nor the site has. Submitting the job meets any other error.
func (b *batch) admitFlavor(tx *control.Tx, field, name string) []fleet.Problem {
	if name == "" || b.named[identity{"Flavor", name}] {
		return nil
	}
	if _, err := store.Flavor(tx.SQL, name); inventory.IsMissing(err) {
		return []fleet.Problem{{Field: field, Cause: err.Error(), Remedy: "see them with: ostler flavor list"}}
	}
	return nil
}

func (b *batch) valid() []api.Applied {
	return each(b.resources, func(r resource) api.Applied { return api.Applied{Kind: r.kind, Name: r.name, Result: "valid"} })
}

// apply puts the work last, so that one may name what is written after it.
func (b *batch) apply(tx *control.Tx, user string) (applied []api.Applied, err error) {
	applied = b.valid()
	for i, r := range b.resources {
		switch {
		case r.policy != nil:
			applied[i].Result, err = job.PutPolicy(tx, user, *r.policy)
		case r.flavor != nil:
			applied[i].Result, err = inventory.PutFlavor(tx, user, *r.flavor)
		case r.queue != nil:
			applied[i].Result = queue.Put(tx, user, *r.queue)
		case r.node != nil:
			applied[i].Result = inventory.PutNode(tx, user, *r.node)
		}
		if err != nil {
			return nil, err
		}
	}
	for i, r := range b.resources {
		if r.service != nil {
			if applied[i].ID, applied[i].Result, err = service.Apply(tx, user, *r.service); err != nil {
				return nil, err
			}
		} else if r.job != nil {
			j, err := job.Submit(tx, user, *r.job)
			if err != nil {
				return nil, err
			}
			applied[i].ID, applied[i].Result = j.ID, "submitted"
		}
	}
	return applied, nil
}
