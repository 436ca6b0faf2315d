package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

// Submit queues a job.
func (c *Client) Submit(ctx context.Context, spec api.JobSpec) (api.Job, error) {
	return write[api.Job](ctx, c, http.MethodPost, "/jobs", spec)
}

// Apply creates resources, all or none, and says what became of each.
func (c *Client) Apply(ctx context.Context, request api.Apply) ([]api.Applied, error) {
	return write[[]api.Applied](ctx, c, http.MethodPost, "/apply", request)
}

// Job returns a job. Here and elsewhere, ref is an id, a unique prefix of one, the name of
// one of the caller's own jobs, or USER/NAME. See also ExactJob.
func (c *Client) Job(ctx context.Context, ref string) (api.Job, error) {
	return get[api.Job](ctx, c, "/jobs"+segment(ref), nil)
}

// WatchJob returns a job once it has left the state that it was in, or else as it is after the wait.
func (c *Client) WatchJob(ctx context.Context, job api.Job, wait time.Duration) (api.Job, error) {
	return get[api.Job](ctx, c, "/jobs"+segment(job.ID), url.Values{"while": {string(job.State)}, "wait": {min(wait, longPoll).String()}})
}

// WaitJob returns a job once it has ended. It waits out outages of the server.
func (c *Client) WaitJob(ctx context.Context, job api.Job) (api.Job, error) {
	var err error
	for err == nil && !job.State.Ended() {
		job, err = c.WatchJob(Patient(ctx), job, longPoll)
	}
	return job, err
}

// Cancel cancels a job. It ends when its runs have stopped.
func (c *Client) Cancel(ctx context.Context, ref string) (api.Job, error) {
	return write[api.Job](ctx, c, http.MethodPost, "/jobs"+segment(ref)+"/cancel", nil)
}

// Retry submits a new job of the tasks that a finished job did not finish well.
func (c *Client) Retry(ctx context.Context, ref string) (api.Job, error) {
	return write[api.Job](ctx, c, http.MethodPost, "/jobs"+segment(ref)+"/retry", nil)
}

// Failures sums up a job's failed runs, the most frequent label first.
func (c *Client) Failures(ctx context.Context, ref string) ([]api.Failure, error) {
	return c.LatestFailures(ctx, ref, 0)
}

// LatestFailures is Failures for only so many runs, from the last task back, or for 0 all.
func (c *Client) LatestFailures(ctx context.Context, ref string, runs int) ([]api.Failure, error) {
	return get[[]api.Failure](ctx, c, "/jobs"+segment(ref)+"/failures", url.Values{"runs": {strconv.Itoa(runs)}})
}

// A JobFilter picks jobs. Fields that are not set pick all.
type JobFilter struct {
	State                              api.State
	User, Queue, Category, Subcategory string
	Search                             string // part of a title, or the start of an id
	Sort                               string // as "category", or "-category" for the reverse
	Limit                              int
}

func (f JobFilter) query() url.Values {
	return url.Values{"state": {string(f.State)}, "user": {f.User}, "queue": {f.Queue}, "category": {f.Category}, "subcategory": {f.Subcategory}, "search": {f.Search}, "sort": {f.Sort}}
}

// JobPage returns the page of jobs after a cursor, or the first.
func (c *Client) JobPage(ctx context.Context, f JobFilter, after string) (api.JobPage, error) {
	return page[api.JobPage](ctx, c, "/jobs", f.query(), f.Limit, after)
}

// Jobs lists jobs, newest first.
func (c *Client) Jobs(ctx context.Context, f JobFilter) iter.Seq2[api.Job, error] {
	return pages(ctx, c, "/jobs", f.query(), f.Limit, func(p api.JobPage) ([]api.Job, string) { return p.Jobs, p.Next })
}

// A RunFilter picks runs. Fields that are not set pick all.
type RunFilter struct {
	State api.State
	Task  *int
	Again bool // only those that are not a task's first
	Limit int
	// Backward puts the last task first, and its last attempt first.
	Backward bool
}

func (f RunFilter) query() url.Values {
	query := url.Values{"state": {string(f.State)}}
	if f.Again {
		query.Set("again", "true")
	}
	if f.Backward {
		query.Set("backward", "true")
	}
	if f.Task != nil {
		query.Set("task", strconv.Itoa(*f.Task))
	}
	return query
}

// Runs lists a job's runs, by task and then attempt.
func (c *Client) Runs(ctx context.Context, ref string, f RunFilter) iter.Seq2[api.Run, error] {
	return pages(ctx, c, "/jobs"+segment(ref)+"/runs", f.query(), f.Limit, func(p api.RunPage) ([]api.Run, string) { return p.Runs, p.Next })
}

// RunPage returns the page of a job's runs after a cursor, or the first.
func (c *Client) RunPage(ctx context.Context, ref string, f RunFilter, after string) (api.RunPage, error) {
	return page[api.RunPage](ctx, c, "/jobs"+segment(ref)+"/runs", f.query(), f.Limit, after)
}

// Run returns a run of any kind of work, by its whole id.
func (c *Client) Run(ctx context.Context, id string) (api.Run, error) {
	return get[api.Run](ctx, c, "/runs"+segment(id), nil)
}

// Output reads a run's output from an offset on. With follow, it waits a while for a live run to print more.
func (c *Client) Output(ctx context.Context, run string, offset int64, follow bool) (api.Output, error) {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}}
	if follow {
		query.Set("wait", longPoll.String())
	}
	return get[api.Output](ctx, c, "/runs"+segment(run)+"/output", query)
}

// StreamOutput makes a run the last attempt at its job's only task, for a caller that is about to pass
// the run's output on. It reports false if another attempt has followed the run, or may yet do so.
func (c *Client) StreamOutput(ctx context.Context, run string) (last bool, err error) {
	var reply api.Streaming
	err = c.retry(ctx,
		func() error { return c.send(ctx, http.MethodPost, "/runs"+segment(run)+"/output", "", nil, &reply) },
		func(error) bool { return ctx.Value(patientContext{}) != nil })
	return reply.Last, err
}
