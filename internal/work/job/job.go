// Package job is the kind of work that ends: its checks, its commands and its SQL.
package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Kind is the name of this kind of work.
const Kind = "job"

// A Job is a Spec with its owner and its progress.
type Job struct {
	ID   string
	Seq  int64 // orders jobs by submission
	User string
	Spec Spec

	State      fleet.State
	Cancelling bool
	Tasks      Counts

	// Category, Subcategory and Message are those of the task that failed last.
	Category, Subcategory, Message string

	Submitted, Started, Ended time.Time
}

// Counts say how far a job's tasks have come.
type Counts struct {
	Total                        int
	Begun                        int // have had a run, or will never have one
	Succeeded, Failed, Cancelled int
}

// Queued returns how many tasks have not begun.
func (c Counts) Queued() int { return c.Total - c.Begun }

// Running returns how many tasks have begun and not ended.
func (c Counts) Running() int { return c.Begun - c.Succeeded - c.Failed - c.Cancelled }

// finalState returns the state in which the job ends, or false while it goes on.
func (j *Job) finalState() (fleet.State, bool) {
	switch t := j.Tasks; {
	case t.Queued()+t.Running() > 0:
		return "", false
	case t.Cancelled > 0:
		return fleet.Cancelled, true
	case t.Failed > 0:
		return fleet.Failed, true
	}
	return fleet.Succeeded, true
}

// tally says how the tasks ended.
func (c Counts) tally() string {
	s := fmt.Sprintf("%d of %d succeeded", c.Succeeded, c.Total)
	if c.Failed > 0 {
		s += fmt.Sprintf(", %d failed", c.Failed)
	}
	if c.Cancelled > 0 {
		s += fmt.Sprintf(", %d cancelled", c.Cancelled)
	}
	return s
}

// launch says how one of the job's runs is started.
func (j *Job) launch(run *fleet.Run) fleet.Launch {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(j.Spec.Env)) {
		env = append(env, name+"="+j.Spec.Env[name])
	}
	env = append(env,
		"OSTLER_JOB="+j.ID,
		"OSTLER_TASK="+strconv.Itoa(run.Task),
		"OSTLER_TASKS="+strconv.Itoa(j.Spec.Array),
		"OSTLER_ATTEMPT="+strconv.Itoa(run.Attempt))
	return fleet.Launch{Command: j.Spec.Command, Env: env, Workdir: j.Spec.Workdir, Request: run.Request, Timeout: j.Spec.Timeout}
}

// Topic is published when the job changes state.
func Topic(id string) string { return Kind + "/" + id }
