package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/policy/share"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

// A Batch is what else is being applied with a job, and so is not yet the site's.
type Batch struct {
	Policies, Nodes []string
	Queues          map[string]fleet.Queue
	// Jobs has the place of the first that has each name, and Place is this job's.
	Jobs  map[string]int
	Place int
}

// Admit lists what stands between a checked job and this site: something that
// it names and the site lacks, or a request that none of its nodes could ever meet.
func Admit(tx *control.Tx, owner string, spec Spec, b Batch) []fleet.Problem {
	_, problems := resolve(tx, owner, spec, b)
	return append(problems, sizeProblems(tx.State, spec)...)
}

// resolve returns a job with what it names filled in, as that is now. It changes nothing.
func resolve(tx *control.Tx, owner string, spec Spec, b Batch) (Spec, []fleet.Problem) {
	var c check.Checker
	note := func(p *fleet.Problem) {
		if p != nil {
			c.Problems = append(c.Problems, *p)
		}
	}
	q, found := queueNamed(tx.State, spec.Queue, b)
	if !found {
		c.Fault("queue", fmt.Sprintf("there is no queue named %.80q", spec.Queue), "see them with: ostler queue list")
	} else if spec.Whole == nil && share.Allowance(q, share.Amount{}, spec.Request) == 0 {
		c.Fault("queue", fmt.Sprintf("one run asks for %s, and queue %s may have only %s in all", spec.Request, q.Name, q.Max), "ask for less, or use another queue")
	}
	var missing *fleet.Problem
	if spec.Policy, missing = policyFor(tx, spec, q); !slices.Contains(b.Policies, spec.RetryPolicy) {
		note(missing)
	}
	spec.Class, missing = ClassNamed(tx.State, spec.Class.Name)
	note(missing)
	if spec.On != "" && !slices.Contains(b.Nodes, spec.On) {
		note(nodeProblem(tx.State, spec.On))
	}
	spec.After = resolveAfter(tx, &c, owner, spec.After, b)
	return spec, slices.Concat(c.Problems, fileProblems(tx, owner, spec), tx.SecretProblems(owner, spec.Secrets))
}

func queueNamed(s *control.State, name string, b Batch) (fleet.Queue, bool) {
	q, found := b.Queues[name]
	if a := s.Queue(name); !found && a != nil {
		return a.Queue, true
	}
	return q, found
}

// policyFor returns the policy that a job names, or else its queue's, or else the site's default if that exists.
func policyFor(tx *control.Tx, spec Spec, q fleet.Queue) (*retry.Policy, *fleet.Problem) {
	policy, found, err := PolicyNamed(tx.SQL, cmp.Or(spec.RetryPolicy, q.RetryPolicy, tx.Site().Retry.DefaultPolicy, "default"))
	switch tx.SQL.Fail(err); {
	case found:
		return &policy, nil
	case spec.RetryPolicy == "":
		return nil, nil
	}
	return nil, new(NoSuchPolicy(spec.RetryPolicy))
}

// NoSuchPolicy is the problem of a key retryPolicy that names none.
func NoSuchPolicy(name string) fleet.Problem {
	return fleet.Problem{Field: "retryPolicy", Cause: fmt.Sprintf("there is no retry policy named %.80q", name), Remedy: "see them with: ostler retry-policy list"}
}

// ClassNamed returns one of the site's priority classes, or for "" the default.
func ClassNamed(s *control.State, name string) (fleet.PriorityClass, *fleet.Problem) {
	var names []string
	for _, class := range s.Site().Sharing.PriorityClasses {
		if names = append(names, class.Name); class.Name == cmp.Or(name, fleet.DefaultQueue) {
			return class, nil
		}
	}
	return fleet.PriorityClass{}, &fleet.Problem{Field: "priorityClass", Cause: fmt.Sprintf("there is no priority class named %.80q", name), Remedy: "use one of: " + strings.Join(names, ", ")}
}

func nodeProblem(s *control.State, name string) *fleet.Problem {
	switch n, _ := s.Node(name); {
	case n == nil:
		return &fleet.Problem{Field: "on", Cause: fmt.Sprintf("there is no node named %.80q", name), Remedy: "see the nodes with: ostler node list"}
	case n.IsCluster():
		return &fleet.Problem{Field: "on", Cause: name + " is a cluster", Remedy: "name it with cluster, or name one of its nodes"}
	case len(n.Holds) > 0:
		var reasons []string
		for _, h := range n.Holds {
			reasons = append(reasons, h.Reason)
		}
		return &fleet.Problem{Field: "on", Cause: fmt.Sprintf("node %s is marked down: %s", name, strings.Join(reasons, "; ")), Remedy: "once it is repaired, run: ostler node up " + name}
	}
	return nil
}

// Allow refuses a job whose queue or priority class is not for the user. What the site lacks is left to Admit.
func Allow(s *control.State, user fleet.User, spec Spec) error {
	q := s.Queue(spec.Queue)
	class, missing := ClassNamed(s, spec.Class.Name)
	usual, _ := ClassNamed(s, "")
	switch {
	case q == nil, user.Role.Allows(fleet.RoleAdmin):
	case len(q.Members) > 0 && !slices.Contains(q.Members, user.Name):
		return fleet.Refuse(fleet.Forbidden, "%s is not a member of queue %s", user.Name, q.Name).Try("choose one of yours with --queue, from: ostler queue list")
	case missing == nil && class.Priority > usual.Priority && !slices.Contains(q.PriorityClasses, class.Name):
		return fleet.Refuse(fleet.Forbidden, "queue %s does not allow the priority class %s", q.Name, class.Name).Try("ask an admin to add it to the queue's priorityClasses")
	}
	return nil
}

func tooLarge(s *control.State, d place.Demand) bool {
	_, impossible := place.Impossible(place.Demand{Request: d.Request, On: d.On, Pod: d.Pod, Cluster: d.Cluster, Namespace: d.Namespace}, s.Loads())
	return impossible
}

func sizeProblems(s *control.State, spec Spec) []fleet.Problem {
	if spec.Request == (fleet.Resources{}) {
		return nil
	}
	var c check.Checker
	d := spec.demand(spec.Request)
	d.Flavor, d.Selector, d.Step = nil, nil, spec.Whole != nil
	c.Fits(d, s.Loads())
	return c.Problems
}
