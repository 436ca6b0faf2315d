package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

// maxAfter bounds the jobs that one waits for.
const maxAfter = 1000

// resolveAfter returns the ids of the jobs that are named, but for those that come with it in a batch.
func resolveAfter(tx *control.Tx, c *check.Checker, owner string, refs []string, b Batch) (ids []string) {
	for i, ref := range refs {
		field := fmt.Sprintf("after[%d]", i)
		place, inBatch := b.Jobs[ref]
		if !inBatch {
			place, inBatch = b.Jobs[strings.TrimPrefix(ref, owner+"/")]
		}
		if inBatch {
			if place >= b.Place { // the name would mean an older job
				c.Fault(field, fmt.Sprintf("the job waits for %.80q, which does not come before it", ref), "put that job first")
			}
			continue
		}
		j, err := Find(tx.SQL, owner, ref)
		if refusal, refused := errors.AsType[*fleet.Refusal](err); refused {
			c.Fault(field, refusal.Cause, refusal.Remedy)
		} else if tx.SQL.Fail(err); !slices.Contains(ids, j.ID) {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

// followRetries returns what a job that is retried now waits for: in the place of each forerunner, its latest retry.
func followRetries(r store.Reader, forerunners []string) (ids []string, err error) {
	for _, id := range forerunners {
		j, err := Get(r, id)
		for found := true; found && err == nil && j.State != fleet.Succeeded; {
			var next Job
			if next, found, err = store.First(r, fields, selectJobs+` WHERE retry_of = $1 AND retry_of <> '' ORDER BY seq DESC LIMIT 1`, j.ID); found {
				j = next
			}
		}
		if err != nil {
			return nil, err
		} else if short := fleet.ShortID(j.ID); j.State.Ended() && j.State != fleet.Succeeded {
			return nil, fleet.Refuse(fleet.Conflict, "it is to run after job %s, which did not succeed", short).Try("retry that first: ostler job retry %s", short)
		}
		if !slices.Contains(ids, j.ID) {
			ids = append(ids, j.ID)
		}
	}
	return ids, nil
}

// awaitOthers has a job wait for those of its forerunners that have not ended, which are older and so are opened first.
func (j *liveJob) awaitOthers() {
	for _, id := range j.Spec.After {
		if other := j.book.jobs[id]; other != nil {
			j.forerunners, other.followers = append(j.forerunners, id), append(other.followers, j)
		}
	}
}

// checkForerunners cancels a new job, if one that it waits for has already ended badly.
func (j *liveJob) checkForerunners(tx *control.Tx) {
	for _, id := range j.Spec.After {
		other, err := Get(tx.SQL, id)
		if tx.SQL.Fail(err); other.State.Ended() && other.State != fleet.Succeeded {
			j.forsake(tx, &other)
			return
		}
	}
}

// releaseFollowers follows a job's end, in the same commit.
func (j *liveJob) releaseFollowers(tx *control.Tx) {
	for _, f := range j.followers {
		switch f.forerunners = slices.DeleteFunc(f.forerunners, func(id string) bool { return id == j.ID }); {
		case f.State.Ended():
		case j.State != fleet.Succeeded:
			f.forsake(tx, &j.Job)
		case len(f.forerunners) == 0:
			f.released = tx.Now
			f.enqueue(tx.State)
			tx.WakeAt(tx.Now) // this commit's placement may be over
		}
	}
}

func (j *liveJob) forsake(tx *control.Tx, other *Job) {
	how := string(other.State)
	if other.State != fleet.Failed {
		how = "was " + how
	}
	j.Message = fmt.Sprintf("It was to run after job %s, which %s.", fleet.ShortID(other.ID), how)
	j.dropQueued(tx)
	j.settle(tx)
}
