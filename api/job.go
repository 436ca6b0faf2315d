package api

import "time"

// A State is how far a job or a run has come.
type State string

// The states of jobs and runs.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Preempted State = "preempted"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Queued && s != Running }

// A Job is work that ends.
type Job struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Title      string   `json:"title" doc:"Its name, or else the start of what it runs."`
	User       string   `json:"user"`
	Queue      string   `json:"queue"`
	State      State    `json:"state" doc:"queued, running, succeeded, failed, cancelled or preempted."`
	Cancelling bool     `json:"cancelling,omitempty" doc:"Its runs have been ordered to stop."`
	Waiting    string   `json:"waiting,omitempty" doc:"Why it, or some of its tasks, wait."`
	Tasks      Tasks    `json:"tasks"`
	Spec       JobSpec  `json:"spec" doc:"Without env, unless the owner or an admin asks for this one job."`
	Lease      string   `json:"lease,omitempty" doc:"The latest lease of a job that takes whole nodes."`
	Targets    []string `json:"targets,omitempty" doc:"That lease's nodes."`
	RetryOf    string   `json:"retry_of,omitempty" doc:"The job whose unsuccessful tasks this one runs again."`

	Category    string `json:"category" doc:"Of the task that failed last."`
	Subcategory string `json:"subcategory"`
	Message     string `json:"message"`

	SubmittedAt time.Time `json:"submitted_at"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
}

// Tasks counts a job's tasks by state.
type Tasks struct {
	Total     int `json:"total"`
	Queued    int `json:"queued"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	Preempted int `json:"preempted"`
	Retried   int `json:"retried" doc:"Of those that succeeded, how many did so only on a retry."`
}

// A JobPage is part of a list of jobs, newest first.
type JobPage struct {
	Jobs []Job  `json:"jobs" nullable:"false"`
	Next string `json:"next,omitempty" doc:"The cursor of the next page, if there may be one."`
}

// A Run is one attempt at a task.
type Run struct {
	ID      string `json:"id"`
	Job     string `json:"job"`
	Task    int    `json:"task"`
	Attempt int    `json:"attempt"`
	Cause   string `json:"cause,omitempty" doc:"Why the task was run again: lost, second-opinion, given-back, policy, startup or restore."`
	Node    string `json:"node"`
	State   State  `json:"state"`

	Devices []string `json:"devices,omitempty" doc:"Its own, as gpu=1."`

	Service  string `json:"service,omitempty" doc:"Of an instance, which has no job."`
	Instance string `json:"instance,omitempty" example:"replica/1"`

	Pod      string `json:"pod,omitempty" example:"namespace/name" doc:"Of a run on Kubernetes, whose node is its cluster until the pod is given one."`
	Returned string `json:"returned,omitempty" doc:"Why it cost its job no retry: unstarted, no-room, withdrawn or ahead."`
	Workload string `json:"workload,omitempty" doc:"Of a pod that a guard has seen, which has no job."`
	Report   string `json:"report,omitempty" doc:"The job of another scheduler that it was."`

	Step     string   `json:"step,omitempty" doc:"Of a run on a runner: reimage, playbook, command or power."`
	Targets  []string `json:"targets,omitempty" doc:"The nodes that the step is against."`
	Archived bool     `json:"archived,omitempty" doc:"It left an archive."`

	ExitCode    *int   `json:"exit_code" doc:"128+n after signal n. Null unless it is known to have exited."`
	Signal      string `json:"signal,omitempty"`
	Category    string `json:"category"`
	Subcategory string `json:"subcategory"`
	Hint        string `json:"hint"`
	Message     string `json:"message"`
	Blame       string `json:"blame" doc:"Of a failed run: job, node, platform or unknown."`
	BlamedBy    string `json:"blamed_by,omitempty" doc:"Where the blame comes from: a rule, a verdict on the node, or another node's opinion."`
	Rule        string `json:"rule,omitempty" doc:"The rule that gave the category."`
	Scratch     string `json:"scratch,omitempty" doc:"The folder on its node that a failed run left, until retention removes it."`

	OutputBytes int64 `json:"output_bytes,omitempty" doc:"How much it printed, once it has ended."`
	Kept        *Kept `json:"kept,omitempty" doc:"What its job's outputPaths have kept, once it has ended."`

	AssignedAt time.Time `json:"assigned_at"`
	StartedAt  time.Time `json:"started_at,omitzero" doc:"By the node's clock, and known once the run has ended."`
	EndedAt    time.Time `json:"ended_at,omitzero"`
}

// A RunPage is part of a list of runs, by task and then attempt.
type RunPage struct {
	Runs []Run  `json:"runs" nullable:"false"`
	Next string `json:"next,omitempty" doc:"The cursor of the next page, if there may be one."`
}

// A Failure counts a job's failed runs that have one label.
type Failure struct {
	Category    string `json:"category"`
	Subcategory string `json:"subcategory"`
	Hint        string `json:"hint"`
	Blame       string `json:"blame"`
	Runs        int    `json:"runs"`
	Tasks       int    `json:"tasks" doc:"How many tasks they were attempts at."`
	Nodes       int    `json:"nodes" doc:"How many nodes they were on."`
	Node        string `json:"node" doc:"One of those."`
	Task        int    `json:"task" doc:"One task that failed so."`
	Run         string `json:"run" doc:"That task's latest such run."`
	Message     string `json:"message" doc:"That task's message."`
}

// Output is a stretch of what a run printed.
type Output struct {
	Skipped int64   `json:"skipped" doc:"How many bytes between the offset and the first piece are no longer kept."`
	Pieces  []Piece `json:"pieces" nullable:"false"`
	Next    int64   `json:"next" doc:"The offset to read from next."`
	Done    bool    `json:"done" doc:"The run has ended, and there is no more."`
	Note    string  `json:"note,omitempty" doc:"Why this is the tail that the server stored, if it is."`
}

// Streaming answers a caller who is about to pass a run's output on.
type Streaming struct {
	Last bool `json:"last" doc:"No other attempt will follow this run. If false, one has or may, and nothing was changed."`
}

// A Piece is output from one stream.
type Piece struct {
	Stderr bool   `json:"stderr,omitempty"`
	Data   []byte `json:"data"`
}

// An Apply asks for resources to be created, all or none.
type Apply struct {
	Resources []Resource `json:"resources" nullable:"false"`
	DryRun    bool       `json:"dry_run,omitempty" doc:"Check, and change nothing."`
}

// Applied says what became of one resource.
type Applied struct {
	Kind   string `json:"kind" example:"Job"`
	Name   string `json:"name"`
	ID     string `json:"id,omitempty"`
	Result string `json:"result" doc:"submitted, created, updated or unchanged; or valid, after a dry run; or skipped, by the import of a listing."`
}
