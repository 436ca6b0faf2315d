// Package queue checks, changes and presents the queues between which a fleet is shared.
package queue

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/work/check"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

const leastWeight, mostWeight = 0.001, 1e6

// Check turns a queue as an admin wrote it into one that can be kept, or lists all that is wrong with it.
func Check(in api.QueueSpec) (fleet.Queue, []fleet.Problem) {
	var c check.Checker
	q := fleet.Queue{Name: in.Name, Weight: *cmp.Or(in.Weight, new(1.0)), MaxRuns: in.Limits.Runs, RetryPolicy: in.RetryPolicy}
	if fleet.CheckName("queue", q.Name) != nil {
		c.Fault("name", fmt.Sprintf("%.80q cannot name a queue", q.Name), "use letters, digits and . _ -")
	}
	if !(leastWeight <= q.Weight && q.Weight <= mostWeight) {
		c.Fault("weight", fmt.Sprintf("a queue cannot have the weight %v", q.Weight), "use a number from 0.001 to 1000000; only its ratio to other queues' counts")
	}
	if p, ok := retry.CheckName("retryPolicy", q.RetryPolicy); !ok && q.RetryPolicy != "" {
		c.Problems = append(c.Problems, p)
	}
	names := func(field, noun string, all []string) []string {
		for i, name := range all {
			if fleet.CheckName(noun, name) != nil {
				c.Fault(fmt.Sprintf("%s[%d]", field, i), fmt.Sprintf("%.80q cannot name a %s", name, noun), "give each name as an item of its own")
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	q.Members, q.PriorityClasses = names("members", "user", in.Members), names("priorityClasses", "priority class", in.PriorityClasses)
	if c.In = "limits."; q.MaxRuns < 0 {
		c.Fault("runs", "limits.runs cannot be negative", "leave it out for no limit")
	}
	q.Max = c.Request(in.Limits.CPU, in.Limits.Memory)
	q.Max.Devices = c.Devices(in.Limits.GPUs, in.Limits.Resources)
	return q, c.Problems
}

// Admit lists what a queue names and the site lacks. alsoPolicies are about to be created.
func Admit(tx *control.Tx, q fleet.Queue, alsoPolicies []string) (problems []fleet.Problem) {
	if q.RetryPolicy != "" && !slices.Contains(alsoPolicies, q.RetryPolicy) {
		if _, found, err := job.PolicyNamed(tx.SQL, q.RetryPolicy); !found {
			tx.SQL.Fail(err)
			problems = append(problems, job.NoSuchPolicy(q.RetryPolicy))
		}
	}
	for _, name := range q.PriorityClasses {
		if _, missing := job.ClassNamed(tx.State, name); missing != nil {
			missing.Field = "priorityClasses"
			problems = append(problems, *missing)
		}
	}
	return problems
}

// Put creates or replaces a queue, and says which: "created", "updated" or "unchanged".
func Put(tx *control.Tx, actor string, q fleet.Queue) (result string) {
	switch old := tx.Queue(q.Name); {
	case old == nil:
		result = "created"
	case reflect.DeepEqual(old.Queue, q):
		return "unchanged"
	default:
		result = "updated"
	}
	tx.PutQueue(q)
	tx.Emit(fleet.Event{Kind: "queue." + result, Actor: actor, Message: fmt.Sprintf("%s, with the weight %v", q.Name, q.Weight)})
	return result
}

// Remove removes a queue that has no unfinished job.
func Remove(tx *control.Tx, actor, name string) error {
	switch jobs := job.Backlogs(tx.State, tx.Now)[name].Jobs; {
	case tx.Queue(name) == nil:
		return errNoQueue(name)
	case name == fleet.DefaultQueue:
		return fleet.Refuse(fleet.Conflict, "the queue default takes the jobs that name no other, and cannot be removed").Try("to close it, apply it with members")
	case jobs > 0:
		return fleet.Refuse(fleet.Conflict, "queue %s still has jobs: %d", name, jobs).Try("wait for them, or cancel them; see: ostler job list --queue %s", name)
	}
	tx.RemoveQueue(name)
	tx.Emit(fleet.Event{Kind: "queue.removed", Actor: actor, Message: name})
	return nil
}

func errNoQueue(name string) error {
	return fleet.Refuse(fleet.NotFound, "there is no queue named %.80q", name).Try("see them with: ostler queue list")
}

// List returns every queue with its share and its use, by name.
func List(s *control.State, now time.Time) []api.Queue {
	backlogs, total := job.Backlogs(s, now), s.Total()
	var weights, busyWeights float64
	busy := make(map[string]float64)
	for _, a := range s.Queues() {
		if b := backlogs[a.Name]; b.Queued+b.Running > 0 {
			busy[a.Name] = a.Weight
		}
		weights, busyWeights = weights+a.Weight, busyWeights+busy[a.Name]
	}
	round := func(part float64) float64 { return math.Round(part*1e4) / 1e4 }
	all := []api.Queue{}
	for _, a := range s.Queues() {
		b := backlogs[a.Name]
		all = append(all, api.Queue{
			QueueSpec: specOf(a.Queue), Share: round(a.Weight / weights), Due: round(busy[a.Name] / cmp.Or(busyWeights, 1)), Use: round(a.Use.Of(total)),
			Jobs: b.Jobs, Queued: b.Queued, Running: b.Running, OldestWaitSeconds: int(b.Oldest.Seconds()),
			Used: api.Amount{Slots: a.Use.Slots, CPU: float64(a.Use.CPU) / float64(fleet.Core), MemoryBytes: int64(a.Use.Memory), Resources: a.Use.Devices.Map()},
		})
	}
	return all
}

// Get returns one queue as List does.
func Get(s *control.State, name string, now time.Time) (api.Queue, error) {
	for _, q := range List(s, now) {
		if q.Name == name {
			return q, nil
		}
	}
	return api.Queue{}, errNoQueue(name)
}

// specOf gives a queue that can be applied again, and is then unchanged.
func specOf(q fleet.Queue) api.QueueSpec {
	spec := api.QueueSpec{Name: q.Name, Weight: &q.Weight, Members: q.Members, RetryPolicy: q.RetryPolicy, PriorityClasses: q.PriorityClasses}
	spec.Limits = api.QueueLimits{Runs: q.MaxRuns, Memory: q.Max.Memory.Exact()}
	if spec.Limits.GPUs, spec.Limits.Resources = q.Max.Devices.Apart(); q.Max.CPU > 0 {
		spec.Limits.CPU = q.Max.CPU.String()
	}
	return spec
}
