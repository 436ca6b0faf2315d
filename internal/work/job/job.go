// Package job is the kind of work that ends: its checks, its commands and its SQL.
package job

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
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
	// Streamed is set once the output of its open run has been passed on. No other run may then follow.
	Streamed bool
	// FailedOpinions counts its second opinions that have failed since one last succeeded.
	// It is set to the limit when the job is seen to fail everywhere without any.
	FailedOpinions int
	Stint          *Stint // of a whole-node job
	// Adopted are the tasks, in order, that were found on nodes and so were begun out of their turn.
	Adopted []int
	// Recalled are the tasks, in order, that were assigned ahead and wait again. They do not count as begun.
	Recalled []int

	// Category, Subcategory and Message are those of the task that failed last.
	Category, Subcategory, Message string

	Submitted, Started, Ended time.Time
}

// Counts say how far a job's tasks have come.
type Counts struct {
	Total                                   int
	Begun                                   int // have had a run, or will never have one
	Again                                   int // have failed, and wait for a further attempt
	Ahead                                   int // have a run that waits for a slot
	Succeeded, Failed, Cancelled, Preempted int
	Retried                                 int // succeeded, and not at their first attempt
}

// unassigned returns how many tasks wait for a run.
func (c Counts) unassigned() int { return c.Total - c.Begun + c.Again }

// Queued returns how many tasks wait for a slot.
func (c Counts) Queued() int { return c.unassigned() + c.Ahead }

// Running returns how many tasks have one.
func (c Counts) Running() int {
	return c.Begun - c.Again - c.Ahead - c.Succeeded - c.Failed - c.Cancelled - c.Preempted
}

// Done reports whether every task has ended.
func (c Counts) Done() bool { return c.Queued()+c.Running() == 0 }

// finalState returns the state of a job whose tasks have all ended.
func (c Counts) finalState() fleet.State {
	switch {
	case c.Cancelled > 0:
		return fleet.Cancelled
	case c.Failed > 0:
		return fleet.Failed
	case c.Preempted > 0:
		return fleet.Preempted
	}
	return fleet.Succeeded
}

// tally says how the tasks ended.
func (c Counts) tally() string {
	s := fmt.Sprintf("%d of %d succeeded", c.Succeeded, c.Total)
	if c.Retried > 0 {
		s += fmt.Sprintf(" (%d on a retry)", c.Retried)
	}
	if c.Failed > 0 {
		s += fmt.Sprintf(", %d failed", c.Failed)
	}
	if c.Cancelled > 0 {
		s += fmt.Sprintf(", %d cancelled", c.Cancelled)
	}
	if c.Preempted > 0 {
		s += fmt.Sprintf(", %d preempted", c.Preempted)
	}
	return s
}

// workload names a command by a digest, since the ledger keeps many and a command may be long.
func workload(owner string, command []string) fleet.Workload {
	digest := sha256.Sum256([]byte(strings.Join(command, "\x00")))
	return fleet.Workload{Owner: owner, Name: hex.EncodeToString(digest[:8])}
}

// launch says how one of the job's runs is started.
func (j *Job) launch(run *fleet.Run, patience time.Duration) fleet.Launch {
	env := append(fleet.Environ(j.Spec.Env),
		"OSTLER_JOB="+j.ID,
		"OSTLER_TASK="+strconv.Itoa(run.Task),
		"OSTLER_TASKS="+strconv.Itoa(j.Spec.Array),
		"OSTLER_ATTEMPT="+strconv.Itoa(run.Attempt))
	launch := fleet.Launch{Command: j.Spec.Command, Env: env, Workdir: j.Spec.Workdir, Request: run.Request, Timeout: j.Spec.Timeout, Cargo: j.Spec.Files, Secrets: j.Spec.Secrets}
	launch.Attached = j.Spec.Attached
	if p := j.Spec.Pod; p != nil {
		launch.Pod = &fleet.PodLaunch{Namespace: p.Namespace, Image: p.Image, Spec: p.Spec, Asked: j.Spec.Request.Memory, On: j.Spec.On}
		if run.Cause == fleet.SecondOpinion { // its selectors may leave it no other node
			launch.Pod.Patience = patience
		}
	}
	return launch
}

// Topic is published when the job changes state.
func Topic(id string) string { return Kind + "/" + id }
