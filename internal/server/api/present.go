package api

import (
	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

// each presents every item of a list. The result is never nil, so it is never null in JSON.
func each[T, Shown any](items []T, present func(T) Shown) []Shown {
	shown := make([]Shown, len(items))
	for i, item := range items {
		shown[i] = present(item)
	}
	return shown
}

// presentJob leaves out the environment, which not everyone may see.
func presentJob(j job.Job) api.Job {
	shown := api.Job{
		ID: j.ID, Name: j.Spec.Name, Title: j.Spec.Title(), User: j.User, Queue: j.Spec.Queue, State: api.State(j.State), Cancelling: j.Cancelling,
		Tasks: api.Tasks{
			Total: j.Tasks.Total, Queued: j.Tasks.Queued(), Running: j.Tasks.Running(),
			Succeeded: j.Tasks.Succeeded, Failed: j.Tasks.Failed, Cancelled: j.Tasks.Cancelled, Preempted: j.Tasks.Preempted, Retried: j.Tasks.Retried,
		},
		Spec:     presentSpec(j.Spec),
		Category: j.Category, Subcategory: j.Subcategory, Message: j.Message,
		SubmittedAt: j.Submitted, StartedAt: j.Started, EndedAt: j.Ended,
	}
	if j.Stint != nil {
		shown.Lease, shown.Targets = j.Stint.Lease, j.Stint.Targets
	}
	if j.Spec.Again != nil {
		shown.RetryOf = j.Spec.Again.Job
	}
	return shown
}

func presentSpec(s job.Spec) api.JobSpec {
	shown := api.JobSpec{Name: s.Name, Command: s.Command, Workdir: s.Workdir, Priority: s.Priority, Array: new(s.Array), Queue: s.Queue, RetryPolicy: s.RetryPolicy, Flavor: s.FlavorName}
	if w := s.Whole; w != nil {
		shown.Nodes, shown.ResourceClass, shown.Playbook, shown.UnlockOnFailure = new(w.Nodes), w.Class, w.Playbook, new(!w.Keep)
		shown.OSType, shown.OSVersion, shown.SSHKey = w.Image.OS, w.Image.Version, w.Image.SSHKey
	}
	if s.Request.CPU > 0 {
		shown.CPU = s.Request.CPU.String()
	}
	// A spec can be submitted again, so its size is exact even where that is less readable.
	shown.Memory, shown.On, shown.After = s.Request.Memory.Exact(), s.On, s.After
	if shown.GPUs, shown.Resources = s.Request.Devices.Apart(); s.Selector != nil {
		shown.Selector = s.Selector.Name
	}
	if s.Class.Name != fleet.DefaultQueue {
		shown.PriorityClass = s.Class.Name
	}
	if p := s.Pod; p != nil {
		if shown.Image, shown.Cluster, shown.Namespace = p.Image, p.Cluster, p.Namespace; p.Spec != "" {
			shown.CPU, shown.Memory, shown.GPUs, shown.Resources = "", "", 0, nil // they come from the pod spec
		}
	}
	if s.Files != nil {
		shown.Input, shown.OutputPaths = s.Files.Input, s.Files.Outputs
	}
	for _, use := range s.Secrets {
		shown.Secrets = append(shown.Secrets, api.SecretUse{Name: use.Name, Env: use.Env, File: use.File})
	}
	if s.Timeout > 0 {
		shown.Timeout = fleet.FormatDuration(s.Timeout)
	}
	if s.NoRetry || s.Retry {
		shown.Retry = new(s.Retry)
	}
	return shown
}

func presentRun(r fleet.Run) api.Run {
	shown := api.Run{
		ID: r.ID, Job: r.Work, Task: r.Task, Attempt: r.Attempt, Cause: string(r.Cause), Node: r.Node, State: api.State(r.State),
		Pod: r.Pod, Returned: string(r.Returned), Step: r.Step, Targets: r.Targets, Archived: r.Archive != "", Kept: presentKept(r.Kept),
		ExitCode: r.ExitCode, Signal: r.Signal, Message: r.Message, Scratch: r.Scratch, OutputBytes: r.OutputSize,
		Category: r.Label.Category, Subcategory: r.Label.Subcategory, Hint: r.Label.Hint, Blame: string(r.Label.Blame), BlamedBy: string(r.BlamedBy), Rule: r.Label.Rule,
		AssignedAt: r.Assigned, StartedAt: r.Started, EndedAt: r.Ended,
	}
	for _, d := range r.Devices {
		shown.Devices = append(shown.Devices, string(d))
	}
	switch i := r.Instance; {
	case i != nil:
		shown.Job, shown.Service, shown.Instance = "", i.Service, i.Name()
	case r.Kind == vm.Kind:
		shown.Job = ""
	case r.Kind == fleet.ReportedKind:
		shown.Job, shown.Report = "", r.Work
	case r.Kind == fleet.SightedKind:
		shown.Job, shown.Workload, shown.Task = "", r.Work, 0
	}
	return shown
}

func presentFailure(f job.Failure) api.Failure {
	return api.Failure{Category: f.Category, Subcategory: f.Subcategory, Hint: f.Hint, Blame: string(f.Blame), Runs: f.Runs, Tasks: f.Tasks, Nodes: f.Nodes, Node: f.Node, Task: f.Task, Run: f.Run, Message: f.Message}
}

func presentToken(t fleet.Token) api.Token {
	return api.Token{ID: t.ID, Name: t.Name, Role: string(t.Role), CreatedAt: t.Created, ExpiresAt: t.Expires}
}
