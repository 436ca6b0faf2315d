package api

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

func (h *handler) jobRoutes() {
	route(h, operation{"submit-job", "POST /jobs", fleet.RoleUser, "Submit a job"}, h.submitJob)
	route(h, operation{"list-jobs", "GET /jobs", fleet.RoleViewer, "List jobs, newest first"}, h.listJobs)
	route(h, operation{"get-job", "GET /jobs/{job}", fleet.RoleViewer, "Get a job, or wait for it to change state"}, h.getJob)
	route(h, operation{"list-runs", "GET /jobs/{job}/runs", fleet.RoleViewer, "List a job's runs"}, h.listRuns)
	route(h, operation{"list-failures", "GET /jobs/{job}/failures", fleet.RoleViewer, "Sum up a job's failed runs by label"}, h.listFailures)
	route(h, operation{"cancel-job", "POST /jobs/{job}/cancel", fleet.RoleUser, "Cancel a job"}, h.cancelJob)
	route(h, operation{"retry-job", "POST /jobs/{job}/retry", fleet.RoleUser, "Run a finished job's unsuccessful tasks again, as a new job"}, h.retryJob)
}

// JobRef is the parameter that names a job.
type JobRef struct {
	Job string `path:"job" doc:"An id, a unique prefix of one, the name of one of the caller's own jobs, or USER/NAME. A name means the newest job that has it. When an admin or a viewer only reads, and has no job of that name, it means anyone's, and the header Ostler-Guessed-Job says whose."`
}

// InState is the parameter that picks jobs or runs by state.
type InState struct {
	State string `query:"state" enum:"queued,running,succeeded,failed,cancelled,preempted"`
}

func (h *handler) submitJob(ctx context.Context, c caller, in *body[api.JobSpec]) (api.Job, error) {
	spec, problems := job.Check(in.Body)
	if problems != nil {
		return api.Job{}, fleet.RefuseProblems(problems)
	} else if err := spec.Permit(c.User); err != nil {
		return api.Job{}, err
	}
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Job, error) {
		if err := job.Allow(tx.State, c.User, spec); err != nil {
			return api.Job{}, err
		}
		j, err := job.Submit(tx, c.Name, spec)
		return presentJob(j), err
	})
}

func (h *handler) cancelJob(ctx context.Context, c caller, in *JobRef) (api.Job, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Job, error) {
		j, err := job.Cancel(tx, c.User, in.Job)
		return presentJob(j), err
	})
}

func (h *handler) retryJob(ctx context.Context, c caller, in *JobRef) (api.Job, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Job, error) {
		j, err := job.Retry(tx, c.User, in.Job)
		return presentJob(j), err
	})
}

// findToShow returns the job that a request only reads. Admins and viewers look after
// other people's jobs, so for them a name may mean anyone's, and the reply then says whose.
func (c caller) findToShow(r store.Reader, ref string) (job.Job, error) {
	if c.Role == fleet.RoleUser {
		return job.Find(r, c.Name, ref)
	}
	j, guessed, err := job.FindOrGuess(r, c.Name, ref)
	if guessed {
		c.replyHeader.Set(api.GuessedJobHeader, url.QueryEscape(j.FullName()))
	}
	return j, err
}

func (h *handler) findJob(ctx context.Context, c caller, ref string) (job.Job, error) {
	return read(ctx, h, func(r store.Reader) (job.Job, error) { return c.findToShow(r, ref) })
}

func (h *handler) getJob(ctx context.Context, c caller, in *struct {
	JobRef
	Waiting
	While string `query:"while" enum:"queued,running" doc:"With wait: hold the request while the job is in this state."`
	Exact bool   `query:"exact" doc:"Never take a bare name for another user's job. A request with while is always exact."`
}) (api.Job, error) {
	j, err := read(ctx, h, func(r store.Reader) (job.Job, error) {
		if in.Exact || in.While != "" {
			return job.Find(r, c.Name, in.Job)
		}
		return c.findToShow(r, in.Job)
	})
	if err == nil && string(j.State) == in.While {
		id := j.ID
		j, err = await(ctx, h, job.Topic(id), in.Waiting, func() (job.Job, bool, error) {
			j, err := h.findJob(ctx, c, id)
			return j, string(j.State) != in.While, err
		})
	}
	if err != nil {
		return api.Job{}, err
	}
	shown, err := h.presentJobs([]job.Job{j})
	if c.Manages(j.User) {
		if shown[0].Spec.Env = j.Spec.Env; j.Spec.Pod != nil {
			shown[0].Spec.PodSpec = []byte(j.Spec.Pod.Spec)
		}
	}
	return shown[0], err
}

func (h *handler) listJobs(ctx context.Context, _ caller, in *struct {
	Paging
	InState
	User        string `query:"user"`
	Queue       string `query:"queue"`
	Category    string `query:"category"`
	Subcategory string `query:"subcategory"`
	Search      string `query:"search" doc:"Part of a title, or the start of an id, among the newest 50,000 jobs."`
	Sort        string `query:"sort" doc:"name, user, state, category, subcategory, submitted or duration, after a - for the reverse. It orders the newest 10,000 that match."`
}) (page api.JobPage, err error) {
	filter := job.Filter{State: fleet.State(in.State), User: in.User, Queue: in.Queue, Category: in.Category, Subcategory: in.Subcategory, Search: in.Search, Sort: in.Sort, Limit: in.Limit}
	if err := in.cursor("%d", &filter.Cursor); err != nil {
		return page, err
	}
	jobs, err := read(ctx, h, func(r store.Reader) ([]job.Job, error) {
		jobs, next, err := job.List(r, filter)
		if next > 0 {
			page.Next = strconv.FormatInt(next, 10)
		}
		return jobs, err
	})
	if err != nil {
		return page, err
	}
	page.Jobs, err = h.presentJobs(jobs)
	return page, err
}

// presentJobs presents jobs with why they wait, which only the live state knows.
func (h *handler) presentJobs(jobs []job.Job) (shown []api.Job, err error) {
	shown = each(jobs, presentJob)
	waits := func(j job.Job) bool {
		return !j.State.Ended() && (j.Tasks.Queued() > 0 || j.Tasks.Done() || j.Stint != nil)
	}
	if !slices.ContainsFunc(jobs, waits) {
		return shown, nil
	}
	trouble := h.Writer.Trouble()
	return shown, h.Writer.View(func(s *control.State) error {
		explainer := job.NewExplainer(s, time.Now())
		for i, j := range jobs {
			if waits(j) && trouble != nil {
				shown[i].Waiting = trouble.Error()
			} else if waits(j) {
				shown[i].Waiting = explainer.Why(j.ID)
			}
		}
		return nil
	})
}

func (h *handler) listRuns(ctx context.Context, c caller, in *struct {
	JobRef
	Paging
	InState
	Task     int  `query:"task" default:"-1" minimum:"-1" doc:"Only this task's runs; -1 for all."`
	Again    bool `query:"again" doc:"Only runs that are not a task's first."`
	Backward bool `query:"backward" doc:"The last task first, and its last attempt first."`
}) (page api.RunPage, err error) {
	filter := store.RunFilter{State: fleet.State(in.State), Again: in.Again, Backward: in.Backward, Limit: in.Limit}
	if err := in.cursor("%d.%d", &filter.AfterTask, &filter.AfterAttempt); err != nil {
		return page, err
	}
	if in.Task >= 0 {
		filter.Task = &in.Task
	}
	runs, err := read(ctx, h, func(r store.Reader) ([]fleet.Run, error) {
		j, err := c.findToShow(r, in.Job)
		if err != nil {
			return nil, err
		}
		filter.Work = j.ID
		return store.Runs(r, filter)
	})
	if len(runs) == in.Limit {
		last := runs[len(runs)-1]
		page.Next = fmt.Sprintf("%d.%d", last.Task, last.Attempt)
	}
	page.Runs = each(runs, presentRun)
	return page, err
}

func (h *handler) listFailures(ctx context.Context, c caller, in *struct {
	JobRef
	Runs int `query:"runs" minimum:"0" doc:"Sum up only so many, from the last task back. By default, all."`
}) ([]api.Failure, error) {
	return read(ctx, h, func(r store.Reader) ([]api.Failure, error) {
		j, err := c.findToShow(r, in.Job)
		if err != nil {
			return nil, err
		}
		failures, err := job.Failures(r, j.ID, cmp.Or(in.Runs, math.MaxInt32))
		return each(failures, presentFailure), err
	})
}
