package check

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

// singleStarts checks the work's own account of what started.
func (c *checker) singleStarts() {
	runs, tasks := make(map[string]bool), make(map[[2]string]bool)
	for _, m := range c.Marks {
		switch m.What {
		case Twin:
			c.broken(3, "singleton %s found another alive at %s", m.Run, m.At)
		case Credentials:
			c.broken(5, "run %s was given %s", m.Run, m.Detail)
		case Began:
			task := [2]string{m.Job, m.Task}
			switch run, known := c.runs[m.Run]; {
			case runs[m.Run]:
				c.broken(3, "run %s started again, on %s at %s", m.Run, m.Node, m.At)
			case !known || run.Node != m.Node:
				c.broken(3, "run %s started on %s at %s, and the site has no record of that", m.Run, m.Node, m.At)
			case m.Detail == Orphan && !c.lostKeeper(run):
				c.broken(3, "run %s began without a keeper on %s at %s, where none had been killed", m.Run, m.Node, m.At)
			case tasks[task] && c.submissions[m.Job].NoRetry:
				c.broken(3, "task %s of job %s may not be retried, and started again at %s", m.Task, m.Job, m.At)
			}
			runs[m.Run], tasks[task] = true, true
		}
	}
}

// results checks that each run ended as the site says, and that only a fault on its own node cut it short.
func (c *checker) results() {
	late := index(c.events("run.late"), func(e api.Event) string { return e.Run })
	cancelled := index(c.acknowledged(Cancel), func(c Call) string { return c.ID })
	for _, run := range c.Final.Runs {
		end, finished := c.ended[run.ID]
		switch _, asked := cancelled[run.Job]; {
		case run.Subcategory == "pod-missing":
			if !c.lostKeeper(run) {
				c.broken(3, "run %s was lost on %s, whose keeper was not killed meanwhile", run.ID, run.Node)
			}
		case run.Subcategory == "lease-expired":
			if _, told := late[run.ID]; finished && !told && !c.lostKeeper(run) {
				c.broken(3, "run %s was given up and ended at %s, and its late result never arrived", run.ID, end.At)
			}
		case run.State == api.Cancelled:
			if !asked && !strings.HasPrefix(run.Instance, ScaledRole+"/") {
				c.broken(5, "run %s on %s was stopped, and nobody asked for that", run.ID, run.Node)
			}
		case run.Instance != "" && run.State == api.Running:
		case !run.State.Ended():
			c.broken(3, "the result of run %s on %s never arrived", run.ID, run.Node)
		case !finished:
			c.broken(5, "run %s on %s did not reach its end, and %s: %s", run.ID, run.Node, run.State, run.Message)
		case run.ExitCode == nil || strconv.Itoa(*run.ExitCode) != end.Detail || (run.State == api.Succeeded) != (end.Detail == "0"):
			c.broken(3, "run %s exited with %s, and the site says that it %s: %s", run.ID, end.Detail, run.State, run.Message)
		}
	}
	succeeded := group(filter(c.Final.Runs, func(r api.Run) bool { return r.State == api.Succeeded }), func(r api.Run) string { return r.Job })
	for _, j := range c.Final.Jobs {
		if j.State == api.Succeeded && len(succeeded[j.ID]) < j.Tasks.Total {
			c.broken(3, "job %s succeeded, and only %d of its %d tasks did", j.ID, len(succeeded[j.ID]), j.Tasks.Total)
		}
	}
}

// slowestStart bounds the time from a run's fork to its first line, on a busy machine.
const slowestStart = 10 * time.Second

// lostKeeper reports whether a run's keeper may have been killed. One that never began may have been given to a keeper that was dead already.
func (c *checker) lostKeeper(run api.Run) bool {
	began := c.began[run.ID]
	return slices.ContainsFunc(c.Faults, func(f Fault) bool {
		if f.Kind != KillKeeper || f.Target != run.Node {
			return false
		}
		if began.Detail == Orphan {
			return f.From <= began.At && began.At <= f.To+slowestStart
		}
		return f.To >= began.At
	})
}

// gracePeriods checks that no run was given up before its node had been silent for the grace period.
func (c *checker) gracePeriods() {
	var started api.Event
	for _, e := range c.Final.Events {
		if e.Kind == "server.started" {
			started = e
		}
		seen, watched := c.seen[positionOf(e)]
		if e.Kind != "run.failed" || e.Subcategory != "lease-expired" || !watched {
			continue
		}
		stepped := slices.ContainsFunc(c.Faults, func(f Fault) bool {
			return (f.Kind == ServerAhead || f.Kind == ServerBack) && f.overlaps(Span{c.seen[positionOf(started)].From, seen.To})
		})
		if silent := seen.To - seen.Heard; silent < c.Grace && !c.stale(Span{seen.Heard, seen.Heard}) {
			c.broken(6, "run %s was given up when %s had been silent for at most %s", e.Run, e.Node, silent)
		} else if age := e.At.Sub(started.At); age < c.Grace/2 && !stepped { // the period begins with the load, a little before the event
			c.broken(6, "run %s was given up %s into a term", e.Run, age)
		}
	}
}
